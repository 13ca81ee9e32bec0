"""Time keyfold and its peers as whole processes, and check that their answers agree."""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
from pathlib import Path

import chart
import generate
import mrjob_jobs
import polars as pl
import search
import workloads
from polars.testing import assert_frame_equal
from timing import run
from workloads import HERE, OUTPUT, THE_SIX, WORKLOADS, Workload

import keyfold

SLOW = 60
"""A command that takes more seconds than this isn't repeated."""
QUICK_JOBS = list(mrjob_jobs.JOBS)[::3]
QUICK_WORKLOADS = ["summary", "join", "parquet_summary", "sort"]


def measure(
    name: str, workload: Workload, folder: Path, repeats: int, skip: list[str]
) -> dict[str, float]:
    commands = {tool: command for tool, command in workload.commands.items() if tool not in skip}
    first, peaks, expected = {}, {}, None
    # The first run fills the page cache, and is watched for memory, which slows it a little.
    for tool, command in commands.items():
        first[tool], peaks[tool] = run(command, folder, watch=True)
        if tool == "import polars":
            continue
        answer = pl.read_csv(folder / OUTPUT, infer_schema_length=10_000)
        answer = answer.sort(workload.sort_by) if workload.sort_by else answer
        expected = answer if expected is None else expected
        assert_frame_equal(answer, expected, check_dtypes=False, rel_tol=1e-9, abs_tol=0)
    times = {tool: [first[tool]] if first[tool] > SLOW else [] for tool in commands}
    for _ in range(repeats):  # by turns, so that a busy moment hits all alike
        for tool, command in commands.items():
            if first[tool] <= SLOW:
                times[tool].append(run(command, folder, watch=False)[0])
    medians = {tool: statistics.median(own) for tool, own in times.items()}
    for tool, seconds in medians.items():
        ratio = "" if tool == "keyfold" else f"{medians['keyfold'] / seconds:.2f}"
        print(
            f"| {name} | {tool} | {seconds:.2f} | {ratio} | {peaks[tool] / 2**20:,.0f} |",
            flush=True,
        )
    return medians


def measure_shuffles(folder: Path) -> None:
    """How much less the semi strategy shuffles."""
    answers, sizes = [], []
    for strategy in "semi", "repartition":
        flags = f"--on user_id --strategy {strategy} --stats stats.json"
        run(workloads.keyfold(f"join rare_orders.csv users.csv {flags}"), folder, watch=False)
        answers.append(pl.read_csv(folder / OUTPUT).sort("order_id"))
        sizes.append(json.loads((folder / "stats.json").read_text())["bytes_shuffled"])
    assert_frame_equal(*answers)
    print(f"\nWhen 1% of orders match, semi shuffles {sizes[0]:,} bytes; repartition {sizes[1]:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", help=f"of {', '.join(WORKLOADS)}, semi, index; by default all"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full input size")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--skip", action="append", default=[], metavar="PEER")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw those with Polars")
    parser.add_argument("--quick", action="store_true", help="only the headline ratios")
    given = parser.parse_args()
    if given.quick:
        jobs = [HERE / "mrjob_jobs.py", "--data", given.data, "--only", *QUICK_JOBS]
        subprocess.run([sys.executable, *jobs, "--scale", str(given.scale)], check=True)
        print()
        given.workloads, given.repeats = QUICK_WORKLOADS, 3
    # pip compiled the peers' bytecode. An editable install may have none.
    compileall.compile_dir(Path(keyfold.__file__).parent, quiet=1)
    folder = given.data / f"scale-{given.scale:g}"
    print("| Workload | Tool | Seconds | keyfold's time ÷ its | Peak MB |")
    print("| --- | --- | --: | --: | --: |")
    chosen, measured = given.workloads or [*WORKLOADS, "semi", "index"], {}
    for name in (name for name in chosen if name not in ("semi", "index")):
        for source in WORKLOADS[name].inputs:
            generate.ensure(source, folder, given.scale)
        measured[name] = measure(name, WORKLOADS[name], folder, given.repeats, given.skip)
    if not given.skip and measured.keys() >= set(THE_SIX):
        six = [measured[name] for name in THE_SIX]
        mean = statistics.geometric_mean(t["keyfold"] / min(t["DuckDB"], t["Polars"]) for t in six)
        print(f"\nOver the six, keyfold takes {mean:.2f} of the faster peer's time.")
    if given.chart:
        chart.draw({name: t for name, t in measured.items() if "Polars" in t}, given.chart)
    if "semi" in chosen:
        generate.ensure("rare_orders.csv", folder, given.scale)
        measure_shuffles(folder)
    if "index" in chosen:
        generate.ensure("documents.csv", folder, given.scale)
        search.measure(folder, given.repeats)


if __name__ == "__main__":
    main()
