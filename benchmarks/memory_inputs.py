"""Generated input of a given size for memory.py. Each file is made when a case first needs it.

`a.csv` and `b.csv` have that size together. Each id is in each of them once, nine rows in ten are
of one kind, and a note is five words from a Zipf distribution. The other large inputs hold the
same rows, but `all.jsonl` only as many as fill the size.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from generate import SEED
from isal import igzip

FIRST_ID, SITES = 10**8, 2_000
_CSV_ROW, _JSON_ROW = 73, 118
"""Their bytes, rounded down."""
_ROWS_AT_A_TIME, _SMALL_FILE, _WORDS = 1_000_000, 6_000, 1_000_000
_PRIMES = {"a": 2_147_483_647, "b": 1_000_000_007}


def provide(folder: Path, size: int, command: str) -> None:
    """Make the inputs that a command names."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in _WRITERS.items():
        if (name in command or name in ("a.csv", "b.csv")) and not (folder / name).exists():
            write(unfinished := folder / "unfinished", size // (2 * _CSV_ROW))
            unfinished.rename(folder / name)


def _rows(side: str, rows: int) -> Iterator[pl.DataFrame]:
    random = np.random.default_rng([SEED, ord(side)])
    words = pl.select(pl.format("word{}", pl.int_range(_WORDS))).to_series()
    for start in range(0, rows, _ROWS_AT_A_TIME):
        count = min(_ROWS_AT_A_TIME, rows - start)
        note = [
            words.gather((_WORDS ** random.random(count) - 1).astype(int) // 10) for _ in "12345"
        ]
        yield pl.DataFrame(
            {
                "id": np.arange(start, start + count) * _PRIMES[side] % rows + FIRST_ID,
                "site": random.integers(0, SITES, count),
                "kind": np.where(random.random(count) < 0.9, 0, random.integers(1, 99, count)),
                "value": random.lognormal(3, 1, count).round(8),
            }
        ).with_columns(
            site=pl.format("site-{}", "site"),
            kind=pl.format("k{}", "kind"),
            note=pl.concat_str(note, separator=" "),
        )


def _csv(side: str, path: Path, rows: int) -> None:
    with path.open("wb") as file:
        for number, frame in enumerate(_rows(side, rows)):
            frame.write_csv(file, include_header=not number)


def _both(path: Path) -> pl.LazyFrame:
    return pl.scan_csv([path.with_name("a.csv"), path.with_name("b.csv")])


def _gzip(path: Path, rows: int) -> None:
    with igzip.open(path, "wb", compresslevel=1) as archive:
        for name in "a.csv", "b.csv":
            with path.with_name(name).open("rb") as file:
                archive.write(file.readline() * (name == "a.csv"))
                shutil.copyfileobj(file, archive, 2**20)


def _small_files(path: Path, rows: int) -> None:
    path.mkdir(exist_ok=True)
    for number, frame in enumerate(_both(path).collect_batches(chunk_size=_SMALL_FILE)):
        frame.write_csv(path / f"{number:06}.csv")


def _keys(path: Path, column: str, values: pl.Series) -> None:
    values.to_frame(column).with_row_index("number").write_csv(path)


_WRITERS = {
    "a.csv": lambda path, rows: _csv("a", path, rows),
    "b.csv": lambda path, rows: _csv("b", path, rows),
    "all.csv.gz": _gzip,
    "all.parquet": lambda path, rows: _both(path).sink_parquet(path, compression="lz4"),
    "all.jsonl": lambda path, rows: (
        _both(path).head(2 * rows * _CSV_ROW // _JSON_ROW).sink_ndjson(path)
    ),
    "small-files": _small_files,
    "kinds.csv": lambda path, rows: _keys(path, "kind", pl.Series([f"k{n}" for n in range(99)])),
    "some.csv": lambda path, rows: _keys(
        path, "id", pl.int_range(FIRST_ID, FIRST_ID + rows, 20, eager=True)
    ),
}
