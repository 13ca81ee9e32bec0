"""What is measured. Each command runs in the data folder, and writes its answer to OUTPUT."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import split

import polars as pl

HERE = Path(__file__).resolve().parent
OUTPUT = "answer.csv"


@dataclass(frozen=True)
class Workload:
    inputs: list[str]
    commands: dict[str, list[str]]
    """keyfold's comes first."""
    sort_by: str | list[pl.Expr] | None = None
    """Where no order is promised, the answers are sorted before they are compared."""


def keyfold(arguments: str, *paths: Path) -> list[str]:
    command, *rest = split(arguments)
    return [sys.executable, "-m", "keyfold", command, *map(str, paths), *rest, "-o", OUTPUT]


def peer(name: str, *arguments: str | Path) -> list[str]:
    return [sys.executable, str(HERE / "peers" / f"with_{name}.py"), *map(str, arguments), OUTPUT]


def against_engines(name: str, inputs: list[str], arguments: str, sql: str) -> Workload:
    return Workload(
        inputs,
        {
            "keyfold": keyfold(arguments),
            "DuckDB": peer("duckdb", sql),
            "Polars": peer("polars", name, inputs[0]),
        },
    )


def python_job(name: str, source: str, reading: str = "--from text") -> Workload:
    job = HERE / "jobs" / f"{name}.py"
    return Workload(
        [source],
        {
            "keyfold": keyfold(f"run {source} {reading}", job),
            "--no-compile": keyfold(f"run {source} {reading} --no-compile", job),
        },
    )


def against_dask(name: str, source: str) -> Workload:
    peers = {
        "Dask bag": peer("dask", name),
        "Dask bag, rewritten": peer("dask", f"{name}_rewritten"),
    }
    return Workload([source], python_job(name, source).commands | peers)


def against_mrjob(name: str, source: str) -> Workload:
    job, runners = HERE / "peers" / f"mrjob_{name}.py", ("keyfold", "keyfold --no-compile", "mrjob")
    return Workload([source], {runner: peer("mrjob", runner, job, source) for runner in runners})


def summary(source: str, key: str = "location", glob: str = "") -> Workload:
    return against_engines(
        "summary" if key == "location" else "keys",
        [source],
        f"summarize {source} --by {key} --count --mean pm25 --max pm25",
        f"select {key}, count(*) as count, avg(pm25) as mean_pm25, max(pm25) as max_pm25"
        f" from '{source}{glob}' group by all order by all",
    )


THE_SIX = ("summary", "median", "keys", "filter", "top", "join")

WORKLOADS = {
    "summary": summary("air.csv"),
    "median": against_engines(
        "median",
        ["air.csv"],
        "summarize air.csv --by location --median pm25",
        "select location, median(pm25) as median_pm25 from 'air.csv' group by all order by all",
    ),
    "keys": summary("air.csv", "sensor"),
    "filter": against_engines(
        "filter",
        ["air.csv"],
        """filter air.csv --where "location = 'site-0042'" """,
        "from read_csv('air.csv', types={'time': 'text'}) where location = 'site-0042'",
    ),
    "threshold": against_engines(
        "threshold",
        ["air.csv"],
        "filter air.csv --where 'pm25 > 300'",
        "from read_csv('air.csv', types={'time': 'text'}) where pm25 > 300",
    ),
    "top": against_engines(
        "top",
        ["air.csv"],
        "top air.csv --by pm25",
        "select row_number() over (order by pm25 desc) as rank, * from"
        " (from read_csv('air.csv', types={'time': 'text'}) order by pm25 desc limit 10)",
    ),
    "sort": Workload(
        ["air.csv"],
        {
            "keyfold": keyfold("sort air.csv --by pm25"),
            "DuckDB": peer(
                "duckdb", "from read_csv('air.csv', types={'time': 'text'}) order by pm25"
            ),
        },
        # DuckDB's sort isn't stable, so equal rows may differ in order, but only among themselves.
        sort_by=[pl.col("pm25").rle_id().alias("run"), pl.all()],
    ),
    "join": replace(
        against_engines(
            "join",
            ["orders.csv", "users.csv"],
            "join orders.csv users.csv --on user_id",
            "from 'orders.csv' join 'users.csv' using (user_id)",
        ),
        sort_by="order_id",
    ),
    "grep": Workload(
        ["air.csv"],
        {
            tool: ["sh", "-c", f'"$@" -n "site-004[0-9],s00" air.csv > {OUTPUT}', "sh", *command]
            for tool, command in {
                "keyfold": [sys.executable, "-m", "keyfold", "grep"],
                "ripgrep": ["rg"],
            }.items()
        },
    ),
    "parquet_summary": summary("air.parquet"),
    "parquet_day": against_engines(
        "last_day",
        ["air.parquet"],
        """filter air.parquet --where "time >= '2025-12-31'" --select sensor,pm25""",
        "select sensor, pm25 from 'air.parquet' where time >= '2025-12-31'",
    ),
    "quoted": summary("quoted.csv"),
    "gzip": summary("air.csv.gz"),
    "files": summary("files", glob="/*.csv"),
    "json": against_engines(
        "cities",
        ["events.jsonl"],
        "summarize events.jsonl --by user.city --count --sum cents --max cents",
        'select user.city as "user.city", count(*) as count, sum(cents) as sum_cents,'
        " max(cents) as max_cents from 'events.jsonl' group by all order by all",
    ),
    "small": Workload(
        ["small.csv"],
        {
            "keyfold": summary("small.csv").commands["keyfold"],
            "import polars": [sys.executable, "-c", "import polars"],
        },
    ),
    "mrjob_mean": against_mrjob("mean", "air.csv"),
    "mrjob_words": against_mrjob("words", "words.txt"),
    "streaming": Workload(
        ["words.txt"],
        {tool: peer("streaming", tool.lower(), "words.txt") for tool in ("keyfold", "Hadoop")},
    ),
    "mean": against_dask("mean", "air.csv"),
    "words": against_dask("words", "words.txt"),
    "regex_words": python_job("regex_words", "words.txt"),
    "log_fields": python_job("log_fields", "access.log"),
    "json_lines": python_job("json_lines", "events.jsonl"),
    "rows": python_job("rows", "air.csv", reading=""),
    "hopeless": python_job("hopeless", "air.csv"),
}
