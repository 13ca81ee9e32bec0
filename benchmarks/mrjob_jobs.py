"""Time everyday mrjob jobs under keyfold and under `mrjob -r local`, and compare their output."""

import argparse
import compileall
import json
import math
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import everyday_inputs as inputs

import keyfold
from keyfold.options import RunOptions

HERE = Path(__file__).resolve().parent
JOBS: dict[str, tuple[inputs.Generate, int]] = {
    "word_frequency": (inputs.prose, 300_000),
    "star_counts": (inputs.ratings, 4_000_000),
    "popular_films": (inputs.ratings, 3_000_000),
    "coldest_day": (inputs.weather, 5_000_000),
    "user_average": (inputs.ratings, 3_000_000),
    "revenue_by_month": (inputs.sales, 2_000_000),
    "busy_hours": (inputs.log, 1_500_000),
    "host_traffic": (inputs.log, 1_500_000),
    "tag_stars": (inputs.reviews, 1_000_000),
    "text_totals": (inputs.prose, 8_000_000),
    "top_words": (inputs.prose, 8_000_000),
    "word_pairs": (inputs.prose, 200_000),
    "page_rank": (inputs.graph, 120_000),
    "k_means": (inputs.points, 1_000_000),
    "tf_idf": (inputs.documents, 12_000),
    "min_hash": (inputs.baskets, 400_000),
    "order_join": (inputs.shop, 1_200_000),
    "user_sessions": (inputs.ratings, 2_000_000),
    "inverted_index": (inputs.documents, 60_000),
    "bought_together": (inputs.baskets, 150_000),
    "anonymize_log": (inputs.log, 2_000_000),
    "exact_prices": (inputs.sales, 2_000_000),
}
"""Each job's input, and its lines. They take mrjob 20 to 30 seconds on two cores."""

_FLOAT = re.compile(rb"(?<=[\t \[])-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)")


def arguments_of(name: str, folder: Path, scale: float) -> list[str]:
    """The script, its input and its own flags."""
    generate, lines = JOBS[name]
    source = inputs.ensure(generate, max(int(lines * scale), 20), folder)
    flags = ["--centroids", inputs.ensure(inputs.points, 8, folder)] if name == "k_means" else []
    return list(map(str, [HERE / "jobs" / "everyday" / f"{name}.py", source, *flags]))


def agree(ours: bytes, theirs: bytes) -> bool:
    """Lines may come in any order. A sum's last digits depend on where the input was split."""

    def parsed(lines: list[bytes]) -> list[tuple[bytes, list[float]]]:
        return sorted((_FLOAT.sub(b"?", x), list(map(float, _FLOAT.findall(x)))) for x in lines)

    a, b = sorted(ours.splitlines()), sorted(theirs.splitlines())
    return a == b or (
        len(a) == len(b)
        and all(
            text == other and all(map(math.isclose, floats, others))
            for (text, floats), (other, others) in zip(parsed(a), parsed(b), strict=True)
        )
    )


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float
    output: bytes


def timed(arguments: list[str], folder: Path, repeats: int = 1) -> Run:
    """The run that took the median time."""
    runs, path = [], folder / f"output-{os.getpid()}"
    for _ in range(repeats):
        with path.open("wb") as output:
            before, started = sum(os.times()[2:4]), time.perf_counter()
            subprocess.run([sys.executable, *arguments], stdout=output, check=True)
            spent = time.perf_counter() - started, sum(os.times()[2:4]) - before
        runs.append(Run(*spent, path.read_bytes()))
        path.unlink()
    return sorted(runs, key=lambda run: run.seconds)[repeats // 2]


def measure(name: str, given: argparse.Namespace) -> dict[str, float]:
    """Prints the job's row, and gives its figures."""
    folder = given.data.resolve()
    job, stats = arguments_of(name, folder, given.scale), folder / f"stats-{os.getpid()}.json"
    local = [*job, "-r", "local", "-q", "--no-bootstrap-mrjob"]
    flags = ["--stats", str(stats), *["--no-compile"] * given.no_compile]
    ours = timed(["-m", "keyfold", "mrjob", *flags, *local], folder, given.repeats)
    counts = json.loads(stats.read_text())
    stats.unlink()
    figures = {"compiled": float(counts["records_compiled"] > counts["records_read"] / 2)}
    cells = [name, "yes" if figures["compiled"] else "no"]
    cells += [f"{ours.seconds:.2f}", f"{ours.processor_seconds:.2f}", "", "", "", ""]
    if "mrjob" not in given.skip:
        theirs = timed(local, folder)
        if not agree(ours.output, theirs.output):
            raise SystemExit(f"The output of {name} differs from mrjob's.")
        figures["mrjob"] = theirs.seconds / ours.seconds
        cells[4:6] = f"{theirs.seconds:.2f}", f"{figures['mrjob']:.1f}"
    if "loop" not in given.skip and not figures["compiled"]:
        loop = float(timed([str(HERE / "peers" / "with_plain_loop.py"), *job], folder).output)
        figures["loop"] = ours.seconds / (loop / RunOptions.of({}).workers)
        cells[6:] = f"{loop:.2f}", f"{figures['loop']:.2f}"
    print(f"| {' | '.join(cells)} |", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS), metavar="JOB")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the full input size")
    parser.add_argument("--repeats", type=int, default=3, help="of keyfold; the others run once")
    parser.add_argument("--skip", nargs="+", choices=["mrjob", "loop"], default=[])
    alone = {"action": "store_const", "dest": "skip", "const": ["mrjob", "loop"]}
    parser.add_argument("--alone", **alone, help="run only keyfold")
    parser.add_argument("--no-compile", action="store_true", help="pass that to keyfold")
    parser.add_argument("--data", type=Path, default=HERE / "data", help="where inputs are kept")
    given = parser.parse_args()
    # pip compiled mrjob's bytecode. An editable install may have none.
    compileall.compile_dir(Path(keyfold.__file__).parent, quiet=1)
    print(
        "| Job | First mapper compiled | keyfold, s | Its processor s | mrjob, s | Times as fast "
        "| Plain loop, s | keyfold ÷ (loop ÷ cores) |\n| --- | --- |" + " --: |" * 6
    )
    measured = {name: measure(name, given) for name in given.only}
    compiled = sum(figures["compiled"] for figures in measured.values())
    print(f"\nThe first mapper compiled in {compiled:.0f} of {len(measured)} jobs.")
    for peer, worst_of, wording in (
        ("mrjob", min, "Times as fast as mrjob"),
        ("loop", max, "Times the plain loop's time divided by the cores"),
    ):
        if ratios := {name: own[peer] for name, own in measured.items() if peer in own}:
            mean, worst = (
                statistics.geometric_mean(ratios.values()),
                worst_of(ratios, key=ratios.get),
            )
            print(f"{wording}: geometric mean {mean:.2f}, worst {ratios[worst]:.2f} ({worst}).")


if __name__ == "__main__":
    main()
