"""Expressions on columns that may hold one very long value."""

from collections.abc import Sequence

import polars as pl


def computed(columns: Sequence[pl.Series], expression: pl.Expr) -> pl.Series:
    """The expression must take each row by itself, and allow for missing values.

    Polars copies the values of a frame of one row about six times, so such a frame gets a second.

    >>> computed([pl.Series("a", [" x "])], pl.col("a").str.strip_chars()).to_list()
    ['x']
    """
    height = len(columns[0])
    if height == 1:
        columns = [column.clone().append(column.clear(1)) for column in columns]
    return pl.DataFrame(columns).select(expression).to_series().slice(0, height)
