"""The one shuffle: a distribution sort.

Keys are cut into ranges once the mappers have finished and their real sizes are known.
Partitions are therefore balanced, and laid end to end they are in key order, so no merge follows
and no answer depends on their number. Partitioning keeps the order of rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

import polars as pl

from keyfold.runtime.blocks import Block, concat, groups_by_size
from keyfold.runtime.context import Context
from keyfold.runtime.partitioner import RangePartitioner, sample_keys
from keyfold.types.rowwise import has_long_rows

_KEYS_FOR_A_RANGE, _MOST_KEYS = 1000, 200_000
"""With a sample of so many, the size of a range is off by some 3%."""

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
        for part in Partition(self.sides, by if len(by) > 1 else ()).read(self.context):
            for frame in part.frames():
                yield frame.sort(by, nulls_last=True, maintain_order=True)


@dataclass(frozen=True)
class Partition:
    """The input of one reduce task."""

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

    def _cut(self, context: Context) -> list["Partition"]:
        """Each cut's own key gets a range to itself, which ends the recursion even when one key
        holds nearly every row."""
        last = self._keys_to_cut_at(min(2 + 2 * self.size // context.settings.memory_budget, 256))
        partitioner, whole = RangePartitioner(last, alone=last), KeyRange(self.sides, context)

        def stored(frame: pl.DataFrame) -> list[Block]:
            return list(map(context.store.put, partitioner.partition(frame, self.key)))

        partitioned = [list(map(stored, whole.frames(side))) for side in range(len(self.sides))]
        alone = partitioner.of_one_key
        return [
            Partition(sides, () if number in alone or not len(last) else self.key)
            for number, sides in enumerate(gather(partitioned, partitioner.count))
            if has_rows(sides) or not number
        ]

    def _keys_to_cut_at(self, count: int) -> pl.Series:
        """Whole keys, since prefixes might part none. Of very long ones, a random one must do."""
        blocks, samples = [block for side in self.sides for block in side], []
        for block in Random(0).sample(blocks, len(blocks)):
            if has_long_rows(sample := _sample(block, self.key, whole=True)):
                return sample.slice(0, 1)
            samples.append((sample, block.size))
        return RangePartitioner.choose(samples, count).last


def partitioner_for(sides: Sides, key: Sequence[str], count: int) -> RangePartitioner:
    blocks, wanted = [block for side in sides for block in side], _KEYS_FOR_A_RANGE * count
    share = min(wanted, _MOST_KEYS) / (size_of(sides) + 1)
    samples = ((_sample(b, key, False, int(b.size * share)), b.size) for b in blocks)
    return RangePartitioner.choose(samples, count)


def _sample(block: Block, key: Sequence[str], whole: bool, at_least: int = 0) -> pl.Series:
    """One that was spilled has brought a sample of the usual size along."""
    return (
        sample_keys(block.frame(), key, whole, at_least) if block.sample is None else block.sample
    )


def partition(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    key: Sequence[str],
    partitioner: RangePartitioner,
) -> Iterator[pl.DataFrame]:
    """The partition step: yields exactly one frame for each range."""
    yield from partitioner.partition(pl.concat(frames, how="diagonal"), key)


def gather(partitioned: Sequence[Sequence[Sequence[Block]]], count: int) -> list[Sides]:
    """From blocks by input, partitioning task and range, to blocks by range and input."""

    def of_range(tasks: Sequence[Sequence[Block]], number: int) -> list[Block]:
        return [blocks[number] for blocks in tasks if blocks[number].rows] or [tasks[0][number]]

    return [[of_range(tasks, number) for tasks in partitioned] for number in range(count)]


def has_rows(sides: Sides) -> bool:
    return any(block.rows for blocks in sides for block in blocks)


def size_of(sides: Sides) -> int:
    return sum(block.size for blocks in sides for block in blocks)
