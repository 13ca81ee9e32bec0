"""A time with an offset reaches a Python function as text, and `sorted` then gets it wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from keyfold.runtime.context import Context
from keyfold.types.columns import Columns
from keyfold.types.kinds import Cells
from keyfold.types.ladders import ladder
from keyfold.types.views import Form, View
from keyfold.warning import warn
from keyfold.wording import excerpt

_ZONED = re.compile(r"\d:?\d\d[.,\d]* ?(?:[AP]M ?)?(?:Z|UTC|GMT|[+-]\d\d:?\d?\d?)$", re.IGNORECASE)
_OFFSET = r"[+-](?:(?:[1-9][0-9]|0[1-9])(?::?[0-9][0-9])?|00:?[1-5][0-9])$"
_FIRST_FEW = 50
"""So many values are looked at, since some may be words for missing, such as NA."""


@dataclass(frozen=True)
class TextTimes:
    date_formats: dict[View, str | None]
    """Of the views that may hold such times: those whose type the user hasn't declared."""

    @classmethod
    def among(cls, record: Sequence[View], columns: Columns) -> "TextTimes":
        own = {view: columns.parsing_of(view.column) for view in record if view.form == Form.VALUE}
        # JSON has no times, so its text stays text with or without an offset.
        return cls({v: p.date_format for v, p in own.items() if not (p.type or p.in_record)})

    def watch(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        for frame in frames:
            self.warn_of(frame)
            yield frame

    def warn_of(self, frame: pl.DataFrame) -> None:
        for view, date_format in self.date_formats.items():
            column = frame.get_column(view.name, default=None)
            if column is not None and (time := _time_with_offset(column, date_format)):
                warn(
                    f"Python gets the times in {view.column!r} as text, because of their offset: "
                    f"{excerpt(repr(time))}.\nTo compare or sort them, add --type "
                    f"{view.column}=datetime. To keep them as text, add --type {view.column}=text.",
                    kind=f"times in {view.column}",
                )


def _time_with_offset(column: pl.Series, date_format: str | None) -> str | None:
    if column.dtype != pl.String:
        return None
    first = column.drop_nulls().head(_FIRST_FEW).str.tail(40)
    if not any(map(_ZONED.search, first)):
        return None
    example = column.filter(column.str.contains(_OFFSET)).head(1)
    kinds = ladder(Form.VALUE, "datetime", date_format)
    return example[0] if any(kind.parse(Cells(example)).count() for kind in kinds) else None
