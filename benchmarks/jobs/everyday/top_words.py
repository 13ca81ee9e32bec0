"""The twenty commonest words, with in-mapper combining."""

import string

from mrjob.job import MRJob
from mrjob.step import MRStep

STOP_WORDS = {"the", "of", "and", "a", "to", "in"}


class TopWords(MRJob):
    def start_counts(self):
        self.counts = {}

    def count_words(self, _, line):
        for word in line.lower().split():
            word = word.strip(string.punctuation)
            if word and word not in STOP_WORDS:
                self.counts[word] = self.counts.get(word, 0) + 1

    def emit_counts(self):
        for word, count in self.counts.items():
            yield word, count

    def total(self, word, counts):
        yield None, (sum(counts), word)

    def pick_top(self, _, counted):
        for count, word in sorted(counted, reverse=True)[:20]:
            yield word, count

    def steps(self):
        return [
            MRStep(
                mapper_init=self.start_counts,
                mapper=self.count_words,
                mapper_final=self.emit_counts,
                reducer=self.total,
            ),
            MRStep(reducer=self.pick_top),
        ]


if __name__ == "__main__":
    TopWords.run()
