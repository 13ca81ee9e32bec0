"""Dates and times that a Parquet file can hold, but Python or Polars' calendar can't.

DuckDB and PostgreSQL have infinite ones, which are stored as the largest and smallest integers.
Polars sorts and compares those, but panics if it has to spell one.
"""

from datetime import date
from typing import Any

import polars as pl

from keyfold.types.nested import Change, flattened, leaves, with_leaves

_TICKS_IN_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_FIRST_DAY, _LAST_DAY = ((day - date(1970, 1, 1)).days for day in (date.min, date.max))
_END_OF_CALENDAR = 95_000_000
"""In days from 1970, either way: about the year 262,000."""
_INFINITY, _INFINITE_DAY = 2**63 - 1, 2**31 - 1


def ticks_in_a_day(dtype: pl.DataType) -> int:
    return _TICKS_IN_A_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1


def has_far_dates(column: pl.Series) -> bool:
    """Whether it holds, at any depth, one outside the years 1 to 9999."""
    return any(map(is_dated, leaves(column.dtype))) and any(
        is_dated(leaf.dtype) and _may_be_far(leaf) and _is_far(leaf).any()
        for leaf in flattened(column)
    )


def has_infinite_dates(column: pl.Series) -> bool:
    return has_far_dates(column) and any(
        is_dated(leaf.dtype) and _is_infinite(leaf).any() for leaf in flattened(column)
    )


def far_text(column: pl.Series, spelled: Change) -> pl.Series:
    """The text of dates or times, given how finite ones are `spelled`."""
    if not (is_dated(column.dtype) and _may_be_far(column)):
        return spelled(column)
    ticks, is_infinite = column.to_physical(), _is_infinite(column)
    text = spelled(column.set(is_infinite, None))
    return text.set(is_infinite & (ticks > 0), "infinity").set(
        is_infinite & (ticks < 0), "-infinity"
    )


def has_nanoseconds(column: pl.Series) -> bool:
    """Whether it holds, at any depth, a time that is finer than Python's microseconds."""
    return any(map(_is_in_nanoseconds, leaves(column.dtype))) and any(
        _is_in_nanoseconds(leaf.dtype) and _is_fine(leaf).any() for leaf in flattened(column)
    )


def far_values(column: pl.Series, as_text: Change, exact: bool = False) -> list[Any]:
    """Python's values, with text for those that it has none for, or no `exact` one."""

    def near(leaf: pl.Series) -> pl.Series:
        if exact and _is_in_nanoseconds(leaf.dtype):
            leaf = leaf.set(_is_fine(leaf), None)
        return leaf.set(_is_far(leaf), None) if is_dated(leaf.dtype) else leaf

    def spelled(leaf: pl.Series) -> pl.Series:
        return as_text(leaf) if leaf.dtype.is_temporal() else leaf

    values, texts = (with_leaves(column, change).to_list() for change in (near, spelled))
    return list(map(_filled, values, texts))


def finite(column: pl.Series) -> pl.Series:
    """Infinity as the end of the year 9999, as DuckDB gives it to Python."""
    return with_leaves(column, _finite) if has_far_dates(column) else column


def sign_of_infinity(dates: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """1 or -1, and null for a finite date."""
    ticks, end = dates.to_physical().cast(pl.Int64), _first_infinite_tick(dtype)
    return pl.when((ticks >= end) | (ticks <= -end)).then(ticks.sign())


def infinite_date(sign: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return (sign * (_INFINITE_DAY if dtype == pl.Date else _INFINITY)).cast(dtype)


def without_zone(times: pl.Series) -> pl.Series:
    """The clock time. Polars panics if it has to find that of infinity."""
    if not (getattr(times.dtype, "time_zone", None) and has_infinite_dates(times)):
        return times.dt.replace_time_zone(None)
    clock = times.set(is_infinite := _is_infinite(times), None).dt.replace_time_zone(None)
    return times.to_physical().cast(clock.dtype).zip_with(is_infinite, clock)


def is_outside_python(name: str, dtype: pl.DataType) -> pl.Expr:
    """For a row that Polars may compare wrongly. A Parquet file's statistics can answer it."""
    if not is_dated(dtype):
        return pl.lit(False)
    first, last = (pl.lit(ticks, pl.Int64).cast(dtype) for ticks in _python_range(dtype))
    return (pl.col(name) < first) | (pl.col(name) > last)


def _finite(column: pl.Series) -> pl.Series:
    if not is_dated(column.dtype):
        return column
    ticks = column.to_physical()
    return (
        ticks.clip(*_python_range(column.dtype))
        .zip_with(_is_infinite(column), ticks)
        .cast(column.dtype)
    )


def _filled(value: Any, text: Any) -> Any:
    if isinstance(value, dict):
        return dict(zip(value, map(_filled, value.values(), text.values()), strict=True))
    if isinstance(value, list):
        return list(map(_filled, value, text))
    return text if value is None else value


def is_dated(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Date | pl.Datetime)


def _is_in_nanoseconds(dtype: pl.DataType) -> bool:
    return dtype == pl.Time or getattr(dtype, "time_unit", None) == "ns"


def _is_fine(column: pl.Series) -> pl.Series:
    return (column.to_physical() % 1000 != 0).fill_null(False)


def _python_range(dtype: pl.DataType) -> tuple[int, int]:
    day = ticks_in_a_day(dtype)
    return max(_FIRST_DAY * day, 1 - _INFINITY), min((_LAST_DAY + 1) * day, _INFINITY) - 1


def _may_be_far(column: pl.Series) -> bool:
    """A quick look. A zone can move a time by up to a day."""
    (first, last), day = _python_range(column.dtype), ticks_in_a_day(column.dtype)
    ticks: Any = column.to_physical()
    return bool((ticks.min() or 0) < first + day or (ticks.max() or 0) > last - day)


def _first_infinite_tick(dtype: pl.DataType) -> int:
    return min(_END_OF_CALENDAR * ticks_in_a_day(dtype), _INFINITY)


def _is_infinite(column: pl.Series) -> pl.Series:
    end = _first_infinite_tick(column.dtype)
    return ((column.to_physical() >= end) | (column.to_physical() <= -end)).fill_null(False)


def _is_far(column: pl.Series) -> pl.Series:
    year = column.set(is_infinite := _is_infinite(column), None).dt.year()
    return is_infinite | ~year.is_between(1, 9999).fill_null(True)
