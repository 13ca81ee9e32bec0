"""TF-IDF in three steps."""

import math
import re

from mrjob.job import MRJob
from mrjob.step import MRStep

N_DOCUMENTS = 100000


class TfIdf(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.mapper_terms, reducer=self.reducer_term_count),
            MRStep(mapper=self.mapper_by_document, reducer=self.reducer_frequency),
            MRStep(reducer=self.reducer_weight),
        ]

    def mapper_terms(self, _, line):
        doc, text = line.split("\t", 1)
        for term in re.sub(r"[^a-z ]", "", text.lower()).split():
            yield (term, doc), 1

    def reducer_term_count(self, term_doc, ones):
        yield term_doc, sum(ones)

    def mapper_by_document(self, term_doc, n):
        term, doc = term_doc
        yield doc, (term, n)

    def reducer_frequency(self, doc, terms):
        terms = list(terms)
        length = sum(n for _, n in terms)
        for term, n in terms:
            yield term, (doc, n / length)

    def reducer_weight(self, term, postings):
        postings = list(postings)
        idf = math.log(N_DOCUMENTS / len(postings))
        for doc, tf in postings:
            yield (term, doc), tf * idf


if __name__ == "__main__":
    TfIdf.run()
