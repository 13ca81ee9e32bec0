"""The bytes sent for each page and status."""


def mapper(line):
    fields = line.split(" ")
    try:
        size = int(fields[9])
    except (ValueError, IndexError):
        return
    yield (fields[6], fields[8]), size


def reducer(key, sizes):
    yield key, sum(sizes)
