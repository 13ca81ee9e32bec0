"""Building and searching an index, beside tantivy and beside a scan with `keyfold grep`."""

import shutil
import statistics
import sys
import time
from pathlib import Path

import polars as pl
from peers import with_tantivy
from timing import run
from workloads import HERE, OUTPUT

import keyfold as kf

KEYFOLD = [sys.executable, "-m", "keyfold"]
BUILDS = {
    "keyfold": [*KEYFOLD, "index", "documents.csv", "--id", "id", "--text", "text", "-o"],
    "tantivy": [sys.executable, str(HERE / "peers" / "with_tantivy.py"), "documents.csv"],
}
QUERIES = 50


def queries(folder: Path) -> list[str]:
    """Three words from each of some documents, so common words are as likely as in text."""
    texts = pl.read_csv(folder / "documents.csv")["text"].sample(QUERIES, seed=1)
    return [" ".join(text.split()[1:4]) for text in texts]


def latency(search, asked: list[str]) -> float:
    seconds = []
    for query in asked:
        started = time.perf_counter()
        search(query, k=10)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def measure(folder: Path, repeats: int) -> None:
    builds, peaks = {tool: [] for tool in BUILDS}, {}
    for repeat in range(repeats + 1):
        for tool, command in BUILDS.items():
            shutil.rmtree(folder / tool, ignore_errors=True)
            seconds, peak = run([*command, tool], folder, watch=not repeat)
            builds[tool] += [seconds] * bool(repeat)
            peaks.setdefault(tool, peak)
    indexes = {
        "keyfold": kf.Index(folder / "keyfold"),
        "tantivy": with_tantivy.Index(str(folder / "tantivy")),
    }
    asked = queries(folder)
    for query in asked:
        ours = set(indexes["keyfold"].search(query, k=None)["id"])
        assert ours == {id for id, _ in indexes["tantivy"].search(query, len(ours) + 1)}, query
    grep = [*KEYFOLD, "grep", "-w", asked[0], "documents.csv", "--output", OUTPUT]
    scan = statistics.median(run(grep, folder, watch=False)[0] for _ in range(repeats))
    print("\n| Index | Build, seconds | Peak MB | Size, MB | Query, ms | `keyfold grep` ÷ query |")
    print("| --- | --: | --: | --: | --: | --: |")
    for tool, index in indexes.items():
        size = sum(file.stat().st_size for file in (folder / tool).rglob("*") if file.is_file())
        query = latency(index.search, asked)
        print(
            f"| {tool} | {statistics.median(builds[tool]):.2f} | {peaks[tool] / 2**20:,.0f} "
            f"| {size / 2**20:.0f} | {1000 * query:.1f} | {scan / query:,.0f} |"
        )
