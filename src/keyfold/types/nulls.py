"""The markers of missing values that `--null` names."""

import re

import polars as pl

from keyfold.types.numerals import Notation
from keyfold.types.objects import as_text

_CODE = r"^[+-]?0[0-9]|^[0-9]+[eE][0-9]"
"""`007` and `0e51` may be ids, so they are the same only as written."""


def without_markers(column: pl.Series, null: tuple[str, ...], notation: Notation) -> pl.Series:
    """Make missing the values that `--null` names. -200 is also spelled -200.0, or -200,0."""
    if not null or column.dtype.is_nested():
        return column
    text = as_text(column).str.strip_chars()
    named = text.is_in([marker.strip() for marker in null]).arg_true()
    is_text = column.dtype == pl.String
    if (is_text or column.dtype.is_numeric()) and (numbers := _numbers(null, notation)):
        numerals = notation.plain(text) if is_text else text
        equal = numerals.cast(pl.Float64, strict=False).is_in(numbers).arg_true()
        named.append(equal.filter(~text.gather(equal).str.contains(_CODE)))
    return column.clone().scatter(named.unique().sort(), None)


def _numbers(null: tuple[str, ...], notation: Notation) -> list[float]:
    """Those of the markers that a float holds exactly, in the file's notation or the plain one."""
    text = pl.Series([m.strip() for m in null if not re.search(_CODE, m.strip())], dtype=pl.String)
    numbers = notation.plain(text).fill_null(text).cast(pl.Float64, strict=False)
    return numbers.filter(numbers.abs() < 2**53).to_list()
