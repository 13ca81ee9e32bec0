"""Cutting keys into ranges of about equal size, from a sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from keyfold import kernel
from keyfold.runtime.blocks import detached
from keyfold.types.rowwise import has_long_rows
from keyfold.types.views import frame_of

_KEYS_IN_A_SAMPLE = 256
_PREFIX = 1000
_FOR_THE_KERNEL = (pl.String, pl.Binary, pl.Int64, pl.UInt64, pl.Datetime)


def sortable(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """One value for each row, which sorts as its key does with missing values last."""
    if len(key) == 1 and frame[key[0]].dtype == pl.UInt64:  # a hash or a position, never missing
        return frame[key[0]].alias("key")
    parts = [part for name in key for part in (frame[name].is_null(), frame[name])]
    return frame_of({str(i): part for i, part in enumerate(parts)}, frame.height).to_struct("key")


def sample_keys(
    frame: pl.DataFrame, key: Sequence[str], whole: bool = False, at_least: int = 0
) -> pl.Series:
    """Unless they must be `whole`, very long keys are cut short: a range can end at any value."""
    keys = frame_of({name: frame[name] for name in key}, frame.height)
    if keys.height > (count := max(_KEYS_IN_A_SAMPLE, at_least)):
        keys = keys.sample(count, seed=0)
    if has_long_rows(keys) and not whole:
        texts, binaries = pl.col(pl.String), pl.col(pl.Binary)
        keys = keys.with_columns(texts.str.slice(0, _PREFIX), binaries.bin.slice(0, _PREFIX))
    return sortable(detached(keys), key)


def sorted_by(frame: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Missing keys come last, and equal ones as they came."""
    if len(key) == 1 and frame[key[0]].dtype in (pl.String, pl.Binary) and kernel.is_on():
        from keyfold._kernel import sorted_rows

        if rows := sorted_rows(frame[key[0]].to_frame()):
            return frame[pl.Series(rows)]
    return frame.sort(key, nulls_last=True, maintain_order=True)


@dataclass(frozen=True)
class RangePartitioner:
    last: pl.Series
    """The last key of each range but the last."""
    alone: pl.Series
    """Those of them that have a range to themselves."""

    @classmethod
    def choose(cls, samples: Iterable[tuple[pl.Series, int]], count: int) -> Self:
        """About `count` ranges. Each sample comes with its block's size."""
        weighed = pl.concat(
            sample.to_frame().with_columns(weight=pl.lit((size + 1) / max(len(sample), 1)))
            for sample, size in samples
        ).sort("key")
        if weighed.is_empty():
            return cls(weighed["key"], weighed["key"])
        count = min(count, 16 * weighed.height)  # more marks would find no more keys
        below = weighed["weight"].cum_sum()
        marks = pl.int_range(1, count, eager=True) * (below[-1] / count)
        keys = weighed["key"].gather(below.search_sorted(marks, "left"))
        hot = keys.filter(keys.is_duplicated())  # such a key fills a range at least
        return cls(keys.unique().sort(), hot.unique().sort())

    @classmethod
    def between_numbers(cls, count: int) -> Self:
        """A range for each of the keys 0, 1, 2..."""
        last = pl.int_range(count - 1, dtype=pl.UInt64, eager=True)
        return cls(last, last.clear())

    @property
    def count(self) -> int:
        return len(self.last) + len(self.alone) + 1

    @property
    def of_one_key(self) -> list[int]:
        return self.numbers(self.alone).to_list()

    def numbers(self, keys: pl.Series) -> pl.Series:
        numbers = self.last.search_sorted(keys, "left")
        return numbers + self.alone.search_sorted(keys, "right") if len(self.alone) else numbers

    def partition(self, frame: pl.DataFrame, key: Sequence[str]) -> list[pl.DataFrame]:
        """A frame for each range, with its rows in their order."""
        if len(key) == 1 and (ranges := self._by_kernel(frame[key[0]])):
            whole = frame.rechunk()
            return [whole[rows] for rows in ranges]
        numbered = frame.with_columns(self.numbers(sortable(frame, key)).alias("@range"))
        parts = numbered.partition_by("@range", include_key=False, as_dict=True)
        empty = frame.clear()
        return [parts.get((number,), empty) for number in range(self.count)]

    def _by_kernel(self, keys: pl.Series) -> list[pl.Series] | None:
        """The rows of each range."""
        if has_long_rows(keys) or has_long_rows(self.last):  # handing them over takes copies
            return None
        columns = keys, _values(self.last), _values(self.alone)
        is_plain = keys.dtype in _FOR_THE_KERNEL and keys.dtype == columns[1].dtype
        if not (is_plain and kernel.is_on()):
            return None
        from keyfold._kernel import rows_by_range

        ranges = rows_by_range(*(column.to_physical().to_frame() for column in columns))
        return None if ranges is None else list(map(pl.Series, ranges))


def _values(sortable: pl.Series) -> pl.Series:
    """Of a key of one column."""
    return sortable.struct.unnest().to_series(1) if sortable.dtype == pl.Struct else sortable
