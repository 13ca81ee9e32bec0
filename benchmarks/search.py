"""Building, searching and updating an index, beside tantivy."""

import shutil
import statistics
import sys
import time
from pathlib import Path

import polars as pl
from peers import with_tantivy
from timing import run
from workloads import HERE

import keyfold as kf

KEYFOLD = [sys.executable, "-m", "keyfold"]
BUILDS = {
    "keyfold": [*KEYFOLD, "index", "documents.csv", "--id", "id", "--text", "text", "-o"],
    "tantivy": [sys.executable, str(HERE / "peers" / "with_tantivy.py"), "documents.csv"],
}
QUERIES, ROUNDS, CHANGED = 200, 5, 100
MOST_COMPARED = 2000
"""The tools round scores differently, so only whole answers are compared."""


def queries(folder: Path, seed: int = 1) -> list[str]:
    """Two words from each of some documents, so common words are as likely as in text."""
    texts = pl.read_csv(folder / "documents.csv")["text"].sample(QUERIES, seed=seed)
    return [" ".join(text.split()[1:3]) for text in texts]


def milliseconds(function, *arguments, **named) -> float:
    started = time.perf_counter()
    function(*arguments, **named)
    return 1000 * (time.perf_counter() - started)


def latencies(indexes: dict, asked: list[str], k: int = 10) -> dict[str, float]:
    """The tools take turns at each query."""
    times = [[milliseconds(own.search, query, k=k) for own in indexes.values()] for query in asked]
    return dict(zip(indexes, map(statistics.median, zip(*times, strict=True)), strict=True))


def show(name: str, figures: dict[str, float]) -> None:
    ours, theirs = figures["keyfold"], figures["tantivy"]
    print(f"| {name} | {ours:,.2f} | {theirs:,.2f} | {ours / theirs:.2f} |", flush=True)


def measure(folder: Path, repeats: int) -> None:
    print("\n| Index | keyfold | tantivy | keyfold ÷ tantivy |\n| --- | --: | --: | --: |")
    measure_builds(folder, repeats)
    measure_queries(folder)
    measure_updates(folder)


def measure_builds(folder: Path, repeats: int) -> None:
    builds, peaks = {tool: [] for tool in BUILDS}, {}
    for repeat in range(repeats + 1):
        for tool, command in BUILDS.items():
            shutil.rmtree(folder / tool, ignore_errors=True)
            seconds, peak = run([*command, tool], folder, watch=not repeat)
            builds[tool] += [seconds] * bool(repeat)
            peaks.setdefault(tool, peak / 2**20)
    show("Build, seconds", {tool: statistics.median(own) for tool, own in builds.items()})
    show("Its peak, MB", peaks)
    files = {tool: filter(Path.is_file, (folder / tool).rglob("*")) for tool in BUILDS}
    show("Size, MB", {tool: sum(f.stat().st_size for f in files[tool]) / 2**20 for tool in files})


def measure_queries(folder: Path) -> None:
    """No query is asked twice, but for those with many results."""
    indexes = {
        "keyfold": kf.Index(folder / "keyfold"),
        "tantivy": with_tantivy.Index(str(folder / "tantivy")),
    }
    show(f"The first {QUERIES} queries, ms", latencies(indexes, queries(folder)))
    later = [query for seed in range(2, 2 + ROUNDS) for query in queries(folder, seed)]
    show(f"The next {len(later):,}, ms", latencies(indexes, later))
    uncached = kf.Index(folder / "keyfold")
    uncached._cache_size = 0
    show("Without the cache, ms", latencies(indexes | {"keyfold": uncached}, later[:QUERIES]))
    words = pl.read_csv(folder / "documents.csv", n_rows=100)["text"].str.split(" ").explode()
    for k in 1000, 10_000:
        show(f"{k:,} results, ms", latencies(indexes, [words.mode()[0]] * ROUNDS, k))
    for query in later[:20]:
        ours = set(indexes["keyfold"].search(query, k=MOST_COMPARED)["id"])
        theirs = {id for id, _ in indexes["tantivy"].search(query, MOST_COMPARED)}
        assert ours == theirs or len(ours) == len(theirs) == MOST_COMPARED, query


def measure_updates(folder: Path) -> None:
    """The same update of the whole collection's index, and of that of a hundredth."""
    documents = pl.read_csv(folder / "documents.csv")
    few = documents.head(max(documents.height // 100, CHANGED))
    kf.from_data(few).index(folder / "keyfold-small", id="id", text="text", overwrite=True)
    for name, held in ("keyfold", documents), ("keyfold-small", few):
        changes = [kf.from_data(held.sample(CHANGED, seed=seed)) for seed in range(ROUNDS)]
        times = [milliseconds(own.index, folder / name, update=True) for own in changes]
        print(f"Replacing {CHANGED} of {held.height:,} takes {statistics.median(times):.0f} ms.")
    updated = {
        "keyfold": kf.Index(folder / "keyfold"),
        "tantivy": with_tantivy.Index(str(folder / "tantivy")),
    }
    latencies(updated, queries(folder))
    ours, theirs = latencies(updated, queries(folder, 2)).values()
    print(f"After {ROUNDS} such updates, a query takes {ours / theirs:.1f} times tantivy's time.")
