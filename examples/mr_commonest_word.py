"""A job for mrjob, in two steps: the commonest word that isn't a stop word."""

import re
from pathlib import Path

from mrjob.job import MRJob
from mrjob.step import MRStep


class CommonestWord(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--stop")

    def load(self):
        self.stop = set(Path(self.options.stop).read_text().split() if self.options.stop else ())

    def words(self, _, line):
        for word in re.findall(r"\w+", line.lower()):
            if word in self.stop:
                self.increment_counter("words", "stopped")
            else:
                yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def together(self, word, count):
        yield None, (count, word)

    def best(self, _, pairs):
        count, word = max(pairs)
        yield word, count

    def steps(self):
        return [
            MRStep(mapper_init=self.load, mapper=self.words, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.together, reducer=self.best),
        ]


if __name__ == "__main__":
    CommonestWord.run()
