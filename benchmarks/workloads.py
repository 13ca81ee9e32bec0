"""What is measured. Each command runs in the data folder, and writes its answer to OUTPUT."""

import sys
from dataclasses import dataclass
from pathlib import Path
from shlex import split

HERE = Path(__file__).resolve().parent
OUTPUT = "answer.csv"


@dataclass(frozen=True)
class Workload:
    inputs: list[str]
    commands: dict[str, list[str]]
    """keyfold's comes first."""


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
            "Polars": peer("polars", name),
        },
    )


def python_job(name: str, source: str) -> Workload:
    return Workload(
        [source],
        {
            "keyfold": keyfold(f"run {source} --from text", HERE / "jobs" / f"{name}.py"),
            "Dask bag": peer("dask", name),
            "mrjob": peer("mrjob", HERE / "peers" / f"mrjob_{name}.py", source),
        },
    )


WORKLOADS = {
    "summary": against_engines(
        "summary",
        ["air.csv"],
        "summarize air.csv --by location --count --mean pm25 --max pm25",
        "select location, count(*) as count, avg(pm25) as mean_pm25, max(pm25) as max_pm25"
        " from 'air.csv' group by location order by location",
    ),
    "mean": python_job("mean", "air.csv"),
    "words": python_job("words", "words.txt"),
}
