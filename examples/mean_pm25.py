"""The mean PM2.5 for each location. A mean of means would be wrong, so sums and counts travel.

keyfold run examples/mean_pm25.py demo/air.csv
"""

import keyfold as kf


def mapper(row):
    if row["pm25"] is None:
        kf.increment("missing readings")
    else:
        yield row["location"], (row["pm25"], 1)


def combiner(location, parts):
    totals, counts = zip(*parts, strict=True)
    yield location, (sum(totals), sum(counts))


def reducer(location, parts):
    totals, counts = zip(*parts, strict=True)
    yield location, round(sum(totals) / sum(counts), 1)
