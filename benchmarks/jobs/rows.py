"""The worst high reading at each location."""


def mapper(row):
    if row["pm25"] is not None and row["pm25"] > 35:
        yield row["location"], row["pm25"]


def reducer(location, readings):
    yield location, max(readings)
