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


workload, output = sys.argv[1:]
globals()[workload]().sink_csv(output)
