"""with_dask.py WORKLOAD OUTPUT

Each job twice: with the very mapper that keyfold runs, and rewritten by hand for Dask's speed.
"""

import csv
import runpy
import sys
from operator import add, itemgetter
from pathlib import Path

import dask.bag


def lines(name):
    return dask.bag.read_text(name, blocksize="16MiB")


def pairs(name, job):
    mapper = runpy.run_path(str(Path(__file__).parent.parent / "jobs" / f"{job}.py"))["mapper"]
    return lines(name).map(mapper).flatten()


def add_states(a, b):
    return a[0] + b[0], a[1] + b[1]


def means(sums):
    return sums.starmap(lambda location, state: (location, state[0] / state[1]))


def mean():
    def add_pair(state, pair):
        return state[0] + pair[1][0], state[1] + pair[1][1]

    return means(
        pairs("air.csv", "mean").foldby(itemgetter(0), add_pair, (0, 0), add_states, (0, 0))
    )


def words():
    return pairs("words.txt", "words").foldby(itemgetter(0), lambda n, pair: n + pair[1], 0, add, 0)


def mean_rewritten():
    def add_reading(state, fields):
        return state[0] + float(fields[3]), state[1] + 1

    rows = lines("air.csv").map(lambda line: line.split(","))
    readings = rows.filter(lambda fields: fields[0] != "time")
    return means(readings.foldby(itemgetter(1), add_reading, (0, 0), add_states, (0, 0)))


def words_rewritten():
    return lines("words.txt").map(str.split).flatten().map(str.lower).frequencies()


if __name__ == "__main__":
    workload, output = sys.argv[1:]
    with open(output, "w", newline="") as file:
        csv.writer(file).writerows([("key", "value"), *sorted(globals()[workload]().compute())])
