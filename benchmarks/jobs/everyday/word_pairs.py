"""How often each word follows each other one."""

import re

from mrjob.job import MRJob


class WordPairs(MRJob):
    def mapper(self, _, line):
        previous = None
        for word in re.findall(r"[a-z']+", line.lower()):
            if previous is not None:
                yield (previous, word), 1
            previous = word

    def combiner(self, pair, counts):
        yield pair, sum(counts)

    def reducer(self, pair, counts):
        yield pair, sum(counts)


if __name__ == "__main__":
    WordPairs.run()
