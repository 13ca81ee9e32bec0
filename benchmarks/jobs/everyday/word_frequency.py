"""How often each word occurs."""

import re

from mrjob.job import MRJob

WORD_RE = re.compile(r"[\w']+")


class MRWordFrequency(MRJob):
    def mapper(self, _, line):
        for token in WORD_RE.findall(line):
            yield token.lower(), 1

    def combiner(self, token, ones):
        yield token, sum(ones)

    def reducer(self, token, subtotals):
        yield token, sum(subtotals)


if __name__ == "__main__":
    MRWordFrequency.run()
