"""The documents that each word is in, as plain text."""

from mrjob.job import MRJob
from mrjob.protocol import RawProtocol


class InvertedIndex(MRJob):
    OUTPUT_PROTOCOL = RawProtocol

    def mapper(self, _, line):
        doc = line.split("\t")[0]
        text = line.split("\t")[1]
        for c in ",.;!?":
            text = text.replace(c, "")
        for word in text.split(" "):
            if len(word) > 2:
                yield word.lower(), doc

    def reducer(self, word, docs):
        yield word, ",".join(sorted(set(docs)))


if __name__ == "__main__":
    InvertedIndex.run()
