"""The items of a column's lists: Arrow's, Python's, or JSON's as the text of a CSV cell."""

from collections.abc import Sequence, Set
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from keyfold.errors import BadRecord, NoSuchColumn
from keyfold.formats.json_decoding import record_of
from keyfold.options import BadRecordPolicy
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess
from keyfold.runtime.parsing import raised_guess
from keyfold.types.dotted import ANY_KEY, found_at
from keyfold.types.json_types import values_at
from keyfold.types.kinds import MISSING_WORDS
from keyfold.types.nested import items_of, owners_of
from keyfold.types.objects import (
    OBJECTS,
    are_small_numbers,
    column_of,
    pickled,
    python_values,
    without_numpy,
)
from keyfold.types.views import View
from keyfold.wording import printable, shown

_LADDER = (
    *(pl.Null(), pl.Boolean(), pl.Int64(), pl.Int128(), pl.Float64(), pl.String(), pl.Binary()),
    *(pl.Date(), pl.Datetime("us"), pl.Time(), pl.Duration("us"), OBJECTS),
)
"""Python's items have the first of these types that fits them all, which each task guesses."""


class Items(NamedTuple):
    values: pl.Series | Sequence[Any]
    owners: pl.Series
    """The row that each came from."""


class ListReader:
    """Reads the lists of one column for one task."""

    def __init__(self, name: str, policy: BadRecordPolicy | None, context: Context) -> None:
        self._name, self._policy, self._context = name, policy, context
        self._position = next(context.guessing_steps)

    def items(self, frame: pl.DataFrame, view: View) -> Items:
        column = frame[view.name]
        column = column.arr.to_list() if column.dtype == pl.Array else column
        if column.dtype == pl.List:
            return Items(items_of(column), owners_of(column.list.len()))
        lists = list(map(_as_list, python_values(column)))
        for row in (row for row, found in enumerate(lists) if found is None):
            problem = f"{shown(python_values(column[row : row + 1])[0])} in {self._name!r}"
            advice = (
                f"To cut text into a list, use with_columns and kf.col({self._name!r}).str.split."
            )
            place = self._context.place(frame, row)
            self._context.reject(
                BadRecord(f"{problem} is not a list.", place, advice), self._policy
            )
        lengths = pl.Series([len(own or ()) for own in lists], dtype=pl.UInt32)
        return Items(list(chain.from_iterable(filter(None, lists))), owners_of(lengths))

    def column(self, items: Items, name: str) -> pl.Series:
        """The items themselves, or for a dotted name one of their fields."""
        values, field = items.values, name.removeprefix(f"{self._name}.")
        if not isinstance(values, pl.Series):
            return self._typed(values if name == self._name else values_at(values, field), name)
        if name == self._name:
            return values
        if (found := next(found_at(field, values, _field), None)) is not None:
            return found
        if values.dtype == pl.Null or field == ANY_KEY:
            return pl.Series(dtype=pl.Null).clear(len(values))
        fields = ", ".join(values.struct.fields) if values.dtype == pl.Struct else "none"
        raise NoSuchColumn(
            f"The items of {self._name!r} have no field {field!r}. They have: {printable(fields)}"
        )

    def _typed(self, values: Sequence[Any], name: str) -> pl.Series:
        column, slot = column_of(values := without_numpy(values)), (self._position, name)

        def fits(dtype: pl.DataType) -> bool:
            if column.dtype in (dtype, pl.Null) or (
                column.dtype == pl.Int64 and dtype == pl.Int128
            ):
                return True
            return are_small_numbers(values) if dtype == pl.Float64 else dtype == OBJECTS

        known = self._context.outcome.guesses.get(slot) or self._context.guesses.get(slot)
        rung = next(n for n in range(known.rung if known else 0, len(_LADDER)) if fits(_LADDER[n]))
        dtype = _LADDER[raised_guess(self._context, slot, Guess(rung, _LADDER[rung] == OBJECTS))]
        if dtype == column.dtype:
            return column
        return pickled(values) if dtype == OBJECTS else pl.Series(values, dtype=dtype)


def _field(structs: pl.Series, name: str) -> pl.Series | None:
    return structs.struct.unnest().to_dict().get(name) if structs.dtype == pl.Struct else None


def _as_list(value: Any) -> Sequence[Any] | None:
    """None if it is no list, and not missing either."""
    match value:
        case list() | tuple():
            return value
        case None:
            return ()
        case str() if value.strip().lower() in MISSING_WORDS:
            return ()
        case str():
            with suppress(ValueError):
                (found,) = record_of(f'{{"":{value}}}'.encode()).values()
                return found if isinstance(found, list) else None
        case Set():  # its own order differs from process to process
            try:
                return sorted(value)
            except TypeError:
                return sorted(value, key=repr)
    is_an_array = type(value).__module__ == "numpy" and value.shape
    return value.tolist() if is_an_array else None
