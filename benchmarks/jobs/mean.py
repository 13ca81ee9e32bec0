"""The mean PM2.5 for each location, from lines of text."""


def mapper(line):
    fields = line.split(",")
    if fields[0] != "time":
        yield fields[1], (float(fields[3]), 1)


def combiner(location, parts):
    total = count = 0
    for part_total, part_count in parts:
        total += part_total
        count += part_count
    yield location, (total, count)


def reducer(location, parts):
    total = count = 0
    for part_total, part_count in parts:
        total += part_total
        count += part_count
    yield location, total / count
