"""The SQL functions that Polars lacks, or defines otherwise than DuckDB does."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Final, NamedTuple

import polars as pl

from keyfold.types.dates import Dates
from keyfold.types.kinds import Cells
from keyfold.types.views import Form

_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_HALF_UP: Final = "half_away_from_zero"
_FAR = 2**40
"""More than the length of any text, and too little for a sum to overflow."""


class SqlFunction(NamedTuple):
    build: Callable[..., pl.Expr]
    """Takes the type of the first argument, then the arguments."""
    forms: tuple[Form, ...] = (Form.TIME,)
    optional: int = 0

    def takes(self, arguments: int) -> bool:
        return 0 <= len(self.forms) - arguments <= self.optional


def _constant(expr: pl.Expr) -> Any:
    return pl.select(expr).item() if expr.meta.is_literal() else None


def _text(dtype: pl.DataType, text: pl.Expr) -> pl.Expr:
    """Polars' string functions refuse a bare null."""
    return text.cast(pl.String) if dtype == pl.Null else text


def _substr(
    dtype: pl.DataType, text: pl.Expr, start: pl.Expr, length: pl.Expr | None = None
) -> pl.Expr:
    """A negative start counts from the end, and a negative length takes what is before it."""
    text, length = _text(dtype, text), pl.lit(2 * _FAR) if length is None else length
    first, count = _constant(start), _constant(length)
    if type(first) is type(count) is int and first > 0 and count >= 0:
        return text.str.slice(first - 1, count)  # needn't count the characters
    start = start.cast(pl.Int64).clip(-_FAR, _FAR)
    length = length.cast(pl.Int64).clip(-2 * _FAR, 2 * _FAR)
    offset = start + pl.when(start < 0).then(text.str.len_chars().cast(pl.Int64)).otherwise(-1)
    begin, end = (offset + length.clip(None, 0)).clip(0), (offset + length.clip(0)).clip(0)
    return text.str.slice(begin, end - begin)


def _round(dtype: pl.DataType, number: pl.Expr, digits: pl.Expr | None = None) -> pl.Expr:
    """Halves go away from zero. Polars' SQL takes them to even, and takes no negative digits."""
    digits = pl.lit(0) if digits is None else digits
    places = _constant(digits)
    if places == 0 or (type(places) is int and places > 0 and not dtype.is_float()):
        return number.round(places, mode=_HALF_UP)
    digits = digits.cast(pl.Int64)
    if dtype.is_decimal() and type(places) is int:
        return _round(pl.Int128(), number.truncate(0).cast(pl.Int128), digits)
    if dtype.is_integer():
        unit, wide = pl.lit(10, pl.Int128).pow(-digits.clip(-38, 0)), number.cast(pl.Int128)
        rounded = (wide.abs() + unit // 2) // unit * unit * wide.sign()
        return rounded.cast(pl.Int128 if dtype == pl.Int128 else pl.Int64)
    number, scale = number.cast(pl.Float64), pl.lit(10.0).pow(digits.abs())
    pairs = pl.struct(number=number, scale=scale)
    fine = pairs.map_batches(_round_floats, pl.Float64, is_elementwise=True)
    if type(places) is int and places > 0:
        return fine.cast(dtype)
    scale = scale.clip(None, sys.float_info.max)
    coarse = (number / for_each_row(scale, number)).round(mode=_HALF_UP) * scale
    return pl.when(digits < 0).then(coarse).when(digits >= 0).then(fine)


def _round_floats(pairs: pl.Series) -> pl.Series:
    """The float 2.675 is below a half, but times 100 it is 267.5. The product's error tells."""
    number, scale = pairs.struct.unnest()
    scaled = number * scale
    whole = scaled.round(mode=_HALF_UP)
    halves = ((whole - scaled).abs() == 0.5).arg_true()
    (a, b), (c, d) = _in_two(number.gather(halves)), _in_two(scale.gather(halves))
    error = a * c - scaled.gather(halves) + a * d + b * c + b * d  # Dekker's exact product
    below = halves.filter(error * a < 0)
    whole.scatter(below, whole.gather(below) - whole.gather(below).sign())
    return (whole / scale).zip_with(scaled.is_finite(), number)


def _in_two(floats: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Two parts of 26 bits each, whose products are exact."""
    shifted = floats * (2.0**27 + 1)
    high = shifted - (shifted - floats)
    return high, floats - high


def for_each_row(divisor: pl.Expr, column: pl.Expr) -> pl.Expr:
    """Polars multiplies by a constant divisor's reciprocal, so 3 / 10 is 0.30000000000000004."""
    return divisor - column.is_null().cast(pl.Int8)


def with_clock(dtype: pl.DataType, moment: pl.Expr) -> pl.Expr:
    """A date is its midnight. Polars refuses to give the hour of one."""
    return moment.cast(pl.Datetime("us")) if dtype == pl.Date else moment


def _parse_time(_: pl.DataType, text: pl.Expr, format: pl.Expr, strict: pl.Expr) -> pl.Expr:
    kind, is_strict = Dates("year", True, "ignored", _constant(format)), _constant(strict)

    def parsed(cells: pl.Series) -> pl.Series:
        times, misfits = kind.read(Cells(cells))
        if is_strict and len(misfits):
            raise pl.exceptions.ComputeError(f"the text doesn't fit --date-format {kind.format}")
        return times

    return text.map_batches(parsed, pl.Datetime("us"), is_elementwise=True)


def _truncated(every: str, dtype: pl.DataType, moment: pl.Expr) -> pl.Expr:
    return with_clock(dtype, moment).dt.truncate(every)


def _truncated_to_years(years: int, _: pl.DataType, moment: pl.Expr) -> pl.Expr:
    return pl.datetime(moment.dt.year() // years * years, 1, 1)  # `truncate` counts from 1970


def _within_minute(microseconds: int, dtype: pl.DataType, moment: pl.Expr) -> pl.Expr:
    clock = with_clock(dtype, moment).dt
    return (clock.second().cast(pl.Int64) * 10**6 + clock.microsecond()) // microseconds


_PERIODS = {"year": "1y", "quarter": "1q", "month": "1mo", "week": "1w", "day": "1d", "hour": "1h"}
_PERIODS |= {"minute": "1m", "second": "1s", "millisecond": "1ms", "microsecond": "1us"}

FUNCTIONS = {
    "substr": SqlFunction(_substr, (Form.TEXT, Form.NUMBER, Form.NUMBER), optional=1),
    "trim": SqlFunction(
        lambda dtype, text: _text(dtype, text).str.strip_chars(_SPACES), (Form.TEXT,)
    ),
    "round": SqlFunction(_round, (Form.COMPARED, Form.NUMBER), optional=1),
    "parse time": SqlFunction(_parse_time, (Form.TEXT, Form.TEXT, Form.VALUE)),
    "extract millisecond": SqlFunction(partial(_within_minute, 1000)),
    "extract microsecond": SqlFunction(partial(_within_minute, 1)),
    "extract epoch": SqlFunction(
        lambda _, time: time.dt.epoch("us") / for_each_row(pl.lit(1e6), time)
    ),
    **{f"date_trunc {name}": SqlFunction(partial(_truncated, n)) for name, n in _PERIODS.items()},
    **{
        f"date_trunc {name}": SqlFunction(partial(_truncated_to_years, years))
        for name, years in {"decade": 10, "century": 100, "millennium": 1000}.items()
    },
}
