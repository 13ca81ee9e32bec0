"""One type for each view of a union. The rules are those for files, in `column_types`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.patterns.column_types import Look, described, findings_in, is_same_as_its_text, losses
from keyfold.plan.arranging import Union
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Stored
from keyfold.types.kinds import MISSING_WORDS
from keyfold.types.ladders import INFERRED
from keyfold.types.objects import OBJECTS
from keyfold.types.views import Form, View, written
from keyfold.types.widening import converted, widened
from keyfold.warning import warn

_AS_THEY_ARE = (Form.WRITTEN, Form.YEAR_FIRST, Form.STORED, Form.VALUE)


class _InInput(NamedTuple):
    """A view as one input has it."""

    number: int
    stored: Stored
    view: View

    @property
    def dtype(self) -> pl.DataType:
        return self.stored.schema.get(self.view.name, pl.Null())

    @property
    def is_parsed(self) -> bool:
        """Whether its type was found from text, which it can go back to."""
        text = self.stored.schema.get(written(self.view.column))
        return self.view.form in INFERRED and text == pl.String

    def findings(self, look: Look, driver: Driver) -> set[str]:
        return findings_in(self.stored.frames(), self.view.name, look, driver)


def common_types(union: Union, inputs: Sequence[Stored], driver: Driver) -> dict[View, pl.DataType]:
    return {
        view: _common_type(union, [_InInput(*own, view) for own in enumerate(inputs, 1)], driver)
        for view in sorted(union.views)
    }


def _common_type(union: Union, inputs: list[_InInput], driver: Driver) -> pl.DataType:
    view = inputs[0].view
    if not (inputs := [own for own in inputs if own.dtype != pl.Null]):
        return pl.Int64() if view.form == Form.ORIGIN else pl.String()
    if view.form in INFERRED and len({own.dtype for own in inputs}) > 1:
        inputs = [own for own in inputs if not _is_only_missing(own, driver)] or inputs
    dtypes = list(dict.fromkeys(own.dtype for own in inputs))
    if len(dtypes) == 1:
        return dtypes[0]
    if OBJECTS in dtypes or (view.form == Form.WRITTEN and union.shape != "row"):
        return OBJECTS  # Python gets lines and pairs as they were
    if view.form not in INFERRED and (pl.String in dtypes or all(map(is_same_as_its_text, dtypes))):
        return pl.String()
    wide = widened(dtypes)
    for dtype in dict.fromkeys([wide, *dtypes]) if wide else ():
        others = (own for own in inputs if own.dtype != dtype)
        look = partial(losses, dtype=dtype)
        if dtype == pl.String or not any(own.findings(look, driver) for own in others):
            return dtype
    if any(own.is_parsed for own in inputs) and not any(dtype.is_nested() for dtype in dtypes):
        return pl.String()
    return _without_a_type(inputs)


def _is_only_missing(own: _InInput, driver: Driver) -> bool:
    """A column without values has the narrowest type, or is text if it says `NA`."""
    if own.dtype == pl.Int64:
        return not own.findings(_contents, driver)
    return own.dtype == pl.String and own.is_parsed and own.findings(_contents, driver) == {"NA"}


def _contents(column: pl.Series) -> Iterator[str]:
    if (values := column.drop_nulls()).dtype == pl.String and len(values):
        is_missing = values.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS)
        yield "NA" if is_missing.all() else "values"
    elif len(values):
        yield "values"


def _without_a_type(inputs: Sequence[_InInput]) -> pl.DataType:
    view, firsts = inputs[0].view, {own.dtype: own.number for own in reversed(inputs)}
    places = (f"{described(dtype)} in input {n}" for dtype, n in reversed(firsts.items()))
    problem = (
        f"In a union, {view.column!r} holds {' and '.join(places)}, "
        "and no one type keeps all their values."
    )
    if view.form not in _AS_THEY_ARE:
        raise KeyfoldError(f"{problem}\nGive it one type in each input, with with_columns.")
    warn(f"{problem} Each is passed on as it is.")
    return OBJECTS


def in_type(frame: pl.DataFrame, view: View, dtype: pl.DataType) -> pl.Series:
    """A view of one input's frame, in the type that `common_types` chose."""
    column = frame.get_column(view.name, default=pl.Series().clear(frame.height))
    if column.dtype == dtype:
        return column
    text = frame.get_column(written(view.column), default=column)
    if dtype == pl.String and view.form in INFERRED and text.dtype == pl.String:
        return text
    is_only_missing = column.dtype == pl.String and dtype != OBJECTS
    if is_only_missing or not column.count():
        return pl.Series(dtype=dtype).clear(frame.height)
    return converted(column, dtype)
