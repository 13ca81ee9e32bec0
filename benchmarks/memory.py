"""Peak memory on input many times the budget, and how the time grows with ten times the input.

Then the peak on very long records, beside the budget plus five times the longest.
"""

import argparse
import gzip
import shutil
import sys
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from generate import SEED
from timing import run
from workloads import HERE, OUTPUT

ROWS = 19_500_000
"""In each of two files, which take 2.5 GB together."""
FILES = 5_000
BOTH = "a.csv b.csv"
ROWS_OF_BOTH = "read_csv(['a.csv', 'b.csv'])"
BY_SITE = (
    "--by site --count --max value",
    f"select site, count(*), max(value) from {ROWS_OF_BOTH} group by site",
)

# The command, and a query for the same answer.
CASES = {
    "many keys": (
        f"keyfold summarize {BOTH} --by id --count --max value",
        f"select id, count(*), max(value) from {ROWS_OF_BOTH} group by id",
    ),
    "one hot key": (
        f"keyfold trace {BOTH} --id kind --having 'id = 10000007' --order-by value",
        f"from {ROWS_OF_BOTH} where kind in (select kind from {ROWS_OF_BOTH} where id = 10000007)",
    ),
    "exact medians": (
        f"keyfold summarize {BOTH} --by site --median value",
        f"select site, median(value) from {ROWS_OF_BOTH} group by site",
    ),
    "median and distinct of one key": (
        f"keyfold summarize {BOTH} --median value --distinct value",
        f"select median(value), count(distinct value) from {ROWS_OF_BOTH}",
    ),
    "distinct rows": (
        f"keyfold filter {BOTH} --select id,site,kind --distinct",
        f"select distinct id, site, kind from {ROWS_OF_BOTH}",
    ),
    "top of many keys": (
        f"keyfold top {BOTH} --by value --per id -k 1",
        f"select 1, arg_max(columns(*), value) from {ROWS_OF_BOTH} group by id",
    ),
    "join of two large sides": (
        f"keyfold join {BOTH} --on id",
        "from 'a.csv' join 'b.csv' using (id)",
    ),
    "one gzip file": (f"keyfold summarize all.csv.gz {BY_SITE[0]}", BY_SITE[1]),
    "standard input": (
        f"(cat a.csv; tail -n +2 b.csv) | keyfold summarize - {BY_SITE[0]}",
        BY_SITE[1],
    ),
    "small files, 256 open at most": (
        f"ulimit -n 256; keyfold summarize parts {BY_SITE[0]}",
        BY_SITE[1],
    ),
    "Python, many keys": (
        f"keyfold run {HERE}/jobs/by_id.py {BOTH}",
        f"select id, max(value) from {ROWS_OF_BOTH} group by id",
    ),
    "Python, one hot key": (
        f"keyfold run {HERE}/jobs/by_kind.py all.csv.gz",
        f"select kind, max(value) from {ROWS_OF_BOTH} group by kind",
    ),
}

MB = 2**20
BUDGET, LONG = 256, 30
"""In MB, for the next cases."""
LONG_FILES = {
    "lines.csv": lambda: b"k,v\n" + (b"a," + b"x" * LONG * MB + b"\n") * 3,
    "unlike.csv": lambda: (
        b"k,v\n" + b"".join(b"a," + b"x" * LONG * MB + b"%d\n" % n for n in (2, 1, 3))
    ),
    "quoted.csv": lambda: b"k,v\n" + (b'a,"' + b'x, ""y\n ' * (LONG * MB // 8) + b'"\n') * 3,
    "among.csv": lambda: (
        b"k,v\n" + (b"a,short\n" * (MB // 4) + b"a," + b"x" * LONG * MB + b"\n") * 3
    ),
    "lines.jsonl": lambda: (b'{"k":"a","v":"' + b"x" * LONG * MB + b'"}\n') * 3,
    "lines.tsv": lambda: (b"a\t" + b"x" * LONG * MB + b"\n") * 3,
    "words.txt": lambda: (b"a few words " * (LONG * MB // 12) + b"\n") * 3,
    "keys.csv": lambda: b"k,w\na,1\n",
    "open.csv": lambda: b'k,v\na,"open\n' + b"bb,1234\n" * 10 * MB,
}
STREAMING = "streaming -input lines.tsv -output parts -mapper cat"
# The command, the longest record in MB, and a part of the output or of the message.
LONG_CASES = {
    "long CSV rows": ("summarize lines.csv --by k --count", LONG, "a,3"),
    "long quoted fields": ("summarize quoted.csv --by k --count", LONG, "a,3"),
    "long rows, written out": ("filter lines.csv", LONG, "k,v\na,xxx"),
    "long rows among short ones, written out": ("filter among.csv", LONG, "a,short"),
    "long lines of text": ("summarize lines.csv --from text --count", LONG, "4"),
    "long lines, grep": ("grep -c ,x lines.csv", LONG, "3"),
    "long lines, --pattern": (
        "summarize lines.csv --from text --pattern '(?P<k>.),(?P<v>.*)' --by k --count",
        LONG,
        "a,3",
    ),
    "long lines, written out": ("filter lines.csv --from text", LONG, "a,xxx"),
    "long lines, printed by grep": ("grep -n ,x lines.csv", LONG, "2:a,xxx"),
    "long rows, top": ("top lines.csv --by k", LONG, "1,a,xxx"),
    "long rows, distinct": ("filter lines.csv --distinct", LONG, "a,xxx"),
    "long keys": ("summarize lines.csv --by v --count", LONG, "xxx"),
    "long keys that differ": ("summarize unlike.csv --by v --count", LONG, "xxx"),
    "long rows, join": ("join lines.csv keys.csv --on k", LONG, "a,xxx"),
    "long rows, repartition join": (
        "join lines.csv keys.csv --on k --strategy repartition",
        LONG,
        "a,xxx",
    ),
    "long rows, trace": ("trace lines.csv --id k --having \"k = 'a'\" --order-by k", LONG, "a,xxx"),
    "long keys, median": ("summarize lines.csv --with n=1 --by v --median n", LONG, "xxx"),
    "long words, index": ("index lines.csv --text v -o parts && echo done", LONG, "done"),
    "long documents, index": (
        "index words.txt --from text --text line -o parts && echo done",
        LONG,
        "done",
    ),
    "long lines, Python": (f"run {HERE}/jobs/lengths.py lines.tsv --from text", LONG, "length"),
    "long lines, word count": (f"run {HERE}/jobs/words.py words.txt", LONG, "few"),
    "long JSON records, Python": (f"run {HERE}/jobs/lengths.py lines.jsonl", LONG, "length,6"),
    "long JSON records, written out": ("filter lines.jsonl --to jsonl", LONG, '"v":"xxx'),
    "long lines, Streaming, map only": (f"{STREAMING} -reducer NONE", LONG, "a\txxx"),
    "long lines, Streaming": (f"{STREAMING} -reducer cat", LONG, "a\txxx"),
    "an unclosed quote in 80 MB": ("summarize open.csv --count", 0, "line 2"),
}


def generate(folder: Path, scale: float) -> None:
    """Each id is in each file once, and nine rows in ten are of one kind."""
    if (folder / "all.csv.gz").exists():
        return
    (folder / "parts").mkdir(parents=True, exist_ok=True)
    rows, random = int(ROWS * scale), np.random.default_rng(SEED)
    with gzip.open(folder / "unfinished", "wb", compresslevel=1) as archive:
        for name in "a", "b":
            frame = pl.DataFrame(
                {
                    "id": random.permutation(rows) + 10**7,
                    "site": random.integers(0, 2_000, rows),
                    "kind": np.where(random.random(rows) < 0.9, 0, random.integers(1, 99, rows)),
                    "value": random.lognormal(3, 1, rows),
                    "note": random.integers(10**14, 10**15, rows),
                }
            ).with_columns(
                site=pl.format("site-{}", "site"),
                kind=pl.format("k{}", "kind"),
                note=pl.format("reading {}", "note"),
            )
            frame.write_csv(folder / f"{name}.csv")
            for number, part in enumerate(frame.iter_slices(2 * ROWS // FILES)):
                part.write_csv(folder / "parts" / f"{name}{number:04}.csv")
            with (folder / f"{name}.csv").open("rb") as file:
                header = file.readline()
                archive.write(header * (name == "a"))
                shutil.copyfileobj(file, archive)
    (folder / "unfinished").rename(folder / "all.csv.gz")


def check(query: str, folder: Path) -> None:
    with duckdb.connect(config={"file_search_path": str(folder)}) as database:
        digests = [
            database.sql(f"select count(*), sum(hash(t)) from ({rounded}) t").fetchall()
            for source in (query, f"from '{OUTPUT}'")
            for rounded in [_comparable(database, source)]
        ]
    assert digests[0] == digests[1], query
    assert digests[0][0][0], query


def _comparable(database: duckdb.DuckDBPyConnection, query: str) -> str:
    """Every column as text, with floats rounded."""
    columns = (
        f"round(#{n}, 9)::text" if kind == "DOUBLE" else f"#{n}::text"
        for n, kind in enumerate(database.sql(query).types, 1)
    )
    return f"select concat_ws(',', {', '.join(columns)}) as row from ({query})"


def large_inputs(data: Path, full_scale: float, cases: list[str]) -> None:
    folders = {s: data / f"memory-{s:g}" for s in (full_scale / 10, full_scale)}
    for scale, folder in folders.items():
        generate(folder, scale)
    print("| Case | Peak MB | Seconds | ÷ those for a tenth of the input |")
    print("| --- | --: | --: | --: |")
    for name in cases:
        command, query = CASES[name]
        command = command.replace("keyfold ", f"{sys.executable} -m keyfold ", 1)
        figures = []
        for folder in folders.values():
            line = f"{command} --memory 512MB -o {OUTPUT}"
            figures.append(run(["bash", "-c", line], folder, watch=True))
            check(query, folder)
        (short, _), (long, peak) = figures
        print(f"| {name} | {peak / MB:,.0f} | {long:.1f} | {long / short:.1f} |", flush=True)


def long_records(folder: Path, cases: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in LONG_FILES.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(content())
    print("| Case | Peak MB | Budget + 5 records |")
    print("| --- | --: | --: |")
    for name in cases:
        command, longest, expected = LONG_CASES[name]
        shutil.rmtree(folder / "parts", ignore_errors=True)
        line = f"KEYFOLD_MEMORY={BUDGET}MB {sys.executable} -m keyfold {command} > {OUTPUT} 2>&1"
        line += f"; head -c 100 parts/part-00000 >> {OUTPUT} 2> /dev/null; true"
        _, peak = run(["bash", "-c", line], folder, watch=True)
        with (folder / OUTPUT).open() as output:
            assert expected in output.read(1000), command
        print(f"| {name} | {peak / MB:,.0f} | {BUDGET + 5 * longest} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full input size")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    large, long = (
        [name for name in cases if any(part in name for part in given.cases or [""])]
        for cases in (CASES, LONG_CASES)
    )
    if large:
        large_inputs(given.data, given.scale, large)
    if long:
        long_records(given.data / "long-records", long)


if __name__ == "__main__":
    main()
