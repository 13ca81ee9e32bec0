"""The rows that reach an instruction, and their columns."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import polars as pl

from keyfold.compiler import ir, layout
from keyfold.compiler.lists import Lists, few
from keyfold.compiler.paths import is_scalar
from keyfold.compiler.symbols import DTYPES, FLOAT, INT, Column

Held = pl.Series | Lists
Lazy = Callable[[], Held]


class Rows:
    """A column is worked out, or fetched from the outer rows, when it is first used."""

    def __init__(self, height: int, outer: "tuple[Rows, Callable[[], pl.Series]] | None" = None):
        self.height, self._outer = height, outer and (outer[0], cache(outer[1]))
        self._columns: dict[str, Held | Lazy] = {}
        self._lengths: pl.Series | None = None

    def define(self, name: str, column: Held | Lazy) -> None:
        self._columns[name] = column

    def __getitem__(self, name: str) -> pl.Series:
        found = self._held(name)
        return found.column if isinstance(found, Lists) else found

    def operand(self, operand: Any) -> Any:
        """A Series or `Lists` for a column. A constant stands for itself."""
        if not isinstance(operand, Column):
            return operand
        return self.lists(operand.name) if operand.dtype == pl.List else self[operand.name]

    def lists(self, name: str) -> Lists:
        if not isinstance(found := self._held(name), Lists):
            found = self._columns[name] = Lists.of(found)
        return found

    def _held(self, name: str) -> Held:
        column = self._columns.get(name, partial(self._from_outside, name))
        if callable(column):
            column = self._columns[name] = column()
        return column

    def _from_outside(self, name: str) -> Held:
        assert self._outer
        outer, picks = self._outer
        column = outer._held(name)
        is_list = isinstance(column, Lists) or column.dtype == pl.List
        return (outer.lists(name) if is_list else column).gather(picks())

    def evaluate(self, let: ir.Let) -> pl.Series:
        frame = pl.DataFrame({name: self[name] for name in let.inputs} or None)
        column = frame.select(let.expression).to_series()
        return column if len(column) == self.height else column.new_from_index(0, self.height)

    def compute(self, compute: ir.Compute) -> Held:
        found: Held = compute.function(*map(self.operand, compute.operands))
        return found

    def where(self, mask: pl.Series) -> "Rows":
        height = int(mask.sum())
        return self if height == self.height else Rows(height, (self, mask.arg_true))

    def elements(self, lists: Lists) -> "Rows":
        inner = Rows(few(lists.lengths), (self, lambda: lists.owners))
        inner._lengths = lists.lengths
        return inner

    def lengths_in(self, outer: "Rows") -> pl.Series | None:
        """If these are all the elements of a list for each of the outer rows."""
        return self._lengths if self._outer and self._outer[0] is outer else None

    def release(self) -> None:
        """Lazy columns refer to their rows, and the collector runs too rarely to free them."""
        self._columns.clear()


def end_to_end(parts: Sequence[Held]) -> Held:
    if len(parts) == 1:
        return parts[0]
    lists = [part for part in parts if isinstance(part, Lists)]
    return Lists.concatenated(lists) if lists else pl.concat(parts)  # type: ignore[type-var]


def call_python(call: ir.CallPython, rows: Rows) -> tuple[pl.Series, int]:
    """Its results, and the number of calls that they took."""
    given = {each.name: rows[each.name] for each in call.operands if isinstance(each, Column)}
    frame, picks = pl.DataFrame(given), None
    if not any(column.dtype.is_nested() for column in given.values()):
        keys = frame.with_columns(pl.col(FLOAT).reinterpret(dtype=INT)).with_row_index("row")
        firsts = keys.select(pl.col("row").first().over(list(given))).to_series()
        is_first = firsts == keys["row"]
        frame, picks = frame.filter(is_first), (is_first.cum_sum() - 1).gather(firsts)
    arguments = [
        layout.to_python(frame[each.name]) if isinstance(each, Column) else [each] * frame.height
        for each in call.operands
    ]
    dtype, results = call.result.dtype, list(map(partial(_or_none, call.function), *arguments))
    if (column := layout.from_python(results, dtype)) is None:
        fitting = (
            own if DTYPES.get(type(own)) == dtype and is_scalar(own) else None for own in results
        )
        column = pl.Series(list(fitting), dtype=dtype)
    return column if picks is None else column.gather(picks), frame.height


def _or_none(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:  # the user's function raises it again
        return None
