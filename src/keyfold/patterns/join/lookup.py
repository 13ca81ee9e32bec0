"""Finding the rows of one side that match the keys of another."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import and_
from typing import Protocol, cast

import polars as pl

_PAIRS_IN_A_BATCH = 500_000
_SLOTS_FOR_A_KEY = 4
_ROWS_IN_A_PART, _MOST_PARTS = 250_000, 16


class Lookup(Protocol):
    """From keys to row numbers.

    Polars would build its own again for every split, and can't give a join's rows in batches.
    """

    def matches(self, keys: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.Series]]:
        """One or more batches of pairs: row numbers in `keys`, and row numbers in the table."""


def lookup_of(keys: pl.DataFrame, first_only: bool) -> Lookup:
    """Ids are often whole numbers that are all different and lie close, and need no hashing."""
    ids = keys.to_series()
    if keys.width == 1 and ids.dtype == pl.Int64 and ids.count():
        low, high = cast(int, ids.min()), cast(int, ids.max())
        if high - low < _SLOTS_FOR_A_KEY * len(ids):
            slots = pl.repeat(None, high - low + 1, dtype=pl.UInt32, eager=True)
            slots.scatter(ids.drop_nulls() - low, ids.is_not_null().arg_true())
            if slots.count() == ids.count():
                return _Array(slots, low, high)
    return _HashTable(keys, first_only)


@dataclass(frozen=True)
class _Array:
    slots: pl.Series
    low: int
    high: int

    def matches(self, keys: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.Series]]:
        slot = pl.when(pl.first().is_between(self.low, self.high)).then(pl.first() - self.low)
        found = self.slots.gather(keys.select(slot.cast(pl.UInt32)).to_series().rechunk())
        yield found.is_not_null().arg_true(), found.drop_nulls()


class _HashTable:
    def __init__(self, keys: pl.DataFrame, first_only: bool) -> None:
        """A large one is fuller, and is built in parts: sorting takes many times its memory."""
        parts = min(keys.height // _ROWS_IN_A_PART + 1, _MOST_PARTS)
        in_a_part = (2 if parts > 2 else _SLOTS_FOR_A_KEY) * keys.height // parts + 1
        self._buckets = parts * in_a_part
        buckets = pl.concat(map(self._bucket, [*keys.iter_slices(_ROWS_IN_A_PART)] or [keys]))
        every = keys.with_row_index("row").with_columns(bucket=buckets.rechunk()).drop_nulls()
        ordered, self._starts = list[pl.DataFrame](), pl.zeros(1, pl.UInt32, eager=True)
        for first in range(0, self._buckets, in_a_part):
            rows = every.filter(every["bucket"].is_between(first, first + in_a_part - 1))
            if first_only:
                rows = rows.unique(keys.columns, keep="first", maintain_order=True)
            ordered.append(rows := rows.sort("bucket", maintain_order=True))
            ends = _ends(rows.drop_in_place("bucket") - first, in_a_part)
            self._starts.append(ends + self._starts[-1])
        del every, buckets
        self._rows, self._starts = pl.concat(ordered).rechunk(), self._starts.rechunk()

    def _bucket(self, keys: pl.DataFrame) -> pl.Series:
        return (keys.hash_rows() % self._buckets).cast(pl.UInt32)

    def matches(self, keys: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.Series]]:
        buckets = self._bucket(keys)
        spans = pl.DataFrame(
            {"start": self._starts.gather(buckets), "stop": self._starts.gather(buckets + 1)}
        ).with_row_index("row")
        for some in _in_batches(spans):
            slots = pl.int_ranges("start", "stop", dtype=pl.UInt32).alias("slot")
            tried = some.select("row", slots).explode("slot")
            found = self._rows[tried["slot"]]
            same = reduce(and_, (key.gather(tried["row"]) == found[key.name] for key in keys))
            yield tried["row"].filter(same), found["row"].filter(same)


def _ends(buckets: pl.Series, count: int) -> pl.Series:
    """For each bucket, how many of these sorted ones are no greater."""
    last = (buckets != buckets.shift(-1)).fill_null(True).arg_true()
    return pl.zeros(count, pl.UInt32, eager=True).scatter(buckets.gather(last), last + 1).cum_max()


def _in_batches(spans: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Keys that repeat on both sides give far more pairs than there are rows."""
    pairs = (spans["stop"] - spans["start"]).cast(pl.Int64).sum()
    if spans.height < 2 or pairs <= 2 * spans.height + _PAIRS_IN_A_BATCH:
        yield spans
    else:
        half = spans.height // 2
        yield from chain(_in_batches(spans[:half]), _in_batches(spans[half:]))
