"""Word co-occurrence, by "stripes": for each word, how often each other one stands next to it.

keyfold run examples/co_occurrence.py demo/books
"""

import re
from collections import Counter
from itertools import pairwise


def mapper(line):
    for left, right in pairwise(re.findall(r"\w+", line.lower())):
        yield left, {right: 1}
        yield right, {left: 1}


def reducer(word, stripes):
    neighbours = Counter()
    for stripe in stripes:
        neighbours.update(stripe)
    yield word, dict(sorted(neighbours.items()))


combiner = reducer
