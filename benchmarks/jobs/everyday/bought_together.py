"""For each item, the one that is most often bought with it."""

from itertools import combinations

from mrjob.job import MRJob
from mrjob.step import MRStep


class BoughtTogether(MRJob):
    def mapper_pairs(self, _, line):
        items = sorted(set(line.split(":")[1].split()))
        for a, b in combinations(items, 2):
            yield a + "," + b, 1

    def reducer_support(self, pair, ones):
        support = sum(ones)
        if support >= 2:
            a, b = pair.split(",")
            yield a, (support, b)
            yield b, (support, a)

    def reducer_best(self, item, partners):
        yield item, max(partners)

    def steps(self):
        return [
            MRStep(mapper=self.mapper_pairs, reducer=self.reducer_support),
            MRStep(reducer=self.reducer_best),
        ]


if __name__ == "__main__":
    BoughtTogether.run()
