"""What a summary groups by: columns, and periods of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from keyfold.types.columns import Columns
from keyfold.types.far_dates import finite
from keyfold.types.views import Form, View, written


class _Unit(NamedTuple):
    start: Callable[[pl.Series], pl.Series]
    """Rows are grouped by the start of their period, which is cheaper than by its label."""
    label: Callable[[pl.Series], pl.Series] = lambda start: start


_UNITS = {
    "hour": _Unit(lambda t: t.cast(pl.Datetime("us")).dt.truncate("1h")),
    "day": _Unit(lambda t: t.cast(pl.Date)),
    "week": _Unit(lambda t: t.cast(pl.Date).dt.truncate("1w"), lambda s: s.dt.to_string("%G-W%V")),
    "month": _Unit(lambda t: t.cast(pl.Date).dt.truncate("1mo"), lambda s: s.dt.to_string("%Y-%m")),
    "year": _Unit(lambda t: t.dt.year().cast(pl.Int64)),
}


@dataclass(frozen=True)
class Period:
    unit: str
    column: str

    def __str__(self) -> str:
        return f"{self.unit}:{self.column}"


def hour(column: str) -> Period:
    """Group by the hour, as a time such as 2024-03-01T13:00:00.

    >>> list(kf.from_data({"t": ["2021-01-03 13:45"]}).summarize(by=kf.hour("t"), n=kf.count()))
    [{'hour': datetime.datetime(2021, 1, 3, 13, 0), 'n': 1}]
    """
    return Period("hour", column)


def day(column: str) -> Period:
    """Group by the date.

    >>> list(kf.from_data({"t": ["2021-01-03 13:45"]}).summarize(by=kf.day("t"), n=kf.count()))
    [{'day': datetime.date(2021, 1, 3), 'n': 1}]
    """
    return Period("day", column)


def week(column: str) -> Period:
    """Group by the ISO week, written 2020-W53.

    >>> list(kf.from_data({"t": ["2021-01-03 13:45"]}).summarize(by=kf.week("t"), n=kf.count()))
    [{'week': '2020-W53', 'n': 1}]
    """
    return Period("week", column)


def month(column: str) -> Period:
    """Group by the month, written 2024-03.

    >>> list(kf.from_data({"t": ["2021-01-03 13:45"]}).summarize(by=kf.month("t"), n=kf.count()))
    [{'month': '2021-01', 'n': 1}]
    """
    return Period("month", column)


def year(column: str) -> Period:
    """Group by the calendar year.

    >>> list(kf.from_data({"t": ["2021-01-03 13:45"]}).summarize(by=kf.year("t"), n=kf.count()))
    [{'year': 2021, 'n': 1}]
    """
    return Period("year", column)


class Key(NamedTuple):
    name: str
    view: View
    unit: str | None = None

    @property
    def slot(self) -> str:
        """Its column in the shuffle."""
        return f"key {self.name}"

    def of(self, frame: pl.DataFrame) -> pl.Series:
        values = frame[self.view.name]
        return (_UNITS[self.unit].start(finite(values)) if self.unit else values).alias(self.slot)

    def label(self, values: pl.Series) -> pl.Series:
        if values.dtype.is_float():  # -0.0 and 0.0 are one key, whichever a task met first
            values = values.set(values == 0, 0.0)
        return (_UNITS[self.unit].label(values) if self.unit else values).alias(written(self.name))


def keys_of(by: Sequence[str | Period], columns: Columns) -> tuple[Key, ...]:
    parts = dict.fromkeys(_resolved(part, columns) for part in by)
    plain = [part.unit if isinstance(part, Period) else part for part in parts]
    keys = []
    for part in parts:
        if isinstance(part, str):
            keys.append(Key(part, View(part, Form.KEY)))
        else:
            name = part.unit if plain.count(part.unit) == 1 else f"{part.unit}_{part.column}"
            keys.append(Key(name, View(part.column, Form.TIME), part.unit))
    return tuple(keys)


def _resolved(part: str | Period, columns: Columns) -> str | Period:
    if isinstance(part, Period):
        return Period(part.unit, columns.find(part.column))
    unit, colon, column = part.partition(":")
    if colon and unit in _UNITS and not columns.match(part):
        return Period(unit, columns.find(column))
    return columns.find(part)
