"""How many ratings gave each number of stars."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class StarCounts(MRJob):
    def steps(self):
        return [MRStep(mapper=self.get_stars, reducer=self.add_up)]

    def get_stars(self, _, line):
        (user, film, stars, when) = line.split("\t")
        yield stars, 1

    def add_up(self, stars, ones):
        yield stars, sum(ones)


if __name__ == "__main__":
    StarCounts.run()
