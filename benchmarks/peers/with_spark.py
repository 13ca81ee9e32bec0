"""with_spark.py JOB INPUT OUTPUT: an RDD job with the very mapper that keyfold runs.

It runs twice in one session, and leaves in `seconds` how long the second, warm run took.
"""

import csv
import os
import runpy
import sys
import time
from pathlib import Path

from pyspark import SparkConf, SparkContext

FOLDS = {
    "mean": (lambda a, b: (a[0] + b[0], a[1] + b[1]), lambda state: state[0] / state[1]),
    "words": (lambda a, b: a + b, lambda count: count),
}

job, source, output = sys.argv[1:]
mapper = runpy.run_path(str(Path(__file__).parent.parent / "jobs" / f"{job}.py"))["mapper"]
add, finish = FOLDS[job]
os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
settings = SparkConf().setMaster("local[*]").set("spark.ui.enabled", "false")
with SparkContext(conf=settings.set("spark.log.level", "ERROR")) as spark:
    for _ in range(2):
        started = time.perf_counter()
        pairs = spark.textFile(source).flatMap(mapper).reduceByKey(add).mapValues(finish).collect()
        with open(output, "w", newline="") as file:
            csv.writer(file).writerows([("key", "value"), *sorted(pairs)])
        Path("seconds").write_text(str(time.perf_counter() - started))
