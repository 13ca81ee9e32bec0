"""The markers of missing values that `--null` names."""

from contextlib import suppress

import polars as pl

from keyfold.types.numerals import Notation
from keyfold.types.objects import as_text


def without_markers(column: pl.Series, null: tuple[str, ...], notation: Notation) -> pl.Series:
    """Make missing the values that `--null` names."""
    if not null or column.dtype.is_nested():
        return column
    named = as_text(column).str.strip_chars().is_in([text.strip() for text in null])
    for text in null:
        with suppress(ValueError):  # -999 is also spelled -999.0
            if abs(number := float(text)) < 2**53 and not column.dtype.is_temporal():
                named |= (column.cast(pl.Float64, strict=False) == number) & _has_point(column)
    return column.clone().scatter(named.arg_true(), None)


def _has_point(column: pl.Series) -> pl.Series:
    return as_text(column).str.contains(".", literal=True)
