"""A result as the frame that `collect` gives."""

from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.writers import portable
from keyfold.types.far_dates import has_infinite_dates, is_dated
from keyfold.types.nested import with_leaves
from keyfold.types.objects import OBJECTS, as_text, python_values
from keyfold.warning import warn
from keyfold.wording import shown


def as_collected(frame: pl.DataFrame) -> pl.DataFrame:
    columns = list(map(_collected, frame))
    has_objects = any(column.dtype == pl.Object for column in columns)
    return (FrameWithObjects if has_objects else pl.DataFrame)(columns)


def _collected(column: pl.Series) -> pl.Series:
    """As the caller gets it. Polars panics when it prints an infinite date."""
    if column.dtype == OBJECTS:
        return pl.Series(column.name, python_values(column), pl.Object)
    if has_infinite_dates(column):
        warn(f"{column.name!r} has infinite dates, which Polars can't show, so its dates are text.")
        column = with_leaves(column, lambda leaf: as_text(leaf) if is_dated(leaf.dtype) else leaf)
    return portable(column)


class FrameWithObjects(pl.DataFrame):
    """Polars hands Arrow the addresses of Python objects, as if they were the data."""

    def to_arrow(self, *arguments: Any, **options: Any) -> Any:
        self._require_no_objects()
        return super().to_arrow(*arguments, **options)

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        self._require_no_objects()
        return super().__arrow_c_stream__(requested_schema)

    def _require_no_objects(self) -> None:
        for column in self:
            if column.dtype == pl.Object:
                example = next((value for value in column if value is not None), None)
                raise KeyfoldError(
                    f"Arrow can't hold the Python objects in {column.name!r}, such as "
                    f"{shown(example)}.\nTo make columns of the parts of tuples or dicts, name "
                    "them: map_reduce(..., key_columns=[...], value_columns=[...])."
                )
