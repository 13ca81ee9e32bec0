"""Lines, words and vowels, which are counted in the job object."""

from mrjob.job import MRJob


class TextTotals(MRJob):
    def mapper_init(self):
        self.n_lines = 0
        self.n_words = 0
        self.n_vowels = 0

    def mapper(self, _, line):
        self.n_lines += 1
        self.n_words += len(line.split())
        for vowel in "aeiou":
            self.n_vowels += line.lower().count(vowel)

    def mapper_final(self):
        yield "lines", self.n_lines
        yield "words", self.n_words
        yield "vowels", self.n_vowels

    def reducer(self, what, counts):
        yield what, sum(counts)


if __name__ == "__main__":
    TextTotals.run()
