"""Filtering. It is map-only: each mapper keeps or drops its rows, and nothing is shuffled."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import polars as pl

from keyfold.plan.expressions.expression import Expression
from keyfold.plan.table import Derived, Table
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.runtime.parsing import add_views
from keyfold.runtime.stage import Frames, Placement, Step
from keyfold.types.views import Form, View, keep
from keyfold.udf.functions import SKIPPED, RecordFunction

_DEMANDING = (Form.NUMBER, Form.REAL, Form.MEASURE, Form.RANKED)


class Condition(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def views(self) -> Set[View]: ...

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series: ...


def _mapper(
    frames: Iterator[pl.DataFrame], context: Context, *, condition: Condition, views: Set[View]
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield keep(frame, views).filter(holds(condition, frame, context))


def holds(condition: Condition, frame: pl.DataFrame, context: Context) -> pl.Series:
    results = condition.evaluate(frame, context)
    if results.dtype != pl.Boolean and results.null_count() < len(results):
        raise TypeMismatch(f"The condition {condition.text} doesn't give true or false.")
    return results.cast(pl.Boolean)


class Filter(Derived):
    def __init__(self, source: Table, condition: Condition) -> None:
        super().__init__(source)
        self._condition, self.typing = condition, source.typing

    def flow(self, views: Set[View]) -> Frames:
        # A row that is dropped needn't hold a number, and has no say in how the others rank.
        can_wait = self.typing and not isinstance(self._condition, RecordFunction)
        late = {view for view in views if can_wait and view.form in _DEMANDING}
        early = (views - late) | {view._replace(form=Form.WRITTEN) for view in late}
        mapper = Step(
            partial(_mapper, condition=self._condition, views=early),
            f"keeps the rows where {self._condition.text}",
            placement=Placement.PYTHON
            if isinstance(self._condition, RecordFunction)
            else Placement.ANY_THREAD,
        )
        bounds = self._condition.bounds() if isinstance(self._condition, Expression) else ()
        kept = self.source.picked(mapper, self._condition.views, early, bounds)
        return kept.then(add_views(late, views, self.typing)) if self.typing and late else kept


def where(source: Table, condition: object) -> Table:
    return Filter(source, condition_on(source, condition))


def condition_on(table: Table, given: object) -> Condition:
    if isinstance(given, str | pl.Expr):
        return Expression(given, table.columns)
    return RecordFunction("condition", given, table, column=_truths)


def _truths(results: Iterator[object]) -> pl.Series:
    return pl.Series([None if r is SKIPPED else bool(r) for r in results], dtype=pl.Boolean)


def drop_missing(source: Table, names: Sequence[str]) -> Table:
    columns = [source.columns.find(name) for name in names] or source.columns.names
    views = frozenset(View(column, Form.VALUE) for column in columns)
    return Filter(source, _Present(views, f"no value is missing in {', '.join(columns)}"))


@dataclass(frozen=True)
class _Present:
    views: Set[View]
    text: str

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        present = pl.repeat(True, frame.height, eager=True)
        for view in self.views:
            present &= frame[view.name].is_not_null()
        return present
