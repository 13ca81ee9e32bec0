"""How often each word occurs, found by a regular expression, without the commonest ones."""

import re

WORD = re.compile(r"[\w']+")
STOP = {"the", "and", "of"}


def mapper(line):
    for word in WORD.findall(line.lower()):
        if word not in STOP:
            yield word, 1


def reducer(word, counts):
    yield word, sum(counts)
