"""Peak memory on input 20 times the budget, and how the time grows from a tenth of that input."""

import argparse
import resource
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import duckdb
from memory_inputs import FIRST_ID, provide
from timing import run
from workloads import HERE

from keyfold.options import MB, RunOptions

BOTH, ROWS = "a.csv b.csv", "read_csv(['a.csv', 'b.csv'])"
JOBS = HERE / "jobs"
BY_SITE = f"select site, count(*), max(value) from {ROWS} group by site"
BY_ID = f"select id, max(value) from {ROWS} group by id"
BY_KIND = f"select kind, max(value) from {ROWS} group by kind"
LINES = "read_csv(['a.csv', 'b.csv'], header=false, delim='|', names=['line'])"
WORDS = f"select w, count(*) from (select unnest(string_split(note, ' ')) w from {ROWS}) group by w"
PARTS = "from read_csv('out/part-*', header=false, delim='\t')"


class Case(NamedTuple):
    command: str
    query: str
    """For the same answer."""
    answer: str = "from 'out.csv'"


CASES = {
    "summary, many keys": Case(
        f"keyfold summarize {BOTH} --by id --count --max value -o out.csv",
        f"select id, count(*), max(value) from {ROWS} group by id",
    ),
    "medians": Case(
        f"keyfold summarize {BOTH} --by site --median value -o out.csv",
        f"select site, median(value) from {ROWS} group by site",
    ),
    "median and distinct count of one key": Case(
        f"keyfold summarize {BOTH} --median value --distinct id -o out.csv",
        f"select median(value), count(distinct id) from {ROWS}",
    ),
    "kf.values": Case(
        f"python {JOBS}/from_python.py values out.csv",
        f"select site, count(*) from {ROWS} group by site",
    ),
    "distinct rows": Case(
        f"keyfold filter {BOTH} --select id,site,kind --distinct -o out.csv",
        f"select distinct id, site, kind from {ROWS}",
    ),
    "top, many keys": Case(
        f"keyfold top {BOTH} --by value --per id -k 1 -o out.csv",
        BY_ID,
        "select id, value from 'out.csv'",
    ),
    "trace, one hot key": Case(
        f"keyfold trace {BOTH} --id kind --having 'id < {FIRST_ID + 3}' --order-by value"
        " -o out.csv",
        f"from {ROWS} where kind in (select kind from {ROWS} where id < {FIRST_ID + 3})",
    ),
    "sort": Case(f"keyfold sort {BOTH} --by value -o out.csv", f"from {ROWS}"),
    "window": Case(
        f"python {JOBS}/from_python.py window out.csv",
        f"select id, value, max(id) over (partition by site) from {ROWS}",
    ),
    "join, two large sides": Case(
        f"keyfold join {BOTH} --on id -o out.csv", "from 'a.csv' join 'b.csv' using (id)"
    ),
    "join, skewed": Case(
        "keyfold join '[ab].csv' kinds.csv --on kind --strategy repartition -o out.csv",
        f"from {ROWS} join 'kinds.csv' using (kind)",
    ),
    "join, replicated": Case(
        "keyfold join '[ab].csv' some.csv --on id --strategy replicated -o out.csv",
        f"from {ROWS} join 'some.csv' using (id)",
    ),
    "join, semi": Case(
        "keyfold join '[ab].csv' some.csv --on id --strategy semi -o out.csv",
        f"from {ROWS} join 'some.csv' using (id)",
    ),
    "--partition-by": Case(
        f"keyfold filter {BOTH} --partition-by kind -o out/",
        f"from {ROWS}",
        "select id, site, kind, value, note from 'out/*/*.csv'",
    ),
    "Parquet to JSON Lines": Case(
        "keyfold filter all.parquet -o out.jsonl", f"from {ROWS}", "from 'out.jsonl'"
    ),
    "JSON Lines to Parquet": Case(
        "keyfold filter all.jsonl -o out.parquet", "from 'all.jsonl'", "from 'out.parquet'"
    ),
    "gzip, filtered to gzip": Case(
        "keyfold filter all.csv.gz --where 'value > 50' -o out.csv.gz",
        f"from {ROWS} where value > 50",
        "from 'out.csv.gz'",
    ),
    "standard input": Case(
        "(cat a.csv; tail -n +2 b.csv) | keyfold summarize - --by site --count --max value"
        " -o out.csv",
        BY_SITE,
    ),
    "small files, 256 open at most": Case(
        "ulimit -n 256; keyfold summarize small-files --by site --count --max value -o out.csv",
        BY_SITE,
    ),
    "grep": Case(
        f"keyfold grep -h ,k0, {BOTH} > out.csv",
        f"from {ROWS} where kind = 'k0'",
        "from read_csv('out.csv', header=false)",
    ),
    "index": Case(
        f"keyfold index {BOTH} --id id --text note -o out",
        f"select count(*) from {ROWS}",
        "select count(*) from 'out/documents/*.parquet'",
    ),
    "compiled, many keys": Case(f"keyfold run {JOBS}/by_id.py {BOTH} -o out.csv", BY_ID),
    "compiled, one hot key": Case(f"keyfold run {JOBS}/by_kind.py {BOTH} -o out.csv", BY_KIND),
    "Python, many keys": Case(f"keyfold run {JOBS}/by_id.py {BOTH} --no-compile -o out.csv", BY_ID),
    "Python, one hot key": Case(
        f"keyfold run {JOBS}/by_kind.py {BOTH} --no-compile -o out.csv", BY_KIND
    ),
    "mrjob, many keys": Case(
        f"keyfold mrjob {JOBS}/by_id_mrjob.py -q {BOTH} --output-dir out", BY_ID, PARTS
    ),
    "Streaming, many keys": Case(
        "keyfold streaming --quiet -input a.csv -input b.csv -output out"
        " -mapper 'cut -d, -f1' -reducer uniq",
        f"select distinct id::text from {ROWS} union all select 'id'",
        "select #1 from read_csv('out/part-*', header=false, delim='\t', all_varchar=true)",
    ),
}


class Figures(NamedTuple):
    seconds: float
    peak: int
    processor_seconds: float


def measure(case: Case, folder: Path, size: int, budget: int, checks: bool) -> Figures:
    provide(folder, size, case.command)
    _remove_output(folder)
    start = f"export KEYFOLD_MEMORY={budget} KEYFOLD_WORKERS=2; "
    start += f'python() {{ {sys.executable} "$@"; }}; keyfold() {{ python -m keyfold "$@"; }}; '
    before = _processor_seconds()
    seconds, peak = run(["bash", "-c", start + case.command], folder, watch=True)
    figures = Figures(seconds, peak, _processor_seconds() - before)
    if checks:
        check(case, folder)
    _remove_output(folder)
    return figures


def _processor_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _remove_output(folder: Path) -> None:
    shutil.rmtree(folder / "out", ignore_errors=True)
    for path in folder.glob("out.*"):
        path.unlink()


def check(case: Case, folder: Path) -> None:
    settings = {"file_search_path": str(folder), "memory_limit": "3GB"}
    with duckdb.connect(config=settings | {"temp_directory": str(folder / "out.d")}) as database:
        expected, found = (
            database.sql(f"select count(*), sum(hash(t)) from ({rounded}) t").fetchall()
            for source in (case.query, case.answer)
            for rounded in [_comparable(database, source)]
        )
    assert expected == found, case.command
    assert expected[0][0], case.command


def _comparable(database: duckdb.DuckDBPyConnection, query: str) -> str:
    """Every column as text, with floats rounded."""
    columns = (
        f"round(#{n}, 9)::text" if kind == "DOUBLE" else f"#{n}::text"
        for n, kind in enumerate(database.sql(query).types, 1)
    )
    return f"select concat_ws(',', {', '.join(columns)}) as row from ({query})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="parts of their names; by default all")
    parser.add_argument("--memory", default="256MB", help="the budget; by default 256MB")
    parser.add_argument("--times", type=float, default=20, help="the input, over the budget")
    parser.add_argument(
        "--check",
        choices=["both", "tenth", "none"],
        default="tenth",
        help="which answers DuckDB checks; by default those for the tenth",
    )
    parser.add_argument("--no-tenth", action="store_true", help="measure no growth")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    budget = RunOptions.of({"memory": given.memory}).memory

    def measured(case: Case, times: float, checks: bool) -> Figures:
        size = int(times * budget)
        return measure(case, given.data / f"memory-{size // MB}MB", size, budget, checks)

    print("| Case | Peak MB | ÷ budget | Seconds | ÷ a tenth's | Processor seconds | ÷ a tenth's |")
    print("| --- | --: | --: | --: | --: | --: | --: |")
    for name, case in CASES.items():
        if not any(part in name for part in given.cases or [""]):
            continue
        growth = ["", ""]
        seconds, peak, processor = measured(case, given.times, given.check == "both")
        if not given.no_tenth:
            tenth = measured(case, given.times / 10, given.check != "none")
            growth = [
                f"{seconds / tenth.seconds:.1f}",
                f"{processor / tenth.processor_seconds:.1f}",
            ]
        print(
            f"| {name} | {peak / MB:,.0f} | {peak / budget:.2f} | {seconds:.1f} | {growth[0]} "
            f"| {processor:.1f} | {growth[1]} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
