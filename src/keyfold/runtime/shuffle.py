"""The reduce side of the one shuffle, a distribution sort.

Partitions are ranges of keys. Laid end to end they are in key order, so no merge follows and no
answer depends on their number. Partitioning keeps the order of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt
from random import Random

import polars as pl

from keyfold.options import KB
from keyfold.runtime.blocks import Block, concat, groups_by_size
from keyfold.runtime.context import Context
from keyfold.runtime.key_samples import FEW_KEYS, pooled, sample_keys
from keyfold.runtime.map_output import IndexedBlock
from keyfold.runtime.partitioner import RangePartitioner
from keyfold.types.rowwise import has_long_rows

_USUAL_RANGES, _SMALLEST_PIECE, _SAMPLED_BLOCKS = 256, 16 * KB, 64

Sides = Sequence[Sequence[Block]]
"""Blocks for each input of a stage. No input is without one, so that its columns are known."""


@dataclass(frozen=True)
class KeyRange:
    """All rows of some neighbouring keys. They fit in memory, unless they are of one key."""

    sides: Sides
    context: Context

    @property
    def memory_budget(self) -> int:
        return self.context.settings.memory_budget

    def frames(self, side: int = 0) -> Iterator[pl.DataFrame]:
        """The rows in input order: in one frame, or for one huge key in several."""
        for bundle in groups_by_size(self.sides[side], self.memory_budget):
            self.context.report()
            yield concat(bundle)

    @property
    def fits(self) -> bool:
        return size_of(self.sides) <= self.memory_budget

    def sorted_frames(self, by: tuple[str, ...]) -> Iterator[pl.DataFrame]:
        """The secondary sort: the rows in order of the key and further columns, ties as they came.

        One huge key is sorted on disk, by the shuffle itself.
        """
        for part in ReduceInput(self.sides, by if len(by) > 1 else ()).read(self.context):
            for frame in part.frames():
                yield frame.sort(by, nulls_last=True, maintain_order=True)


@dataclass(frozen=True)
class ReduceInput:
    """Blocks to reduce, which `read` cuts into key ranges that fit in memory.

    Without a `key`, their rows are of one key, or may be taken as such.
    """

    sides: Sides
    key: tuple[str, ...]

    @property
    def size(self) -> int:
        return size_of(self.sides)

    def read(self, context: Context) -> Iterator[KeyRange]:
        rows = sum(block.rows for side in self.sides for block in side)
        if self.size <= context.settings.memory_budget or not self.key or rows == 1:
            yield KeyRange(self.sides, context)
            return
        for part in self._cut(context):
            yield from part.read(context)

    def _cut(self, context: Context) -> Iterator["ReduceInput"]:
        """Each cut's own key gets a range to itself, which ends the recursion even when one key
        holds nearly every row."""
        last = self._keys_to_cut_at(_range_count(self.size, context.settings.memory_budget))
        partitioner, whole = RangePartitioner(last, alone=last), KeyRange(self.sides, context)

        def stored(frame: pl.DataFrame) -> IndexedBlock:
            block = IndexedBlock.in_memory(*partitioner.arranged(frame, self.key))
            return block if context.store.hold(block) else block.spilled(context.store)

        cut = [
            list(map(stored, filter(len, whole.frames(side)))) for side in range(len(self.sides))
        ]
        alone, empty = partitioner.of_one_key, [without_rows(side[0]) for side in self.sides]
        for number in range(partitioner.count):
            sides = [[b.part(number) for b in side if b.has_rows(number)] for side in cut]
            if any(sides):
                sides = [blocks or [none] for blocks, none in zip(sides, empty, strict=True)]
                yield ReduceInput(sides, () if number in alone or not len(last) else self.key)

    def _keys_to_cut_at(self, count: int) -> pl.Series:
        """Whole keys, since prefixes might part none. Of very long ones, a random one must do."""
        blocks = [block for side in self.sides for block in side if block.rows]
        drawn = Random(0).choices(blocks, [block.size + 1 for block in blocks], k=_SAMPLED_BLOCKS)
        samples = []
        for block in dict.fromkeys(drawn):
            keys = max(count, FEW_KEYS)
            sample = sample_keys(block.frame(), self.key, drawn.count(block), keys, whole=True)
            if has_long_rows(sample["key"]):
                return sample["key"].slice(0, 1)
            samples.append(sample)
        return RangePartitioner.choose(pooled(samples), count).last


class ReduceSplit(ReduceInput):
    """One reduce task's input. The task itself looks up its partition in each map output."""

    def read(self, context: Context) -> Iterator[KeyRange]:
        sides = [[part for block in side for part in block.parts()] for side in self.sides]
        context.outcome.partition_size = (context.outcome.partition_size or 0) + size_of(sides)
        yield from ReduceInput(sides, self.key).read(context)


def _range_count(size: int, budget: int) -> int:
    """Enough that the rows are written only once more, unless the pieces would be too small.

    Then each range is cut again anyway, and fewer make fewer pieces.
    """
    needed = 3 * size // (2 * budget)
    if needed > max(budget // _SMALLEST_PIECE, _USUAL_RANGES):
        return min(2 * isqrt(needed), _USUAL_RANGES)
    return max(needed, min(2 + 2 * size // budget, _USUAL_RANGES))


def without_rows(block: Block) -> Block:
    return Block.of(pl.DataFrame(schema=block.schema))


def has_rows(sides: Sides) -> bool:
    return any(block.rows for blocks in sides for block in blocks)


def size_of(sides: Sides) -> int:
    return sum(block.size for blocks in sides for block in blocks)
