"""Tracing: every record of each thread of events in which something of interest happened."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import polars as pl

from keyfold.patterns.filter import Condition, condition_on, holds
from keyfold.patterns.ordering import tie_breaks
from keyfold.plan.table import Derived, Table
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.types.views import Form, View, keep
from keyfold.udf.functions import RecordFunction

_MEETS = "@meets"


@dataclass(frozen=True)
class _Steps:
    id: tuple[str, ...]
    order: tuple[str, ...]
    having: Condition
    views: Set[View]

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            meets = holds(self.having, frame, context).alias(_MEETS)
            skipped = [_MEETS] * isinstance(self.having, RecordFunction)
            yield keep(frame, self.views).hstack([meets]).drop_nulls([*self.id, *skipped])

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for key_range in ranges:
            met = pl.concat(f.filter(_MEETS).select(self.id).unique() for f in key_range.frames())
            if met.is_empty():
                yield next(key_range.frames()).clear().drop(_MEETS)
                continue
            for frame in key_range.sorted_frames(self.id + self.order):
                yield frame.join(met, on=self.id, how="semi", maintain_order="left").drop(_MEETS)


class Trace(Derived):
    def __init__(
        self, source: Table, id: Sequence[str], having: object, order_by: Sequence[str]
    ) -> None:
        super().__init__(source)
        find = source.columns.find
        self._id = list(dict.fromkeys(View(find(name), Form.KEY) for name in id))
        self._order = list(dict.fromkeys(View(find(name), Form.RANKED) for name in order_by))
        self._having, self.ordered = condition_on(source, having), True

    def flow(self, views: Set[View]) -> Frames:
        within = self._order + tie_breaks(self.source)
        id, order = (tuple(view.name for view in part) for part in (self._id, within))
        steps = _Steps(id, order, self._having, views | {*self._id, *within})
        mapper = Step(
            steps.mapper,
            placement=Placement.PYTHON
            if isinstance(self._having, RecordFunction)
            else Placement.ANY_THREAD,
        )
        ordering = ", ".join(view.column for view in self._order) or "input"
        stage = Stage(
            "trace",
            mappers=(self.source.flow(steps.views | self._having.views).then(mapper),),
            combiner=None,
            key=id,
            reducer=Step(steps.reducer),
            description=Description(
                mapper=f"marks the rows where {self._having.text}",
                emits=f"key: {', '.join(v.column for v in self._id)}; value: the row and its mark",
                reducer="keeps a key's rows if any of them is marked",
                output=f"those rows, by key and then in order of {ordering}",
            ),
        )
        return Flow(stage)
