"""The map side of the shuffle: which partition a row goes to, and the step that puts it there.

A range is a run of neighbouring keys. A partition is a numbered part of each map task's output.
They are one to one, except that a hot key's range may be spread over several partitions.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, chain
from typing import NamedTuple

import polars as pl

from keyfold.runtime.blocks import compacted, drained, footprint
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guesses, agree
from keyfold.runtime.key_samples import sortable
from keyfold.runtime.map_output import IndexedBlock
from keyfold.runtime.partitioner import RangePartitioner
from keyfold.runtime.stage import Step, Storable, frame_to_store
from keyfold.storage.long_records import holds_long_record_lock
from keyfold.types.rowwise import without_scalars


class HotKeyShares(NamedTuple):
    """One input's rows of a hot key go to several partitions, by where in the input they are."""

    partitions: int = 1
    size: int = 1
    """Of them all, by the sample."""
    start: float = 0
    end: float = 1
    """Between these fractions of the input, the sample has the key."""

    def at(self, position: float) -> int:
        share = int((position - self.start) / (self.end - self.start) * self.partitions)
        return min(max(share, 0), self.partitions - 1)


@dataclass(frozen=True, eq=False)
class Partitioning:
    """A partition for each range of keys, and several for a hot key that is spread."""

    key: tuple[str, ...]
    ranges: RangePartitioner
    shares: Mapping[int, Sequence[HotKeyShares]] = field(default_factory=dict)
    """By range and input."""
    spills: bool = False
    """Its blocks go straight to disk."""

    @cached_property
    def _starts(self) -> list[int]:
        shares = (self.shares.get(number, [HotKeyShares()]) for number in range(self.ranges.count))
        return [0, *accumulate(sum(own.partitions for own in all) for all in shares)]

    @property
    def count(self) -> int:
        return self._starts[-1]

    def partitions_of(self, number: int, side: int) -> range:
        """Where one input's rows of a range are."""
        if not (shares := self.shares.get(number)):
            return range(self._starts[number], self._starts[number + 1])
        first = self._starts[number] + sum(earlier.partitions for earlier in shares[:side])
        return range(first, first + shares[side].partitions)

    def step(
        self, side: int, starts: Sequence[int], sampled_with: Guesses | None = None
    ) -> Step[Storable, Storable]:
        """`starts` has how much of the input comes before each task, and then the whole.

        A step that ends a map task gets the guesses that the sample was taken with. With other
        types, keys may be other too, so it then passes the rows on as they are.
        """
        run = partial(self._partition, side=side, starts=starts, sampled_with=sampled_with)
        return Step(run, partitioning=self)

    def _partition(
        self,
        batches: Iterator[Storable],
        context: Context,
        *,
        side: int,
        starts: Sequence[int],
        sampled_with: Guesses | None,
    ) -> Iterator[Storable]:
        frames, position = map(frame_to_store, batches), starts[context.number] / starts[-1]
        for frame in frames:
            if not frame.height:
                yield frame  # which shows the columns
                continue
            may_differ = sampled_with is not None and (
                sortable(frame.clear(), self.key).dtype != self.ranges.last.dtype
                or not agree(context.outcome.guesses, sampled_with)
            )
            rest = chain(drained([frame]), frames)
            del frame
            if may_differ:
                yield from rest
            else:
                buffers = _buffered(rest, context.settings.memory_budget, sampled_with is not None)
                yield from map(partial(self._indexed, side, position, context), buffers)
            return

    def _indexed(
        self, side: int, position: float, context: Context, frames: list[pl.DataFrame]
    ) -> IndexedBlock:
        """It empties `frames`, so that only one copy of the rows is held for long."""
        frame = without_scalars(pl.concat(drained(frames), how="diagonal"))
        frame, counts = self.ranges.arranged(frame, self.key)
        if self.shares:
            of_ranges, counts = counts, [0] * self.count
            for number, count in enumerate(of_ranges):
                share = self.shares[number][side].at(position) if number in self.shares else 0
                counts[self.partitions_of(number, side)[share]] = count
        block = IndexedBlock.in_memory(frame, counts)
        stays = not self.spills and context.store.hold(block, is_scattered=True)
        return block if stays else block.spilled(context.store)


def _buffered(
    frames: Iterable[pl.DataFrame], size: int, may_be_slices: bool
) -> Iterator[list[pl.DataFrame]]:
    """The more rows are partitioned at once, the fewer and larger the pieces that reducers read."""
    held, left = list[pl.DataFrame](), size
    for frame in frames:
        if not frame.height:
            continue
        if (own := footprint(frame)) > left and held:
            yield held
            held, left = [], size
        elif held and may_be_slices:
            held[-1] = compacted(held[-1], footprint(held[-1]))
        held.append(frame)
        del frame
        left -= own
        if own > left or holds_long_record_lock():  # the next is likely as large
            yield held
            held, left = [], size
    if held:
        yield held
