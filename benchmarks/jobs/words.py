"""How often each word occurs."""


def mapper(line):
    for word in line.split():
        yield word.lower(), 1


def reducer(word, counts):
    yield word, sum(counts)


combiner = reducer
