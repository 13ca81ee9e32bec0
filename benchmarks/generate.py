"""Seeded, generated inputs for the benchmark. None of it is real data."""

import gzip
import shutil
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

SEED = 20
WORDS_PER_LINE = 12


def air(path: Path, scale: float) -> None:
    """10 million readings: a time, 2,000 locations, 2 million sensors, four measurements."""
    rows = int(10_000_000 * scale)
    random = np.random.default_rng(SEED)
    pl.DataFrame(
        {
            "time": np.sort(random.integers(0, 365 * 86_400, rows)),
            "location": random.integers(0, 2_000, rows),
            "sensor": random.integers(0, rows // 5, rows),
            "pm25": random.lognormal(3.2, 0.8, rows).round(1),
            "pm10": random.lognormal(3.8, 0.7, rows).round(1),
            "no2": random.gamma(4, 8, rows).round(1),
            "aqi": random.integers(0, 300, rows),
        }
    ).with_columns(
        time=pl.lit(datetime(2025, 1, 1)) + pl.duration(seconds="time"),
        location=pl.format("site-{}", pl.col("location").cast(pl.String).str.zfill(4)),
        sensor=pl.format("s{}", pl.col("sensor").cast(pl.String).str.zfill(7)),
    ).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")


def air_as_parquet(path: Path, scale: float) -> None:
    ensure("air.csv", path.parent, scale)
    pl.scan_csv(path.with_name("air.csv"), try_parse_dates=True).sink_parquet(path)


def air_in_quotes(path: Path, scale: float) -> None:
    ensure("air.csv", path.parent, scale)
    pl.scan_csv(path.with_name("air.csv")).sink_csv(path, quote_style="always")


def air_in_gzip(path: Path, scale: float) -> None:
    ensure("air.csv", path.parent, scale)
    with path.with_name("air.csv").open("rb") as plain, gzip.open(path, "wb", 6) as packed:
        shutil.copyfileobj(plain, packed)


def air_in_small_files(path: Path, scale: float) -> None:
    """A folder of 10,000 files with 100 readings each."""
    air(path, scale / 10)
    header, *lines = path.read_bytes().splitlines(keepends=True)
    path.unlink()
    path.mkdir()
    for start in range(0, len(lines), 100):
        (path / f"{start // 100:05}.csv").write_bytes(
            b"".join([header, *lines[start : start + 100]])
        )


def words(path: Path, scale: float) -> None:
    """18 million words, Zipf-distributed over a vocabulary of 200,000."""
    random = np.random.default_rng(SEED)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    ranks = np.arange(1, 200_001)
    lengths = 2 + np.log10(ranks).astype(int) + random.integers(0, 4, ranks.size)
    vocabulary = pl.Series(["".join(random.choice(letters, length)) for length in lengths])
    lines = int(18_000_000 * scale) // WORDS_PER_LINE
    drawn = random.choice(ranks.size, lines * WORDS_PER_LINE, p=(1 / ranks) / (1 / ranks).sum())
    text = vocabulary.gather(drawn).reshape((lines, WORDS_PER_LINE)).arr.join(" ")
    text.to_frame().write_csv(path, include_header=False, quote_style="never")


def access_log(path: Path, scale: float) -> None:
    """5 million requests in the common log format. One in twenty has `-` for its size."""
    rows = int(5_000_000 * scale)
    random = np.random.default_rng(SEED)
    requests = pl.DataFrame(
        {
            "host": random.integers(0, 250, rows),
            "page": random.zipf(1.3, rows) % 5_000,
            "status": random.choice([200, 200, 200, 200, 304, 404, 500], rows),
            "size": np.where(random.random(rows) < 0.05, 0, random.integers(1, 90_000, rows)),
        }
    ).with_columns(pl.col("size").cast(pl.String).replace("0", "-"))
    line = '192.0.2.{} - - [01/Jan/2025:00:00:00 +0000] "GET /pages/{} HTTP/1.1" {} {}'
    lines = requests.select(pl.format(line, *requests.columns))
    lines.write_csv(path, include_header=False, quote_style="never")


def events(path: Path, scale: float) -> None:
    """3 million events as JSON Lines, each with a nested user."""
    rows = int(3_000_000 * scale)
    random = np.random.default_rng(SEED)
    pl.DataFrame(
        {
            "id": np.arange(rows),
            "city": random.integers(0, 500, rows),
            "event": random.choice(["view", "click", "purchase"], rows),
            "cents": random.integers(1, 50_000, rows),
        }
    ).select(
        "id",
        pl.lit("2025-01-01T00:00:00").alias("time"),
        pl.struct(id=pl.col("id") % 9_973, city=pl.format("city-{}", "city")).alias("user"),
        "event",
        "cents",
    ).write_ndjson(path)


def users(path: Path, scale: float) -> None:
    """2 million users, in no order."""
    rows = int(2_000_000 * scale)
    random = np.random.default_rng(SEED)
    pl.DataFrame(
        {
            "user_id": random.permutation(rows),
            "age": random.integers(18, 90, rows),
            "city": random.integers(0, 500, rows),
        }
    ).with_columns(city=pl.format("city-{}", "city")).write_csv(path)


def orders(path: Path, scale: float, matching: float = 1) -> None:
    """10 million orders, of which a share belongs to one of the users."""
    rows = int(10_000_000 * scale)
    random = np.random.default_rng(SEED + 1)
    pl.DataFrame(
        {
            "order_id": np.arange(rows),
            "user_id": random.integers(0, int(rows / 5 / matching), rows),
            "product": random.integers(0, 50_000, rows),
            "amount": random.lognormal(3, 1, rows).round(2),
        }
    ).with_columns(product=pl.format("p{}", "product")).write_csv(path)


def documents(path: Path, scale: float) -> None:
    """The same words as 75,000 documents, each of 20 sentences."""
    ensure("words.txt", path.parent, scale)
    lines = pl.read_lines(path.with_name("words.txt"), row_index_name="id")
    sentence = pl.col("line").str.head(1).str.to_uppercase() + pl.col("line").str.slice(1) + "."
    texts = lines.group_by(pl.col("id") // 20, maintain_order=True).agg(text=sentence.str.join(" "))
    texts.write_csv(path)


GENERATORS: dict[str, Callable[[Path, float], None]] = {
    "air.csv": air,
    "air.parquet": air_as_parquet,
    "quoted.csv": air_in_quotes,
    "air.csv.gz": air_in_gzip,
    "files": air_in_small_files,
    "small.csv": lambda path, scale: air(path, 1e-4),
    "words.txt": words,
    "access.log": access_log,
    "events.jsonl": events,
    "documents.csv": documents,
    "users.csv": users,
    "orders.csv": orders,
    "rare_orders.csv": partial(orders, matching=0.01),
}


def ensure(name: str, folder: Path, scale: float) -> None:
    """Generate the named input, unless the folder has it already."""
    path = folder / name
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".unfinished")
        GENERATORS[name](unfinished, scale)
        unfinished.rename(path)
