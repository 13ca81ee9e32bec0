"""For mrjob: millions of keys, with two values each."""

from mrjob.job import MRJob


class ById(MRJob):
    def mapper(self, _, line):
        id, _, _, value, _ = line.split(",")
        if id != "id":
            yield int(id), float(value)

    def reducer(self, id, values):
        yield id, sorted(values)[-1]


if __name__ == "__main__":
    ById.run()
