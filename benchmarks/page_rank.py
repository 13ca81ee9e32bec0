"""Time ten rounds of PageRank beside a loop in Polars, which holds everything in memory."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import keyfold as kf

ROUNDS = 10


def generate(path: Path, count: int) -> None:
    """Ten links for a page. Pages with low numbers get more of them."""
    pages, n = count // 10, pl.int_range(count, dtype=pl.Int64)

    def scattered(prime: int) -> pl.Expr:
        return ((n * prime) % 999_999_937 * n + prime) % 999_999_937 / 999_999_937

    ends = {"page": scattered(7919) * pages, "target": scattered(104_729) ** 2 * pages}
    pl.select(**ends).cast(pl.Int64).write_parquet(path)


def with_keyfold(path: Path) -> pl.DataFrame:
    links = kf.read(path)
    links = links.join(links.summarize(by="page", out=kf.count()), on="page").cache()
    ranks = links.select("page").distinct().with_columns(rank="1.0")
    for _ in range(ROUNDS):
        shares = links.join(ranks, on="page").with_columns(share="rank / out")
        ranks = shares.summarize(by="target", got=kf.sum("share"))
        ranks = ranks.with_columns(page="target", rank="0.15 + 0.85 * got")
        ranks = ranks.select("page", "rank").cache()
    return ranks.collect()


def with_polars(path: Path) -> pl.DataFrame:
    links = pl.read_parquet(path)
    links = links.join(links.group_by("page").agg(out=pl.len()), on="page")
    ranks = links.select(pl.col("page").unique(), rank=1.0)
    for _ in range(ROUNDS):
        shares = links.lazy().join(ranks.lazy(), on="page")
        got = shares.group_by("target").agg(got=(pl.col("rank") / pl.col("out")).sum())
        ranks = got.select(page="target", rank=0.15 + 0.85 * pl.col("got")).collect()
    return ranks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    times: dict[str, list[float]] = {"keyfold": [], "Polars": []}
    with tempfile.TemporaryDirectory() as folder:
        generate(path := Path(folder, "generated-links.parquet"), given.links)
        for _ in range(given.repeats):
            answers = []
            for own, tool in zip(times.values(), (with_keyfold, with_polars), strict=True):
                started = time.perf_counter()
                answers.append(tool(path))
                own.append(time.perf_counter() - started)
            assert_frame_equal(answers[0], answers[1].sort("page"), rel_tol=1e-9, abs_tol=0)
    ours, theirs = map(statistics.median, times.values())
    print(f"keyfold {ours:.2f} s, Polars {theirs:.2f} s: {ours / theirs:.2f} of its time.")


if __name__ == "__main__":
    main()
