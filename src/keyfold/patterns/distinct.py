"""Distinct rows: one stage finds the first of each, and a second puts them back in input order."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import polars as pl

from keyfold.plan.table import Derived
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.views import Form, View, keep

_HASH, _POSITION = "@hash", "@position"
_ROWS_IN_A_TASK = 2**40


@dataclass(frozen=True)
class _Steps:
    identity: Sequence[View]
    views: Set[View]

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        start = context.number * _ROWS_IN_A_TASK
        for frame in frames:
            positions = pl.int_range(start, start + frame.height, dtype=pl.UInt64, eager=True)
            hashes = self._values(frame).hash_rows()
            yield frame.hstack([hashes.alias(_HASH), positions.alias(_POSITION)])
            start += frame.height

    def combiner(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        return map(self._firsts, frames)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            firsts = self._firsts(pl.concat(map(self._firsts, key_range.frames())))
            yield keep(firsts, self.views).hstack([firsts[_POSITION]])

    def restorer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            yield from (frame.sort(_POSITION).drop(_POSITION) for frame in key_range.frames())

    def _values(self, frame: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([frame[view.name] for view in self.identity])

    def _firsts(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.unique([v.name for v in self.identity], keep="first", maintain_order=True)


class Distinct(Derived):
    def flow(self, views: Set[View]) -> Frames:
        if not self.columns.names:
            return self.source.flow(views)
        steps = _Steps(self.columns.views(Form.IDENTITY), views)
        firsts = Stage(
            "distinct",
            mappers=(self.source.flow(views | set(steps.identity)).then(Step(steps.mapper)),),
            combiner=Step(steps.combiner, "keeps the first of each key"),
            key=(_HASH,),
            reducer=Step(steps.reducer),
            description=Description(
                mapper="notes each row's position",
                emits=f"key: {', '.join(self.columns.names)}; value: the position",
                reducer="keeps the first of each key",
                output="each different row once, with its position",
            ),
            stands_for=tuple(view.name for view in steps.identity),
        )
        in_order = Stage(
            "input order",
            mappers=(Flow(firsts),),
            combiner=None,
            key=(_POSITION,),
            reducer=Step(steps.restorer),
            description=Description(
                mapper="",
                emits="key: the position; value: the row",
                reducer="drops the position",
                output="the rows in the order in which they were first seen",
            ),
        )
        return Flow(in_order)
