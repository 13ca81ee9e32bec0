"""How often each word occurs.

keyfold run examples/word_count.py demo/books
"""

import re


def mapper(line):
    for word in re.findall(r"\w+", line.lower()):
        yield word, 1


def reducer(word, counts):
    yield word, sum(counts)


combiner = reducer
