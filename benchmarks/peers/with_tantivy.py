"""with_tantivy.py DOCUMENTS.csv FOLDER: an index with ids, positions and stored text."""

import csv
import sys
from pathlib import Path

import tantivy


def build(source, folder):
    schema = tantivy.SchemaBuilder()
    schema.add_integer_field("id", stored=True)
    schema.add_text_field("text", stored=True, index_option="position")
    Path(folder).mkdir()
    writer = tantivy.Index(schema.build(), folder).writer(heap_size=512_000_000)
    with open(source, newline="") as file:
        for row in csv.DictReader(file):
            writer.add_document(tantivy.Document(id=int(row["id"]), text=row["text"]))
    writer.commit()
    writer.wait_merging_threads()


class Index:
    def __init__(self, folder):
        self._index = tantivy.Index.open(folder)
        self._searcher = self._index.searcher()

    def search(self, text, k):
        """The id and snippet of the best documents."""
        query = self._index.parse_query(text, ["text"], conjunction_by_default=True)
        snippets = tantivy.SnippetGenerator.create(
            self._searcher, query, self._index.schema, "text"
        )
        found = (self._searcher.doc(address) for _, address in self._searcher.search(query, k).hits)
        return [(doc["id"][0], snippets.snippet_from_doc(doc).fragment()) for doc in found]


if __name__ == "__main__":
    build(*sys.argv[1:])
