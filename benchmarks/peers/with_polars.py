"""with_polars.py WORKLOAD OUTPUT"""

import sys

import polars as pl


def summary():
    return (
        pl.scan_csv("air.csv")
        .group_by("location")
        .agg(count=pl.len(), mean_pm25=pl.mean("pm25"), max_pm25=pl.max("pm25"))
        .sort("location")
    )


def filter():
    return pl.scan_csv("air.csv").filter(pl.col("location") == "site-0042")


def threshold():
    return pl.scan_csv("air.csv").filter(pl.col("pm25") > 300)


def top():
    best = pl.scan_csv("air.csv").top_k(10, by="pm25")
    return best.sort("pm25", descending=True).with_row_index("rank", 1)


def join():
    return pl.scan_csv("orders.csv").join(pl.scan_csv("users.csv"), on="user_id")


workload, output = sys.argv[1:]
globals()[workload]().sink_csv(output)
