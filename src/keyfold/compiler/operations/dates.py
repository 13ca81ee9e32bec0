"""Dates, times without a zone, and the spans between them."""

import operator
import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.operations.by_python import by_python, called
from keyfold.compiler.operations.numbers import as_float, within
from keyfold.compiler.operations.table import apply, exact, fixed, integer, of, operation, text
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import DTYPES, INT, TEXT, Column, Wrapper

_DATE, _MOMENT, _SPAN = (DTYPES[kind] for kind in (date, datetime, timedelta))
_SECOND, _DAY = 10**6, 86_400 * 10**6
_EPOCH = datetime(1970, 1, 1)
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
_CODES = {
    "%Y": "[1-9][0-9]{3}",
    "%m": "[01]?[0-9]",
    "%d": "[0-3]?[0-9]",
    "%H": "[0-2]?[0-9]",
    "%M": "[0-5]?[0-9]",
    "%S": "[0-5]?[0-9]",
    "%b": f"(?:{_MONTHS.replace(' ', '|')})",
}
_ZONE = "[-+](?:[01][0-9]|2[0-3])[0-5][0-9]"


@dataclass(frozen=True)
class Zoned(Wrapper):
    """A time with a zone. Only what its clock shows is known."""

    @property
    def kind(self) -> type:
        return datetime


def _on_the_clock(function: Any, takes: Any, write: Any, *signature: Any) -> None:
    operation(function, takes, *signature)(write)
    operation(function, fixed(Zoned), *signature)(
        lambda path, x, *rest: write(path, x.items, *rest)
    )


def _part(name: str, less: int, path: Path, value: Column) -> Column:
    return path.let(INT, lambda x: getattr(x.dt, name)().cast(INT) - less, value)


for _owner, _parts in (date, "year month day"), (datetime, "hour minute second microsecond"):
    for _name in _parts.split():
        _on_the_clock(getattr(_owner, _name), of(_owner, datetime), partial(_part, _name, 0))
_on_the_clock(date.weekday, of(date, datetime), partial(_part, "weekday", 1))
_on_the_clock(date.isoweekday, of(date, datetime), partial(_part, "weekday", 0))
_on_the_clock(
    datetime.date, of(datetime), lambda path, x: path.let(_DATE, lambda y: y.dt.date(), x)
)


@operation(datetime.strptime, text, fixed(str))
def _parsed(path: Path, written: Column, form: str) -> Any:
    """Only what has just the usual form. Each parser is lenient in ways of its own."""
    clock = form.removesuffix("%z")
    pieces = re.findall(r"%.|[^%]", clock)
    codes = "".join(sorted(piece[1] for piece in pieces if len(piece) == 2)).replace("bd", "dm")
    is_english = " ".join(f"{date(2000, n + 1, 1):%b}" for n in range(12)) == _MONTHS
    has_digits = any(piece.isdigit() for piece in pieces) or "".join(pieces) != clock
    if codes not in ("Ydm", "HMYdm", "HMSYdm") or has_digits or not is_english:
        raise Refusal(f"the format {form!r} isn't compiled")
    pattern = "".join(_CODES.get(piece) or rf"\x{{{ord(piece):x}}}" for piece in pieces)
    if re.search("%[YmdHMS]%[YmdHMS]", clock):  # only their widths tell the numbers apart
        pattern = pattern.replace("]?", "]")
    why = f"{path.doing} gets text in an unusual form"
    pattern += _ZONE * (clock != form)
    path.guard(lambda x: x.str.contains(rf"\A{pattern}\z"), written, why=why)
    if clock != form:
        written = path.let(TEXT, lambda x: x.str.head(-5), written)
    found = path.let(
        _MOMENT, lambda x: x.str.to_datetime(clock, time_unit="us", strict=False), written
    )
    path.unless_null(found, why)
    return found if clock == form else Zoned(found)


@operation(datetime.fromisoformat, text)
def _from_iso(path: Path, written: Column) -> Any:
    day, clock = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[0-9]{2}:[0-9]{2}:[0-9]{2}"
    forms = {f"{day}{mark}{clock}": f"%Y-%m-%d{mark}%H:%M:%S" for mark in "T "} | {day: "%Y-%m-%d"}

    def read(texts: pl.Series) -> pl.Series:
        found = pl.Series(dtype=_MOMENT).clear(len(texts))
        for pattern, form in forms.items():
            if found.has_nulls():
                own = texts.set(~texts.str.contains(rf"\A{pattern}\z"), None)
                found = found.fill_null(own.str.to_datetime(form, time_unit="us", strict=False))
        return found.set(texts.str.contains(r"\A0000|60\z"), None)

    quick = path.compute(_MOMENT, read, written)
    if path.holds(pl.Expr.is_not_null, quick):
        return quick
    return called(_MOMENT, datetime.fromisoformat, path, written)


def _formatted(path: Path, value: Column, form: str) -> Column:
    """What the format doesn't show is cut off, so that few distinct values remain."""
    codes = set("".join(re.findall("%-?(.)", form)))
    for unit, shown in ("1d", ""), ("1h", "HIp"), ("1m", "HIpM"), ("1s", "HIpMS"):
        if codes <= set(f"YymdbBaAjwuUWVG%{shown}"):
            if value.kind is datetime:
                value = path.let(_MOMENT, partial(lambda u, x: x.dt.truncate(u), unit), value)
            return called(TEXT, date.strftime, path, value, form)
    raise Refusal(f"the format {form!r} isn't compiled")


_on_the_clock(date.strftime, of(date, datetime), _formatted, fixed(str))
by_python(TEXT, date.strftime, date.isoformat, datetime.isoformat)
by_python(INT, date.toordinal)
by_python(_DATE, date, date.fromisoformat, date.fromordinal, date.fromtimestamp, date.replace)
by_python(_MOMENT, datetime, datetime.strptime, datetime.replace, datetime.fromtimestamp)
by_python(_SPAN, timedelta)


def _microseconds(x: pl.Expr) -> pl.Expr:
    return x.cast(_MOMENT).cast(INT)


@operation(operator.sub, of(date), of(date))
@operation(operator.sub, of(datetime), of(datetime))
def _between(path: Path, a: Any, b: Any) -> Column:
    return path.let(_SPAN, lambda x, y: (_microseconds(x) - _microseconds(y)).cast(_SPAN), a, b)


def _moved(sign: int, path: Path, start: Any, span: Any) -> Column:
    amount = path.let(INT, lambda x: x.cast(INT), span)
    within(path, 2**60, amount)
    if is_a_date := of(date)(start):
        amount = path.let(INT, lambda x: x // _DAY * _DAY, amount)
    moved = path.let(INT, lambda x, y: _microseconds(x) + y * sign, start, amount)
    first, last = ((end - _EPOCH) // timedelta.resolution for end in (datetime.min, datetime.max))
    path.require(OverflowError, lambda x: x.is_between(first, last), moved)
    dtype = _DATE if is_a_date else _MOMENT
    return path.let(dtype, lambda x: x.cast(_MOMENT).cast(dtype), moved)


operation(operator.add, of(date, datetime), of(timedelta))(partial(_moved, 1))
operation(operator.sub, of(date, datetime), of(timedelta))(partial(_moved, -1))
exact(timedelta.days, [of(timedelta)], INT, lambda x: x.cast(INT) // _DAY)
exact(timedelta.seconds, [of(timedelta)], INT, lambda x: x.cast(INT) % _DAY // _SECOND)


@operation(timedelta.total_seconds, of(timedelta))
def _total_seconds(path: Path, span: Column) -> Any:
    amount = as_float(path, path.let(INT, lambda x: x.cast(INT), span))
    return apply(path, operator.truediv, amount, _SECOND)


@operation(timedelta)
def _span(path: Path, /, **amounts: Any) -> Column:
    total = 0
    for unit, amount in amounts.items():
        if not integer(amount):
            raise Refusal("`timedelta` is compiled for whole numbers")
        each = apply(path, timedelta, **{unit: 1}) // timedelta.resolution
        total = apply(path, operator.add, total, apply(path, operator.mul, amount, each))
    return path.let(_SPAN, lambda x: x.cast(_SPAN), total)


@operation(datetime.utcfromtimestamp, of(int))
def _from_seconds(path: Path, seconds: Column) -> Column:
    path.guard(lambda x: x.is_between(0, 2**37), seconds)
    return path.let(_MOMENT, lambda x: (x * _SECOND).cast(_MOMENT), seconds)
