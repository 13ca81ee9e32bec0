"""The total length of the lines, or the number of fields in all rows."""


def mapper(record):
    yield "length", len(record)


def reducer(key, lengths):
    yield key, sum(lengths)
