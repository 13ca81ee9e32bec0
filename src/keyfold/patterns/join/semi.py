"""The semi-join strategy: the small side's keys cut the large side down before the real join."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.patterns.join import keyset
from keyfold.patterns.join.keys import common_types, comparable
from keyfold.patterns.join.rows import JoinType, Side, no_matches
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Description, Flow, Frames, Step, Stored

_FINISHED = "@finished"


def _collector(
    frames: Iterator[pl.DataFrame], context: Context, *, rows: int
) -> Iterator[pl.DataFrame]:
    batches = (comparable(frame, common_types([frame.schema])).hash_rows() for frame in frames)
    yield keyset.collect(batches, rows, context.settings.memory_budget).to_frame("keys")


@dataclass(frozen=True)
class KeyFilter:
    kind: JoinType
    side: Side
    """Of the large input."""
    small: pl.DataFrame
    """Only its columns."""
    keys: Broadcast

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            possible = self._may_match(frame)
            yield frame.filter(possible)
            if self.kind.keeps_unmatched(self.side):
                rest = frame.filter(~possible)
                rows = self.kind.remainder(rest, self.side, no_matches(rest), self.small)
                yield rows.with_columns(pl.lit(True).alias(_FINISHED))

    def _may_match(self, frame: pl.DataFrame) -> pl.Series:
        own, common = (
            common_types([self.small.schema]),
            common_types([frame.schema, self.small.schema]),
        )
        if common.count(pl.String()) > own.count(pl.String()):
            return ~no_matches(frame)  # the keys were collected as numbers, but compare as text
        return keyset.may_hold(self.keys.frame["keys"], comparable(frame, own).hash_rows())


def join(
    driver: Driver,
    kind: JoinType,
    large: Frames,
    side: Side,
    small: Stored,
    join_rest: Callable[[Stored], Frames],
) -> Frames:
    driver.stats.joins.append("semi")
    (keys,) = driver.uncounted().stream(
        Stored([small.blocks]).frames().then(Step(partial(_collector, rows=small.rows)))
    )
    key_filter = KeyFilter(
        kind, side, pl.DataFrame(schema=small.schema), driver.broadcast(keys.frame())
    )

    def finish(cut: Stored) -> Frames:
        finished, rest = cut.split_by_column(_FINISHED)
        return finished.followed_by(join_rest(rest)).then(Step(_unmarked))

    return Flow(Barrier((large.then(Step(key_filter.mapper)),), finish))


def _unmarked(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    return (frame.drop(_FINISHED, strict=False) for frame in frames)


DESCRIPTION = Description(
    mapper="tests each row of the large side against the small side's keys, or their Bloom filter",
    emits="the rows that can match; others that the join keeps go straight to the output",
    reducer="none if one side now fits in memory; otherwise that of a repartition join",
    output="the joined rows",
)
