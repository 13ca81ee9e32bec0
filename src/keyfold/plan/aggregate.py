"""The contract that every statistic keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import polars as pl

from keyfold.errors import UsageError
from keyfold.types.views import Form

State = Mapping[str, pl.Expr]


class Aggregate(ABC):
    """A statistic that can be worked out in parts. Subclass it to write your own.

    >>> class Span(kf.Aggregate):
    ...     def partial(self, values):
    ...         return {"low": values.min(), "high": values.max()}
    ...
    ...     def merge(self, states):
    ...         return {"low": states["low"].min(), "high": states["high"].max()}
    ...
    ...     def finish(self, state):
    ...         return state["high"] - state["low"]
    >>> list(kf.from_data({"n": [1, 2, 6]}).summarize(span=Span("n")))
    [{'span': 5}]

    Each method builds Polars expressions, which are evaluated once for each key. The answer must
    be the same however the values are cut into parts, and however often states are merged.
    """

    column: str | None = None
    numeric: ClassVar[bool] = True
    """Whether the column must hold numbers. If not, it has the type that fits its values."""
    _folds: ClassVar[str | None] = None
    """Which of the kernel's states has this one's parts: `totals`, `variance` or `values`."""
    _needs_order: ClassVar[bool] = False
    """Whether its answer depends on the order of the rows."""

    def __init__(self, column: str | None = None) -> None:
        if not isinstance(column, str | None):
            raise UsageError("An aggregate takes a column's name. Use with_columns to make one.")
        self.column = column

    def __str__(self) -> str:
        return f"{type(self).__name__.lstrip('_')}({self.column or ''})"

    @property
    def _form(self) -> Form:
        return Form.NUMBER if self.numeric else Form.VALUE

    @abstractmethod
    def partial(self, values: pl.Expr) -> State:
        """The named parts of the state, from some of a key's values. Missing ones are null."""

    @abstractmethod
    def merge(self, states: State) -> State:
        """One state from several. Each part is a column with a row for each state."""

    @abstractmethod
    def finish(self, state: State) -> pl.Expr:
        """The answer, from a key's only state."""
