"""Cutting keys into ranges of about equal size, from a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from keyfold import kernel
from keyfold.runtime.key_samples import rows_at_even_weights, sortable
from keyfold.types.rowwise import has_long_rows

_FOR_THE_KERNEL = (pl.String, pl.Binary, pl.Int64, pl.UInt64, pl.Datetime)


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
    def choose(cls, sample: pl.DataFrame, count: int) -> Self:
        """About `count` ranges, from a sample that is in order of its keys."""
        if sample.is_empty():
            return cls(sample["key"], sample["key"])
        count = min(count, 16 * sample.height)  # more marks would find no more keys
        keys = sample["key"].gather(rows_at_even_weights(sample, count))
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
    def of_one_key(self) -> set[int]:
        return set(self.numbers(self.alone))

    def numbers(self, keys: pl.Series) -> pl.Series:
        numbers = self.last.search_sorted(keys, "left")
        return numbers + self.alone.search_sorted(keys, "right") if len(self.alone) else numbers

    def arranged(self, frame: pl.DataFrame, key: Sequence[str]) -> tuple[pl.DataFrame, list[int]]:
        """The rows by range, and in their order within it; how many each range has."""
        rows, counts = (len(key) == 1 and self._by_kernel(frame[key[0]])) or self._rows(frame, key)
        return frame if frame.height in counts else frame.rechunk()[rows], counts

    def _rows(self, frame: pl.DataFrame, key: Sequence[str]) -> tuple[pl.Series, list[int]]:
        numbered = self.numbers(sortable(frame, key)).to_frame("range").with_row_index("row")
        rows, ranges = numbered.sort("range", maintain_order=True)
        starts = ranges.search_sorted(pl.int_range(self.count + 1, eager=True).cast(ranges.dtype))
        return rows, starts.diff(null_behavior="drop").to_list()

    def _by_kernel(self, keys: pl.Series) -> tuple[pl.Series, list[int]] | None:
        if has_long_rows(keys) or has_long_rows(self.last):  # handing them over takes copies
            return None
        columns = keys, _values(self.last), _values(self.alone)
        is_plain = keys.dtype in _FOR_THE_KERNEL and keys.dtype == columns[1].dtype
        if not (is_plain and kernel.is_on()):
            return None
        from keyfold._kernel import rows_by_range

        found = rows_by_range(*(column.to_physical().to_frame() for column in columns))
        return found and (pl.Series(found[0]), found[1])


def _values(sortable: pl.Series) -> pl.Series:
    """Of a key of one column."""
    return sortable.struct.unnest().to_series(1) if sortable.dtype == pl.Struct else sortable
