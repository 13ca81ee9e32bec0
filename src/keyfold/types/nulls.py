"""The markers of missing values that `--null` names."""

import re

import polars as pl

from keyfold.types.kinds import WHOLE_IN_A_FLOAT, Cells
from keyfold.types.numerals import NOTATIONS, Notation
from keyfold.types.objects import as_text

_CODE = r"^[+-]?0[0-9]|^[0-9]+[eE][0-9]"
"""`007` and `0e51` may be ids, so they are the same only as written."""


def without_markers(column: pl.Series, null: tuple[str, ...], notation: Notation) -> pl.Series:
    """Make missing the values that `--null` names: text as written, and typed numbers by value."""
    if not null or column.dtype.is_nested():
        return column
    text = as_text(column).str.strip_chars()
    named = text.is_in([marker.strip() for marker in null])
    if column.dtype.is_numeric():
        named |= text.cast(pl.Float64, strict=False).is_in(_numbers(null, notation))
    return column.clone().scatter(named.arg_true(), None)


def has_numbers(null: tuple[str, ...]) -> bool:
    return any(_numbers(null, notation) for notation in Notation if null)


def without_numbers(cells: Cells, null: tuple[str, ...]) -> Cells:
    """For text that is read as numbers, where -200 is also spelled -200.0, or -200,0."""
    if not null or cells.text.dtype != pl.String:
        return cells
    notation = cells.notation
    used = (
        [notation] if isinstance(notation, Notation) else [NOTATIONS[n] for n in notation.unique()]
    )
    text = cells.text.str.strip_chars()
    numbers = [number for own in used for number in _numbers(null, own)]
    equal = Cells(text, notation).cast(pl.Float64()).is_in(numbers).arg_true()
    equal = equal.filter(~text.gather(equal).str.contains(_CODE))
    return Cells(cells.text.clone().scatter(equal, None), notation) if len(equal) else cells


def _numbers(null: tuple[str, ...], notation: Notation) -> list[float]:
    """Those of the markers that a float holds exactly, in the file's notation or the plain one."""
    text = pl.Series([m.strip() for m in null if not re.search(_CODE, m.strip())], dtype=pl.String)
    numbers = notation.plain(text).fill_null(text).cast(pl.Float64, strict=False)
    return numbers.filter(numbers.abs() < WHOLE_IN_A_FLOAT).to_list()
