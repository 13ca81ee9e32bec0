"""Films in order of how often they were rated. The second step sorts."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class PopularFilms(MRJob):
    def steps(self):
        return [
            MRStep(mapper=self.mapper_films, reducer=self.reducer_count),
            MRStep(mapper=self.mapper_swap, reducer=self.reducer_list),
        ]

    def mapper_films(self, _, line):
        fields = line.strip().split("\t")
        yield fields[1], 1

    def reducer_count(self, film, ones):
        yield film, sum(ones)

    def mapper_swap(self, film, count):
        yield str(count).zfill(8), film

    def reducer_list(self, count, films):
        for film in films:
            yield film, int(count)


if __name__ == "__main__":
    PopularFilms.run()
