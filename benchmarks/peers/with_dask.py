"""with_dask.py WORKLOAD OUTPUT: the jobs as Dask's documentation would write them."""

import csv
import sys

import dask.bag


def add_reading(state, fields):
    return state[0] + float(fields[3]), state[1] + 1


def add_states(a, b):
    return a[0] + b[0], a[1] + b[1]


def mean():
    rows = dask.bag.read_text("air.csv", blocksize="16MiB").map(lambda line: line.split(","))
    readings = rows.filter(lambda fields: fields[0] != "time")
    sums = readings.foldby(lambda fields: fields[1], add_reading, (0, 0), add_states, (0, 0))
    return sums.starmap(lambda location, state: (location, state[0] / state[1]))


def words():
    lines = dask.bag.read_text("words.txt", blocksize="16MiB")
    return lines.map(str.split).flatten().map(str.lower).frequencies()


if __name__ == "__main__":
    workload, output = sys.argv[1:]
    with open(output, "w", newline="") as file:
        csv.writer(file).writerows([("key", "value"), *sorted(globals()[workload]().compute())])
