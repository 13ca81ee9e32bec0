"""Python objects in columns: in a native type where that loses nothing, else pickled."""

import dataclasses
import json
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.pickling import dump_each
from keyfold.types.far_dates import far_text, far_values, has_far_dates, has_nanoseconds
from keyfold.types.nested import series_of
from keyfold.wording import shown

_PICKLE_FIELD = "keyfold.pickle"
OBJECTS = pl.Struct({_PICKLE_FIELD: pl.Binary})
"""The type of a column of pickles. Polars' own Object type can't leave the process."""

CONVERSION_ERRORS = UnicodeError, OverflowError, TypeError, pl.exceptions.InvalidOperationError
"""What Polars raises for a value that no column holds, such as a huge integer, `timedelta.max`,
or text with a lone surrogate."""

_WHAT_TO_YIELD = (
    "Files, SQL and summaries need numbers, text, dates, or containers of them. "
    "In Python, collect() and your own functions take any object."
)

_NATIVE: dict[type, pl.DataType] = {
    type(None): pl.Null(),
    bool: pl.Boolean(),
    int: pl.Int64(),
    float: pl.Float64(),
    str: pl.String(),
    bytes: pl.Binary(),
    date: pl.Date(),
    datetime: pl.Datetime("us"),
    time: pl.Time(),
    timedelta: pl.Duration("us"),
}


def column_of(values: Sequence[Any]) -> pl.Series:
    values = without_numpy(values)
    if (dtype := _native_type(values)) is not None:
        with suppress(*CONVERSION_ERRORS):
            return series_of(values, dtype)
    return pickled(values)


def without_numpy(values: Sequence[Any]) -> Sequence[Any]:
    if any(kind.__module__ == "numpy" for kind in set(map(type, values))):
        return [value.item() if _is_numpy_number(value) else value for value in values]
    return values


def are_small_numbers(values: Sequence[Any]) -> bool:
    """Whether floats would hold them all exactly."""
    return set(map(type, values)) <= {int, float, type(None)} and all(
        type(value) is not int or abs(value) <= 2**53 for value in values
    )


def _is_numpy_number(value: Any) -> bool:
    return type(value).__module__ == "numpy" and value.shape == () and value.dtype.kind in "biufU"


def _native_type(values: Sequence[Any], nested: bool = False) -> pl.DataType | None:
    types = set(map(type, values)) - {type(None)} or {type(None)}
    if len(types) > 1:
        return None
    kind = types.pop()
    present = (value for value in values if value is not None)
    if kind is list and not nested:
        inner = _native_type(list(chain.from_iterable(present)), nested=True)
        return None if inner is None else pl.List(inner)
    if kind is int and (largest := max(map(abs, present))) >= 2**63:
        return pl.Int128() if largest < 10**38 and not nested else None
    if kind in (datetime, time) and any(value.tzinfo for value in present):
        return None
    return _NATIVE.get(kind)


def common_type(dtypes: Iterable[pl.DataType]) -> pl.DataType:
    """The type that `column_of` would give if it saw all these columns' values at once."""
    found = set(dtypes) - {pl.Null()}
    if any(isinstance(dtype, pl.List) and dtype.inner != pl.Null for dtype in found):
        found -= {pl.List(pl.Null())}
    if found == {pl.Int64(), pl.Int128()}:
        return pl.Int128()
    return OBJECTS if len(found) > 1 else next(iter(found), pl.Null())


def pickled(values: Sequence[Any]) -> pl.Series:
    """None is missing, as in any other column."""
    column = pl.Series(_PICKLE_FIELD, dump_each(values), pl.Binary).to_frame().to_struct()
    return null_where_none(column, values)


def null_where_none(column: pl.Series, values: Sequence[Any]) -> pl.Series:
    is_none = pl.Series([value is None for value in values], dtype=pl.Boolean)
    return column.set(is_none, None) if is_none.any() else column


def python_values(column: pl.Series) -> list[Any]:
    if column.dtype != OBJECTS:
        return far_values(column, as_text) if has_far_dates(column) else column.to_list()
    return [data and pickle.loads(data) for data in column.struct.unnest()[_PICKLE_FIELD]]


def exact_values(column: pl.Series) -> list[Any]:
    """To pass on, not to compute with: a time that Python would cut to microseconds is text."""
    if has_nanoseconds(column):
        return far_values(column, as_text, exact=True)
    return python_values(column)


def as_text(column: pl.Series) -> pl.Series:
    """A column as it is spelled in CSV: JSON for objects and nested values, ISO for times."""
    if column.dtype.is_nested():
        texts = [None if value is None else to_json(value) for value in exact_values(column)]
    elif column.dtype == pl.Binary:
        texts = [None if value is None else _decoded(value) for value in column]
    elif isinstance(column.dtype, pl.Date | pl.Datetime):
        return far_text(column, _iso_text)
    elif column.dtype == pl.Time:
        return column.dt.to_string("%H:%M:%S%.f")
    elif column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    else:
        return column.cast(pl.String)
    return pl.Series(column.name, texts, pl.String)


def _iso_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(column.dtype.time_zone))
    return column.cast(pl.String)


def as_plain_text(column: pl.Series) -> pl.Series:
    """As a user would write a value in a condition: text among objects gets no quotes."""
    if column.dtype != OBJECTS:
        return as_text(column)
    texts = (
        v if v is None or isinstance(v, str) else to_json(v).strip('"')
        for v in python_values(column)
    )
    return pl.Series(column.name, texts, pl.String)


class Unwritable(RecordError):
    """A value has no text."""


def to_json(value: Any) -> str:
    try:
        return _json(value)
    except RecursionError:
        problem = "contains itself, or is nested too deeply"
    except ValueError as error:
        problem = "contains itself"
        if "Circular" not in str(error):
            problem = f"has an integer of more than {sys.get_int_max_str_digits():,} digits"
    raise Unwritable(
        f"A value that {problem} can't be written: {shown(value)}", None, _WHAT_TO_YIELD
    )


@contextmanager
def naming_the_row(frame: pl.DataFrame) -> Iterator[None]:
    """If one of the frame's values can't be written, the error shows the rest of its row."""
    try:
        yield
    except Unwritable as error:
        for row in zip(*map(python_values, frame), strict=True):
            try:
                list(map(to_json, row))
            except Unwritable as own:
                record = shown(dict(zip(frame.columns, row, strict=True)))
                raise Unwritable(own.problem, Place("", 0, record), own.advice) from None
        raise error from None


def _json(value: Any) -> str:
    try:
        text = _plain_json(value)
    except TypeError:
        text = _json_of_other(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


_plain_json = json.JSONEncoder(ensure_ascii=False).encode


def _json_of_other(value: Any) -> str:
    """What `json` refuses. Its `default` hook can't write a dict's keys or a Decimal's digits."""
    match value:
        case Mapping():
            fields = (f"{_json_name(name)}: {_json(item)}" for name, item in value.items())
            return "{" + ", ".join(fields) + "}"
        case Set():
            try:
                return _json(sorted(value))
            except TypeError:
                return _json(sorted(value, key=_json))
        case bytes() | bytearray():
            return _plain_json(_decoded(value))
        case Sequence():
            return "[" + ", ".join(map(_json, value)) + "]"
        case Decimal():
            return str(value)
        case date() | time():
            return _plain_json(value.isoformat())
        case timedelta():
            return _plain_json(_iso_duration(value))
    if dataclasses.is_dataclass(value):
        return _json({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    if type(value).__module__ == "numpy":
        return _json(value.tolist())
    problem = f"An object of type {type(value).__name__} can't be written as JSON: {shown(value)}"
    raise Unwritable(problem, None, _WHAT_TO_YIELD)


def _iso_duration(duration: timedelta) -> str:
    """Spelled as `as_text` spells a column of durations.

    Polars gets only the part under a day, since it cuts a huge duration to milliseconds.

    >>> list(map(_iso_duration, [timedelta.max, -timedelta(2), timedelta(seconds=-90)]))
    ['P999999999DT23H59M59.999999S', '-P2D', '-PT1M30S']
    """
    sign = "-" if duration.days < 0 else ""
    days, rest = divmod(abs(duration), timedelta(days=1))
    day_part = f"{days}D" if days else ""
    time_part = as_text(pl.Series([rest])).item().removeprefix("P") if rest or not days else ""
    return f"{sign}P{day_part}{time_part}"


def _json_name(name: Any) -> str:
    text = _json(name)
    return text if text.startswith('"') else _plain_json(text)


def _decoded(data: bytes | bytearray) -> str:
    return data.decode(errors="backslashreplace")
