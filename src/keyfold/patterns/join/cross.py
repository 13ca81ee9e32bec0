"""The cross join. Its rows are numbered as nested loops would give them, and each task makes a run
of those, a batch at a time. So neither the product nor any one side has to fit in memory.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.options import MB
from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Description, Flow, Frames, Outline, Stored
from keyfold.types.views import frame_of

_BATCH_SIZE, _TASK_SIZE = 4 * MB, 32 * MB
_GROWTH = 256
"""A task makes at least this share of the rows before it, or a huge product would need millions."""


class _Input(NamedTuple):
    """A side of the join, or the blocks of it that one task needs."""

    starts: list[int]
    blocks: list[Block]
    rows: int
    repeats: int
    """For how many rows of the product each of its own lasts."""

    def mapper(self, run: range, load: Callable[[Block], pl.DataFrame]) -> pl.DataFrame:
        """Its columns in a run of the product's rows."""
        own = pl.concat(
            load(self.blocks[number])[max(span.start - start, 0) : span.stop - start]
            for span in self._spans(run)
            for number in self._holding(span)
            for start in [self.starts[number]]
        )
        offset = run.start % self.repeats
        picks = pl.int_range(offset, offset + len(run), eager=True) // self.repeats % own.height
        return own.rechunk()[picks]

    def needed_for(self, run: range) -> "_Input":
        numbers = sorted({number for span in self._spans(run) for number in self._holding(span)})
        return self._replace(
            starts=[self.starts[n] for n in numbers], blocks=[self.blocks[n] for n in numbers]
        )

    def _spans(self, run: range) -> list[range]:
        """Its rows in the order of their first use. After its last comes its first again."""
        first = run.start // self.repeats
        count = min(run[-1] // self.repeats - first + 1, self.rows)
        start, stop = first % self.rows, first % self.rows + count
        return [
            span for span in (range(start, min(stop, self.rows)), range(stop - self.rows)) if span
        ]

    def _holding(self, span: range) -> range:
        return range(bisect_right(self.starts, span.start) - 1, bisect_right(self.starts, span[-1]))


class _ProductSplit(NamedTuple):
    inputs: list[_Input]
    start: int
    stop: int
    row_size: int

    @property
    def size(self) -> int:
        return (self.stop - self.start) * self.row_size

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        load = lru_cache(2 * len(self.inputs))(Block.frame)
        rows = min(_BATCH_SIZE, context.settings.memory_budget) // self.row_size + 1
        for start in range(self.start, self.stop, rows):
            run = range(start, min(start + rows, self.stop))
            context.report((start - self.start) * self.row_size)
            sides = (own.mapper(run, load) for own in self.inputs)
            yield frame_of({column.name: column for side in sides for column in side}, len(run))


@dataclass(frozen=True)
class _Product(Stored):
    """Only its sides are stored."""

    runs: list[_ProductSplit]

    def splits(self) -> list[Any]:
        return self.runs


def _product(driver: Driver, *sides: Stored) -> Frames:
    driver.stats.joins.append("cross")
    counts = [side.rows for side in sides]
    if not (total := prod(counts)):
        columns = {name: dtype for side in sides for name, dtype in side.schema.items()}
        return Stored.of(pl.DataFrame(schema=columns)).frames()
    if total >= 2**62:
        raise KeyfoldError(f"A cross join of {total:,} rows is too large. Filter its inputs first.")
    inputs, row_size = [], 8
    for number, (side, rows) in enumerate(zip(sides, counts, strict=True)):
        blocks = [block for block in side.blocks if block.rows]
        starts = [0, *accumulate(block.rows for block in blocks[:-1])]
        inputs += [_Input(starts, blocks, rows, prod(counts[number + 1 :]))] * bool(side.schema)
        row_size += side.size // rows
    size = driver.options.split_size or min(_TASK_SIZE, max(driver.options.memory // 32, MB))
    splits, start = [], 0
    while start < total:
        run = range(start, min(start + max(size // row_size, start // _GROWTH, 1), total))
        splits.append(
            _ProductSplit([own.needed_for(run) for own in inputs], start, run.stop, row_size)
        )
        start = run.stop
    return Flow(_Product([], splits))


def join(driver: Driver, sides: Sequence[Frames]) -> Frames:
    outline = Outline("join, cross", tuple(sides), DESCRIPTION)
    return Flow(Barrier(tuple(sides), partial(_product, driver), outline))


DESCRIPTION = Description(
    mapper="takes some rows of the first input, and pairs each with every row of the others",
    emits="the joined rows, a batch at a time, with no key",
    output="what the mappers emit, in the order of nested loops",
)
