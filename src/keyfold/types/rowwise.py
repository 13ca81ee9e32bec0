"""Frames that may hold very long values.

When Polars makes a frame of one row, it keeps each value as a scalar, and copies the scalars up to
four times in every operation on that frame. Other frames share their texts with one another.
"""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from keyfold.options import MB

B = TypeVar("B")


def has_long_rows(rows: pl.DataFrame | pl.Series) -> bool:
    return 0 < len(rows) * MB < rows.estimated_size()


def without_scalars(batch: B) -> B:
    """Make a frame of one long row an ordinary one, by appending no rows to it.

    That is done in place, so that the copies are freed whoever else refers to the frame.
    """
    if isinstance(batch, pl.DataFrame) and batch.height == 1 and has_long_rows(batch):
        batch.vstack(pl.DataFrame([batch[name].clear() for name in batch.columns]), in_place=True)
    return batch


def computed(columns: Sequence[pl.Series], expression: pl.Expr) -> pl.Series:
    """The expression must take each row by itself, and allow for missing values.

    A lone row is given a second, so that Polars makes no scalar of it.

    >>> computed([pl.Series("a", [" x "])], pl.col("a").str.strip_chars()).to_list()
    ['x']
    """
    height = len(columns[0])
    if height == 1:
        columns = [column.clone().append(column.clear(1)) for column in columns]
    return pl.DataFrame(columns).select(expression).to_series().slice(0, height)
