"""When a reader may do less than give every row as written, without changing any answer."""

from collections.abc import Callable, Set

import polars as pl

from keyfold.formats.fields import Field
from keyfold.types.views import Form, View

Found = Callable[[str], list[Field]]
"""A column's field in each file."""

_NUMBERS = (Form.NUMBER, Form.REAL, Form.RANKED)
_EXACT = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.Float64)
_NATIVE = {
    Form.NUMBER: _EXACT,
    Form.REAL: _EXACT,
    Form.TEXT: (pl.String,),
    Form.TIME: (pl.Date, pl.Datetime),
}


def needed_as_numbers(views: Set[View], found: Found) -> frozenset[str]:
    """The columns of text of which nothing else is needed. A reader may parse them as floats."""

    def is_text(field: Field) -> bool:
        return field.untyped and len(field.path) == 1 and field.dtype == pl.String

    others = {view.column for view in views if view.form not in _NUMBERS}
    names = {view.column for view in views} - others
    return frozenset(name for name in names if all(map(is_text, found(name))))


def is_native(view: View, found: Found) -> bool:
    """Whether the files hold it as it is needed, so that a reader may pass rows by."""
    return all(
        field.path == (view.column,)
        and field.dtype in _NATIVE.get(view.form, ())
        and not (field.untyped or getattr(field.dtype, "time_zone", None))
        for field in found(view.column)
    )
