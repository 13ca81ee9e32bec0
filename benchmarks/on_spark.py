"""keyfold against Spark SQL and PySpark's RDDs, by turns in one warm session."""

import argparse
import os
import runpy
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import generate
import polars as pl
from polars.testing import assert_frame_equal
from pyspark.sql import SparkSession, functions
from workloads import HERE

import keyfold as kf

AIR = "time string, location string, sensor string, pm25 double, pm10 double, no2 double, aqi int"
FOLDS = {
    "mean": (lambda a, b: (a[0] + b[0], a[1] + b[1]), lambda state: state[0] / state[1]),
    "words": (lambda a, b: a + b, lambda count: count),
}
OUT = "answer/"

Tools = dict[str, Callable[[], dict | None]]
"""Each writes CSV parts to OUT. keyfold's comes first."""


def with_keyfold(data: kf.Dataset, **options: object) -> dict:
    data.write(OUT, engine="spark", stats=(stats := {}), **options)
    return stats


def summary(spark: SparkSession, key: str) -> Tools:
    def with_sql() -> None:
        figures = functions.count("*"), functions.avg("pm25"), functions.max("pm25")
        air = spark.read.csv(os.path.abspath("air.csv"), AIR, header=True)
        air.groupBy(key).agg(*figures).write.csv(os.path.abspath(OUT), header=True)

    figures = {"n": kf.count(), "mean": kf.mean("pm25"), "most": kf.max("pm25")}
    data = kf.read("air.csv").summarize(by=key, **figures)
    return {"keyfold": partial(with_keyfold, data), "Spark SQL": with_sql}


def python_job(spark: SparkSession, name: str, source: str) -> Tools:
    job, (add, finish) = runpy.run_path(str(HERE / "jobs" / f"{name}.py")), FOLDS[name]

    def with_rdd() -> None:
        pairs = spark.sparkContext.textFile(os.path.abspath(source)).flatMap(job["mapper"])
        lines = pairs.reduceByKey(add).mapValues(finish).map(lambda pair: "{},{}".format(*pair))
        lines.mapPartitions(lambda part: ["key,value", *part]).saveAsTextFile(os.path.abspath(OUT))

    lines = kf.read(source, format="text")
    data = lines.map_reduce(job["mapper"], job["reducer"], combiner=job["combiner"])
    return {
        "keyfold, --no-compile": partial(with_keyfold, data, compile=False),
        "keyfold, compiled": partial(with_keyfold, data),
        "PySpark RDD": with_rdd,
    }


def measure(name: str, tools: Tools, repeats: int) -> None:
    times, shuffled, expected = {tool: [] for tool in tools}, {}, None
    for turn in range(repeats + 1):  # the first warms up, and is checked
        for tool, run in tools.items():
            shutil.rmtree(OUT, ignore_errors=True)
            started = time.perf_counter()
            stats = run()
            times[tool] += [time.perf_counter() - started] if turn else []
            shuffled[tool] = f"{stats['bytes_shuffled'] / 2**20:,.1f}" if stats else ""
            if not turn:
                answer = pl.read_csv(f"{OUT}part-*")
                answer.columns = list(map(str, range(answer.width)))
                expected = answer.sort("0") if expected is None else expected
                assert_frame_equal(answer.sort("0"), expected, rel_tol=1e-9, abs_tol=0)
    own, *_ = medians = list(map(statistics.median, times.values()))
    for tool, seconds in zip(tools, medians, strict=True):
        ratio = "" if tool.startswith("keyfold") else f"{own / seconds:.2f}"
        print(f"| {name} | {tool} | {seconds:.2f} | {ratio} | {shuffled[tool]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full input size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    folder = given.data / f"scale-{given.scale:g}"
    for name in "air.csv", "words.txt":
        generate.ensure(name, folder, given.scale)
    os.chdir(folder)
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {"spark.master": "local[*]", "spark.driver.memory": "2g", "spark.log.level": "ERROR"}
    settings |= {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.config(map=settings).getOrCreate() as spark:
        print("| Workload | Tool | Seconds | keyfold's time ÷ its | Shuffled MB |")
        print("| --- | --- | --: | --: | --: |")
        for name, tools in {
            "2,000 keys": summary(spark, "location"),
            "2 million keys": summary(spark, "sensor"),
            "mean": python_job(spark, "mean", "air.csv"),
            "words": python_job(spark, "words", "words.txt"),
        }.items():
            if not given.workloads or any(part in name for part in given.workloads):
                measure(name, tools, given.repeats)


if __name__ == "__main__":
    main()
