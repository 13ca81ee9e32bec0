"""Time this checkout beside another install of keyfold, and check that their answers agree."""

import argparse
import compileall
import shutil
import statistics
import sys
from pathlib import Path

import generate
import polars as pl
import search
from polars.testing import assert_frame_equal
from timing import run
from workloads import HERE, OUTPUT, WORKLOADS, Workload, keyfold

import keyfold as kf

OWN_TOOLS = ("keyfold", "--no-compile", "keyfold --no-compile")
CHAINS = {
    "where_month": "summarize air.csv --where 'pm25 > 50' --by month:time --max pm25 --mean pm25",
    "where_top": """top air.csv --where "location < 'site-1'" --by pm25""",
    "join_where": "join orders.csv users.csv --on user_id --where 'amount > 100'",
    "json_filter": "filter events.jsonl --where 'cents > 29000'",
}
ORDERS = "kf.read('orders.csv')"
JOINED = ORDERS + ".join(kf.read('users.csv'), on='user_id', strategy={!r})"
SUMMED = {
    "join_sum": JOINED.format("auto") + ".summarize(by='city', total=kf.sum('amount'))",
    "repartition_sum": JOINED.format("repartition")
    + ".summarize(by='city', total=kf.sum('amount'))",
    "distinct_sum": ORDERS
    + ".select('user_id', 'amount').distinct().summarize(total=kf.sum('amount'))",
}
"""Chains that no one command runs."""
ALL = WORKLOADS | {
    name: Workload(
        [word for word in arguments.split() if word.endswith((".csv", ".jsonl"))],
        {"keyfold": keyfold(arguments)},
        sort_by="order_id" if "join" in name else None,
    )
    for name, arguments in CHAINS.items()
}
for name, chain in SUMMED.items():
    program = f"import keyfold as kf; {chain}.write({OUTPUT!r}, overwrite=True)"
    ALL[name] = Workload(["orders.csv", "users.csv"], {"keyfold": [sys.executable, "-c", program]})
ALL["index"] = Workload(["documents.csv"], {"keyfold": [*search.BUILDS["keyfold"], "index"]})


def seconds_and_answer(command: list[str], folder: Path, workload: Workload):
    shutil.rmtree(folder / "index", ignore_errors=True)
    seconds, _ = run(command, folder, watch=False)
    if (folder / "index").exists():
        return seconds, kf.search(folder / "index", search.queries(folder)[0])
    answer = pl.read_csv(folder / OUTPUT, infer_schema_length=10_000)
    return seconds, answer.sort(workload.sort_by) if workload.sort_by else answer


def measure(command: list[str], python: str, folder: Path, workload: Workload, repeats: int):
    """The median seconds here and there. They take turns, and the first turn isn't counted."""
    both = command, [python if word == sys.executable else word for word in command]
    answers = [seconds_and_answer(each, folder, workload)[1] for each in both]
    assert_frame_equal(*answers, rel_tol=1e-9, abs_tol=0)
    times = [[], []]
    for repeat in range(repeats):
        for side in (1, 0) if repeat % 2 else (0, 1):
            shutil.rmtree(folder / "index", ignore_errors=True)
            times[side].append(run(both[side], folder, watch=False)[0])
    return map(statistics.median, times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="that of an environment with the other keyfold")
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(ALL)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full input size")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    compileall.compile_dir(Path(kf.__file__).parent, quiet=1)
    folder = given.data / f"scale-{given.scale:g}"
    print("| Workload | Seconds here | Seconds there | Here ÷ there |\n| --- | --: | --: | --: |")
    for name in given.workloads or ALL:
        for source in ALL[name].inputs:
            generate.ensure(source, folder, given.scale)
        for tool, command in ALL[name].commands.items():
            if tool in OWN_TOOLS:
                here, there = measure(command, given.python, folder, ALL[name], given.repeats)
                label = f"{name} {tool.removeprefix('keyfold').strip()}".strip()
                print(f"| {label} | {here:.2f} | {there:.2f} | {here / there:.2f} |", flush=True)


if __name__ == "__main__":
    main()
