"""Has Spark write the files of this folder. The tests read them without starting it."""

import shutil
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

TIMES = """
    select t, date(t) d, named_struct('t', t, 'm', map(1, array(t))) s from values
    (timestamp'0001-01-01 00:00:00'), (timestamp'1000-03-01 00:00:00'),
    (timestamp'1500-01-02 03:04:05.123456'), (timestamp'1582-10-04 23:59:59'),
    (timestamp'1582-10-15 00:00:00'), (null), (timestamp'9999-12-31 23:59:59.999999') v(t)
"""
OTHERS = """
    select 1 n, interval '1-2' year to month months, parse_json('{"a": 1}') variant,
    array(interval '1 02:03:04.5' day to second) spans
"""
LEGACY = {f"parquet.{kind}RebaseModeInWrite": "LEGACY" for kind in ("int96", "datetime")}
FILES = {
    "int96": (TIMES, {}),
    "legacy-int96": (TIMES, LEGACY),
    "legacy-dates-only": (TIMES, {"parquet.datetimeRebaseModeInWrite": "LEGACY"}),
    "legacy-micros": (TIMES, LEGACY | {"parquet.outputTimestampType": "TIMESTAMP_MICROS"}),
    "legacy-los-angeles": (TIMES, LEGACY | {"session.timeZone": "America/Los_Angeles"}),
    "others": (OTHERS, {}),
}

if __name__ == "__main__":
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    for name, (query, settings) in FILES.items():
        session = spark.newSession()
        for key, value in ({"session.timeZone": "UTC"} | settings).items():
            session.conf.set(f"spark.sql.{key}", value)
        with tempfile.TemporaryDirectory() as folder:
            session.sql(query).coalesce(1).write.mode("overwrite").parquet(folder)
            (part,) = Path(folder).glob("part-*")
            shutil.copyfile(part, Path(__file__).with_name(f"{name}.parquet"))
