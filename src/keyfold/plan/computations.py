"""Computations: what gives a value for each row, as a condition, a ranking or a new column does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from keyfold.plan.node import Node
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.runtime.stage import Placement
from keyfold.types.columns import Columns, Shape
from keyfold.types.views import Form, View
from keyfold.wording import excerpt

if TYPE_CHECKING:
    from keyfold.plan.expressions.expression import Expression

_YEAR_FIRST = "%Y-%m-%d"


class Computation(ABC):
    placement = Placement.ANY_THREAD

    @abstractmethod
    def __str__(self) -> str:
        """For messages and `--explain`."""

    @abstractmethod
    def resolved(self, columns: Columns, shape: Shape) -> "Computation":
        """One that is checked against these columns. Only that has views, and can be evaluated."""

    @property
    @abstractmethod
    def views(self) -> Set[View]: ...

    @abstractmethod
    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series: ...

    def bounds(self) -> Sequence[tuple[View, Callable[[str], pl.Expr]]]:
        """Comparisons with constants that hold wherever it is true, for columns of any name."""
        return ()

    def date_format(self, columns: Columns) -> str | None:
        """That of the text which it makes of these columns."""
        return columns.default.date_format


def computes_in_python(node: Node) -> bool:
    """Whether its condition or ranking is a function of the user's."""
    computations = (each for each in vars(node).values() if isinstance(each, Computation))
    return any(each.placement > Placement.ANY_THREAD for each in computations)


@dataclass(frozen=True, eq=False)
class Formula(Computation):
    """SQL text, or a Polars expression."""

    source: str | pl.Expr
    _expression: "Expression | None" = None
    key: View | None = None
    """In a window: what tells apart the groups of rows that it works over."""

    def __str__(self) -> str:
        return self._expression.text if self._expression else excerpt(str(self.source))

    def resolved(self, columns: Columns, shape: Shape) -> Computation:
        from keyfold.plan.expressions.expression import Expression

        return Formula("", Expression(self.source, columns, self.key), self.key)

    @property
    def views(self) -> Set[View]:
        return self._expression.views if self._expression else frozenset()

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        assert self._expression
        try:
            return self._expression.evaluate(frame, context)
        except TypeMismatch:
            if frame.height or not self.key:
                raise
            return pl.Series(dtype=pl.Null)  # with no row at all, times are taken for numbers

    def bounds(self) -> Sequence[tuple[View, Callable[[str], pl.Expr]]]:
        return self._expression.bounds() if self._expression else ()

    def date_format(self, columns: Columns) -> str | None:
        """Where its columns disagree, a value could be of either, so only a plain one will do."""
        if len({own.date_format for own in (columns.default, *columns.parsing.values())}) == 1:
            return columns.default.date_format
        from keyfold.plan.expressions.lineage import sources_of

        formats = {columns.parsing_of(n).date_format for n in sources_of(self.source, columns)}
        return _YEAR_FIRST if len(formats) > 1 else next(iter(formats), None)


@dataclass(frozen=True)
class NoneMissing(Computation):
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"no value is missing in {', '.join(self.names) or 'any column'}"

    def resolved(self, columns: Columns, shape: Shape) -> Computation:
        return replace(self, names=tuple(map(columns.find, self.names)) or columns.names)

    @property
    def views(self) -> Set[View]:
        return {View(name, Form.VALUE) for name in self.names}

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        present = pl.repeat(True, frame.height, eager=True)
        for view in self.views:
            present &= frame[view.name].is_not_null()
        return present
