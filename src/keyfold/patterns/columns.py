"""Adding and selecting columns. Both are map-only, and fuse with whatever is around them."""

from collections.abc import Iterator, Sequence, Set
from functools import partial

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.expression import Expression
from keyfold.plan.table import Bounds, Derived, Table
from keyfold.runtime.context import Context
from keyfold.runtime.parsing import convert
from keyfold.runtime.stage import Frames, Step
from keyfold.types.columns import Columns, Typing, matching
from keyfold.types.views import View, written


def _mapper(
    frames: Iterator[pl.DataFrame], context: Context, *, name: str, expression: Expression
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.with_columns(expression.evaluate(frame, context).alias(written(name)))


class WithColumn(Derived):
    """A table with one more column, or with one replaced."""

    def __init__(self, source: Table, name: str, value: str | pl.Expr) -> None:
        super().__init__(source)
        old = source.columns
        self._expression = Expression(value, old)
        self._name = next(iter(matching(name, old.names)), name)
        self.columns = Columns(
            tuple(dict.fromkeys([*old.names, self._name])),
            tuple(n for n in old.nested if not f"{n}.".startswith(f"{self._name}.")),
            old.text - {self._name},
        )
        self.shape = source.shape if self.columns.names == old.names else "row"
        if source.typing and self._name not in source.typing.declared:
            self.typing = source.typing

    def flow(self, views: Set[View]) -> Frames:
        passed_on = {view for view in views if view.column != self._name}
        if passed_on == views:
            return self.source.flow(views)
        mapper = partial(_mapper, name=self._name, expression=self._expression)
        return (
            self.source.flow(passed_on | self._expression.views)
            .then(Step(mapper, f"works out {self._name} as {self._expression.text}"))
            .then(convert(views, [self._name], Typing()))
        )


class Select(Derived):
    """A table with only some columns. The others are never parsed."""

    def __init__(self, source: Table, names: Sequence[str]) -> None:
        super().__init__(source)
        chosen = tuple(map(source.columns.find, names))
        if twice := next((name for name in chosen if chosen.count(name) > 1), None):
            raise UsageError(f"The column {twice!r} is selected twice.")
        within = tuple(f"{name}." for name in chosen)
        nested = tuple(n for n in source.columns.nested if n.startswith(within) and n not in chosen)
        self.columns, self.typing = Columns(chosen, nested, source.columns.text), source.typing
        self.shape = source.shape if chosen == source.columns.names else "row"

    def flow(self, views: Set[View]) -> Frames:
        return self.source.flow(views)

    def picked(
        self,
        step: Step[pl.DataFrame, pl.DataFrame],
        needs: Set[View],
        views: Set[View],
        bounds: Bounds = (),
    ) -> Frames:
        return self.source.picked(step, needs, views, bounds)
