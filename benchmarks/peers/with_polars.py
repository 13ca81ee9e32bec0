"""with_polars.py WORKLOAD INPUT OUTPUT"""

import sys
from datetime import datetime

import polars as pl


def summary(air, key="location"):
    figures = {"count": pl.len(), "mean_pm25": pl.mean("pm25"), "max_pm25": pl.max("pm25")}
    return air.group_by(key).agg(**figures).sort(key)


def keys(air):
    return summary(air, "sensor")


def median(air):
    return air.group_by("location").agg(median_pm25=pl.median("pm25")).sort("location")


def filter(air):
    return air.filter(pl.col("location") == "site-0042")


def threshold(air):
    return air.filter(pl.col("pm25") > 300)


def last_day(air):
    return air.filter(pl.col("time") >= datetime(2025, 12, 31)).select("sensor", "pm25")


def top(air):
    return air.top_k(10, by="pm25").sort("pm25", descending=True).with_row_index("rank", 1)


def cities(events):
    figures = {"count": pl.len(), "sum_cents": pl.sum("cents"), "max_cents": pl.max("cents")}
    city = pl.col("user").struct.field("city").alias("user.city")
    return events.group_by(city).agg(**figures).sort("user.city")


def join(orders):
    return orders.join(pl.scan_csv("users.csv"), on="user_id")


workload, source, output = sys.argv[1:]
scan = {"parquet": pl.scan_parquet, "jsonl": pl.scan_ndjson}.get(source.split(".")[-1], pl.scan_csv)
globals()[workload](scan(source)).sink_csv(output)
