"""Seeded, generated inputs for the jobs in `jobs/everyday`. None of it is real data."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

SEED = 16
COMMON_WORDS = ["the", "of", "and", "a", "to", "in", "it's", "was", "I", "that"]
COUNTRIES = ["France", "Germany", "India", "Japan", "Kenya", "México", "Peru", "United Kingdom"]
Random = np.random.Generator


def _skewed(random: Random, distinct: int, count: int, power: float = 1) -> np.ndarray:
    """Numbers below `distinct`, by Zipf's law."""
    shares = np.cumsum(np.arange(1, distinct + 1, dtype=float) ** -power)
    return np.searchsorted(shares, random.random(count) * shares[-1])


def _lists(items: pl.Series, lengths: np.ndarray) -> pl.Series:
    rows = pl.DataFrame({"row": np.repeat(np.arange(len(lengths)), lengths), "item": items})
    return rows.group_by("row", maintain_order=True).agg("item")["item"]


def _lines(template: str, *columns: object) -> pl.Series:
    frame = pl.DataFrame({str(number): column for number, column in enumerate(columns)})
    return frame.select(pl.format(template, *frame.columns)).to_series()


def _times(random: Random, count: int, written: str) -> pl.Series:
    seconds = pl.Series(np.sort(random.integers(0, 365 * 86_400, count)))
    moments = pl.lit(datetime(2025, 1, 1)) + pl.duration(seconds=seconds)
    return pl.select(moments.dt.strftime(written)).to_series()


def _words(random: Random, count: int) -> pl.Series:
    """Of a vocabulary of 50,000, in which a few words have an accent."""
    letters = random.choice(list("aaeeeiioouttnnsshrrdlcmwfgypbvk" * 20 + "é"), (50_000, 10))
    lengths = random.integers(3, 11, len(letters))
    made_up = ["".join(own[:n]) for own, n in zip(letters.tolist(), lengths, strict=True)]
    return pl.Series(COMMON_WORDS + made_up).gather(_skewed(random, len(letters), count))


def prose(random: Random, count: int, longest: int = 16) -> pl.Series:
    lengths = random.integers(longest // 4, longest + 1, count)
    words = _words(random, lengths.sum())
    marks = pl.Series([""] * 35 + list(",,.;?")).gather(random.integers(0, 40, len(words)))
    text = _lists(words + marks, lengths).list.join(" ")
    return text.str.head(1).str.to_uppercase() + text.str.slice(1)


def documents(random: Random, count: int) -> pl.Series:
    return _lines("doc{}\t{}", np.arange(count), prose(random, count, longest=120))


def ratings(random: Random, count: int) -> pl.Series:
    return _lines(
        "{}\t{}\t{}\t{}",
        _skewed(random, count // 50 + 1, count, 0.5),
        _skewed(random, 20_000, count),
        random.choice([1, 2, 3, 3, 4, 4, 4, 5, 5], count),
        random.integers(1_600_000_000, 1_630_000_000, count),
    )


def weather(random: Random, count: int) -> pl.Series:
    return _lines(
        "ST{},{},{},{},,,E,",
        random.integers(100_000, 103_000, count),
        _times(random, count, "%Y%m%d"),
        pl.Series(["TMIN", "TMAX", "PRCP"]).gather(random.integers(0, 3, count)),
        np.where(random.random(count) < 0.01, -9999, random.normal(80, 110, count).astype(int)),
    )


def sales(random: Random, count: int) -> pl.Series:
    names = [f'"Mug, size {n}"' if n % 5 == 0 else f"Lamp no. {n}" for n in range(4_000)]
    rows = _lines(
        "{},{},{},{},{},{}",
        np.arange(count) // 4 + 500_000,
        _times(random, count, "%Y-%m-%d %H:%M"),
        pl.Series(names).gather(_skewed(random, len(names), count, 0.7)),
        random.integers(1, 25, count),
        random.lognormal(1.5, 0.8, count).round(2),
        pl.Series(COUNTRIES).gather(random.integers(0, len(COUNTRIES), count)),
    )
    return pl.concat([pl.Series(["invoice,date,product,quantity,price,country"]), rows])


def log(random: Random, count: int) -> pl.Series:
    """In the common log format. One line in a thousand is cut short."""
    hosts, sizes = _skewed(random, 50_000, count, 0.8), random.integers(-5_000, 90_000, count)
    queries = pl.Series(["", "", "?page=2", "?q=red+lamp&sort=price"])
    lines = _lines(
        '10.0.{}.{} - - [{} +0000] "GET /pages/{}{} HTTP/1.1" {} {}',
        hosts // 250,
        hosts % 250,
        _times(random, count, "%d/%b/%Y:%H:%M:%S"),
        _skewed(random, 5_000, count),
        queries.gather(random.integers(0, len(queries), count)),
        random.choice([200, 200, 200, 200, 304, 404, 500], count),
        pl.Series(sizes).cast(pl.String).str.replace("-.*", "-"),
    )
    return lines.zip_with(pl.Series(random.random(count) > 0.001), lines.str.head(30))


def reviews(random: Random, count: int) -> pl.Series:
    lengths = random.integers(1, 6, count)
    tags = _lines('"tag {}"', _skewed(random, 800, lengths.sum()))
    return _lines(
        '{{"id": {}, "stars": {}, "votes": {{"useful": {}, "funny": 0}}, "tags": [{}], '
        '"text": "{}"}}',
        np.arange(count),
        random.integers(1, 6, count),
        random.integers(0, 5, count),
        _lists(tags, lengths).list.join(", "),
        prose(random, count),
    )


def graph(random: Random, count: int) -> pl.Series:
    lengths = random.geometric(1 / 8, count)
    links = _lists(_lines('"p{}"', _skewed(random, count, lengths.sum(), 0.6)), lengths)
    return _lines('"p{}"\t{{"rank": 1.0, "links": [{}]}}', np.arange(count), links.list.join(", "))


def points(random: Random, count: int) -> pl.Series:
    centres = random.uniform(-20, 20, (8, 3))[random.integers(0, 8, count)]
    return _lines("{},{},{}", *random.normal(centres, 4).round(4).T)


def baskets(random: Random, count: int) -> pl.Series:
    lengths = random.integers(3, 12, count)
    items = pl.Series(_skewed(random, 2_000, lengths.sum(), 0.8)).cast(pl.String)
    return _lines("b{}:{}", np.arange(count), _lists(items, lengths).list.join(" "))


def shop(random: Random, count: int) -> pl.Series:
    """A tenth of the lines are customers, and the rest their orders."""
    people, orders = count // 10 + 1, count - count // 10
    countries = pl.Series(COUNTRIES).gather(random.integers(0, len(COUNTRIES), people))
    customers = _lines("c{}|{}|{}", np.arange(people), _words(random, people), countries)
    bought = _lines(
        "o{}|c{}|{}|{}",
        np.arange(orders),
        random.integers(0, people * 1.05, orders),
        _times(random, orders, "%Y-%m-%d"),
        random.lognormal(3, 1, orders).round(2),
    )
    return pl.concat([customers, bought])


Generate = Callable[[Random, int], pl.Series]


def ensure(generate: Generate, count: int, folder: Path) -> Path:
    """A file of about so many lines, which is generated unless the folder has it already."""
    path = folder / f"generated-{generate.__name__}-{count}.txt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        lines, unfinished = generate(np.random.default_rng(SEED), count), path.with_suffix(".part")
        lines.to_frame().write_csv(unfinished, include_header=False, quote_style="never")
        unfinished.rename(path)
    return path
