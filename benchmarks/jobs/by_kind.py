"""One key has nine in ten of the values, and no combiner thins them out."""


def mapper(row):
    yield row["kind"], (row["value"], row["note"])


def reducer(kind, values):
    value, _ = max(values)
    yield kind, value
