"""Two steps and a side file: the commonest word for each first letter, without stop words.

keyfold run examples/commonest_by_initial.py demo/books --file demo/stop_words.txt
"""

from functools import cache

import word_count

import keyfold as kf


@cache
def stop_words():
    return set(kf.side_file("stop_words.txt").read_text().split())


def by_initial(pair):
    word, count = pair
    if word not in stop_words():
        yield word[0], (count, word)


def commonest(initial, counted):
    yield initial, max(counted)[1]


def pipeline(data):
    counts = data.map_reduce(word_count.mapper, word_count.reducer, combiner=word_count.combiner)
    return counts.map_reduce(by_initial, commonest)
