"""The replicated join: every mapper holds the whole small side, and nothing is shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.options import MB
from keyfold.patterns.join.keys import Types, common_types, comparable
from keyfold.patterns.join.lookup import Lookup
from keyfold.patterns.join.rows import JoinType, Side, no_matches
from keyfold.runtime.blocks import concat
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Description, Flow, Frames, Step, Stored, stored_first

_MATCHED = "@matched"


@dataclass(frozen=True)
class ReplicatedJoin:
    kind: JoinType
    side: Side
    """Of the large input."""
    small: Broadcast

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        small, matched, frame = self.small.frame, no_matches(self.small.frame), None
        for frame in frames:
            types = common_types([frame.schema, small.schema])
            lookup = self.small.derived(types, partial(self._lookup, types))
            size = context.settings.memory_budget
            yield from self.kind.probe(frame, self.side, small, lookup, matched, size)
        if frame is not None and self.kind.waits_for_matches(self.side.other):
            # The large side's columns go along, for the one task that adds the remainder.
            yield frame.clear().hstack([pl.Series(_MATCHED, [], pl.Boolean)])
            yield matched.to_frame(_MATCHED)

    def unmatched_rows(
        self, marks: Iterator[pl.DataFrame], context: Context
    ) -> Iterator[pl.DataFrame]:
        matched = no_matches(self.small.frame)
        for columns, marked in zip(marks, marks, strict=True):
            large, matched = columns.drop(_MATCHED), matched | marked[_MATCHED]
        yield self.kind.remainder(self.small.frame, self.side.other, matched, large)

    def _lookup(self, types: Types, small: pl.DataFrame) -> Lookup:
        return self.kind.lookup(comparable(small, types), self.side.other)

    def with_remainder(self, mapped: Stored) -> Frames:
        """No mapper knows which small rows the others matched, so one last task gives the rest."""
        marks, joined = mapped.split_by_column(_MATCHED)
        return joined.followed_by(Stored([marks.blocks]).frames().then(Step(self.unmatched_rows)))


def join(driver: Driver, kind: JoinType, large: Frames, side: Side, small: Stored) -> Frames:
    driver.stats.joins.append("replicated")
    steps = ReplicatedJoin(kind, side, driver.broadcast(concat(small.blocks).rechunk()))
    # A task that calls Python runs in a process of its own, which would need a copy of the table.
    stays_here = driver.has_worker_processes and small.size > max(driver.shares.task // 2, MB)
    if stays_here and any(step.calls_python for step in large.steps):
        large = stored_first(large)
    mapped = large.then(Step(steps.mapper))
    if kind.waits_for_matches(side.other):
        return Flow(Barrier((mapped,), steps.with_remainder))
    return stored_first(mapped) if stays_here else mapped


DESCRIPTION = Description(
    mapper="looks each row of the large side up in its copy of the small side",
    emits="the joined rows, with no key",
    output="what the mappers emit, then any rows of the small side that are kept without a partner",
)
