"""Adding columns. It is map-only, and fuses with whatever is around it."""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.core.convert import Typing, convert
from keyfold.core.stage import Flow, Step
from keyfold.core.table import Columns, Table, View, matching, written
from keyfold.core.task import Context
from keyfold.expressions.expression import Expression


def _mapper(
    frames: Iterator[pl.DataFrame], context: Context, *, name: str, expression: Expression
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.with_columns(expression.evaluate(frame, context).alias(written(name)))


class WithColumn(Table):
    """A table with one more column, or with one replaced."""

    def __init__(self, source: Table, name: str, value: str | pl.Expr) -> None:
        old = source.columns
        self._source, self._expression = source, Expression(value, old)
        self._name = next(iter(matching(name, old.names)), name)
        self.columns = Columns(
            tuple(dict.fromkeys([*old.names, self._name])),
            tuple(n for n in old.nested if not f"{n}.".startswith(f"{self._name}.")),
            old.text - {self._name},
        )
        self.shape = source.shape if self.columns.names == old.names else "row"

    def flow(self, views: Set[View]) -> Flow:
        passed_on = {view for view in views if view.column != self._name}
        if passed_on == views:
            return self._source.flow(views)
        mapper = partial(_mapper, name=self._name, expression=self._expression)
        return self._source.flow(passed_on | self._expression.views).then(
            Step(mapper, f"works out {self._name} as {self._expression.text}"),
            convert(views, [self._name], Typing()),
        )
