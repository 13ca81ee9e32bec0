"""It compiles, but every record fails a guard: the squares are past 64 bits."""


def mapper(line):
    size = len(line) * 2**40
    yield line[-2:], size * size % 1000


def reducer(ending, values):
    yield ending, sum(values)
