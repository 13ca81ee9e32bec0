"""A column of lists, as places in one column of elements.

Polars copies a list whenever its row is repeated, sliced or reordered. Here only the places move.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import polars as pl

from keyfold.compiler.symbols import INT
from keyfold.runtime.context import running

MOST_ELEMENTS, _ALWAYS_FEW = 4_000_000, 1_000_000


class TooLarge(Exception):
    """Loops would multiply the batch past what a task should hold."""


def numbers(height: int) -> pl.Series:
    return pl.int_range(height, dtype=pl.UInt32, eager=True)


def few(lengths: pl.Series, allowance: int = 0) -> int:
    """The sum of the lengths. It raises `TooLarge` if a task shouldn't hold so many elements."""
    if (total := int(lengths.cast(INT).sum())) > _most_elements() + allowance:
        raise TooLarge
    return total


def _most_elements() -> int:
    if not (context := running.get(None)):
        return MOST_ELEMENTS
    return min(max(context.settings.memory_budget // 8, _ALWAYS_FEW), MOST_ELEMENTS)


def owners(lengths: pl.Series) -> pl.Series:
    """For each element of lists that lie end to end, the number of its list."""
    return numbers(len(lengths)).repeat_by(lengths).explode(empty_as_null=False).set_sorted()


@dataclass(frozen=True)
class Lists:
    pool: pl.Series
    lengths: pl.Series
    offsets: pl.Series | None = None
    """Where each starts in the pool, unless they fill it in their order."""

    @classmethod
    def of(cls, column: pl.Series) -> "Lists":
        """A null counts as an empty list."""
        pool = column.explode(empty_as_null=False, keep_nulls=False)
        return cls(pool, column.list.len().cast(INT).fill_null(0))

    @classmethod
    def owned(cls, elements: pl.Series, owners: pl.Series, height: int) -> "Lists":
        """`owners` is sorted, and has the row of each element."""
        lengths, (counts, rows) = pl.zeros(height, INT, eager=True), owners.rle().struct.unnest()
        return cls(elements, lengths.scatter(rows, counts.cast(INT)) if len(rows) else lengths)

    @classmethod
    def concatenated(cls, parts: Sequence["Lists"]) -> "Lists":
        pool = pl.concat(part.elements for part in parts)
        return cls(pool, pl.concat(part.lengths for part in parts))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> pl.Series:
        return self.lengths.cum_sum() - self.lengths if self.offsets is None else self.offsets

    @cached_property
    def owners(self) -> pl.Series:
        return owners(self.lengths)

    @cached_property
    def elements(self) -> pl.Series:
        """Of all lists, end to end."""
        if self.offsets is None:
            return self.pool
        return self.pool.gather(self._places.explode(empty_as_null=False))

    @cached_property
    def column(self) -> pl.Series:
        if not len(self.pool):
            return pl.Series([[]], dtype=pl.List(self.pool.dtype)).new_from_index(0, len(self))
        found = pl.element().map_batches(self.pool.gather, self.pool.dtype, is_elementwise=True)
        return self._places.list.eval(found)

    @cached_property
    def _places(self) -> pl.Series:
        few(self.lengths, allowance=len(self.pool))
        return pl.int_ranges(self.starts, self.starts + self.lengths, dtype=pl.UInt32, eager=True)

    def gather(self, rows: pl.Series) -> "Lists":
        return Lists(self.pool, self.lengths.gather(rows), self.starts.gather(rows))

    def bounds(self, size: int) -> Iterator[tuple[int, int]]:
        """Of runs of lists that have about so many elements."""
        runs = ((self.lengths.cum_sum() - self.lengths) // size).rle().struct.field("len")
        return pairwise([0, *runs.cum_sum()])

    def part(self, start: int, stop: int) -> "Lists":
        lengths = self.lengths[start:stop]
        if self.offsets is not None:
            return Lists(self.pool, lengths, self.offsets[start:stop])
        return Lists(self.pool.slice(self.starts[start], int(lengths.sum())), lengths)

    def at(self, indexes: pl.Series) -> pl.Series:
        """Each index is from 0, and within its list."""
        return self.pool.gather(self.starts + indexes)

    def kept(self, mask: pl.Series) -> "Lists":
        """`mask` is for the `elements`."""
        return Lists.owned(self.elements.filter(mask), self.owners.filter(mask), len(self))
