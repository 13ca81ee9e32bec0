"""Millions of keys, with two values each."""


def mapper(row):
    yield row["id"], row["value"]


def reducer(id, values):
    yield id, sorted(values)[-1]
