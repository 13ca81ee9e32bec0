"""One type for a column that has several, as it may in the files of one input."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import polars as pl

from keyfold.types.nested import with_fields, with_items
from keyfold.types.objects import OBJECTS, as_text, exact_values, pickled

_BITS = {
    pl.Int8: 7, pl.UInt8: 8, pl.Int16: 15, pl.UInt16: 16, pl.Int32: 31, pl.UInt32: 32,
    pl.Int64: 63, pl.UInt64: 64, pl.Int128: 127, pl.UInt128: 128,
}  # fmt: skip
"""The bits of each type of integer, without the sign."""
MOST_DIGITS = 38
"""Of a decimal in Polars."""
_UNITS = ("ms", "us", "ns")


class WouldLose(Exception):
    """A column has a value that the other type can't hold."""


def widened(dtypes: Iterable[pl.DataType]) -> pl.DataType | None:
    """The type that holds the values of all these, or None if they are of different kinds.

    It may lack the room for extreme values, such as an integer of 17 digits among floats. So
    `converted` checks them.

    >>> widened([pl.Decimal(10, 2), pl.Decimal(6, 4), pl.Int8()])
    Decimal(precision=12, scale=4)
    >>> widened([pl.Struct({"a": pl.Int32}), pl.Struct({"a": pl.Float64, "b": pl.Date})])
    Struct({'a': Float64, 'b': Date})
    """
    found: list[Any] = [dtype for dtype in dict.fromkeys(dtypes) if dtype != pl.Null]
    if len(found) < 2:
        return found[0] if found else pl.Null()
    if any(dtype.is_nested() for dtype in found):
        return _nested(found)
    if any(isinstance(dtype, pl.String | pl.Categorical | pl.Enum) for dtype in found):
        return pl.String()
    if all(dtype.is_numeric() for dtype in found):
        return _numeric(found)
    if all(isinstance(dtype, pl.Duration) for dtype in found):
        return pl.Duration(_finest_unit(found))
    if all(isinstance(dtype, pl.Date | pl.Datetime) for dtype in found):
        zones = {getattr(dtype, "time_zone", None) for dtype in found}
        if len(zones) == 1 or None not in zones:  # a time without a zone is no instant
            return pl.Datetime(_finest_unit(found), zones.pop() if len(zones) == 1 else "UTC")
    return None


def _nested(dtypes: Sequence[Any]) -> pl.DataType | None:
    if all(isinstance(dtype, pl.List | pl.Array) for dtype in dtypes):
        inner = widened(dtype.inner for dtype in dtypes)
        return inner and pl.List(inner)
    if all(isinstance(dtype, pl.Map) for dtype in dtypes):
        key, value = widened(d.key for d in dtypes), widened(d.value for d in dtypes)
        return key and value and pl.Map(key, value)
    if all(isinstance(dtype, pl.Struct) and dtype != OBJECTS for dtype in dtypes):
        fields = [field for dtype in dtypes for field in dtype.fields]
        wide = {f.name: widened(g.dtype for g in fields if g.name == f.name) for f in fields}
        known = {name: dtype for name, dtype in wide.items() if dtype is not None}
        return pl.Struct(known) if len(known) == len(wide) else None
    return None


def _numeric(dtypes: Sequence[Any]) -> pl.DataType:
    if any(dtype.is_float() for dtype in dtypes):
        return pl.Float64()
    if all(dtype.is_integer() for dtype in dtypes):
        bits = max(_BITS[type(dtype)] for dtype in dtypes)
        signed = (kind() for kind, own in _BITS.items() if own >= bits and kind.is_signed_integer())
        return next(signed, pl.Int128())
    scale = max(dtype.scale for dtype in dtypes if dtype.is_decimal())
    digits = max(
        dtype.precision - dtype.scale if dtype.is_decimal() else len(str(2 ** _BITS[type(dtype)]))
        for dtype in dtypes
    )
    return pl.Decimal(min(digits + scale, MOST_DIGITS), scale)


def _finest_unit(dtypes: Sequence[Any]) -> Any:
    return max((getattr(dtype, "time_unit", "ms") for dtype in dtypes), key=_UNITS.index)


def converted(column: pl.Series, dtype: Any) -> pl.Series:
    """The same values in another type of their kind, or as text or objects. Raises `WouldLose`."""
    own = column.dtype
    if own == dtype or own == pl.Null:
        return column.cast(dtype)
    if dtype == OBJECTS:
        return pickled(exact_values(column)).alias(column.name)
    if dtype == pl.String:
        return as_text(column)
    if isinstance(dtype, pl.Struct):
        fields, absent = column.struct.unnest().to_dict(), pl.Series().clear(len(column))
        wide = pl.Schema(dtype.to_schema())
        if fields.keys() - wide.keys():
            raise WouldLose
        return with_fields(
            column, [converted(fields.get(n, absent), t).alias(n) for n, t in wide.items()]
        )
    if isinstance(dtype, pl.List):
        lists = column.arr.to_list() if isinstance(own, pl.Array) else column
        return with_items(lists, partial(converted, dtype=dtype.inner))
    if isinstance(dtype, pl.Map):
        entries = pl.List(pl.Struct({"key": dtype.key, "value": dtype.value}))
        return converted(column.map.entries(), entries).list.to_map()
    new = _cast(column, dtype)
    if not _cast(new, own).eq_missing(column).all():
        raise WouldLose
    return new


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A float stands for the shortest decimal that gives it: 0.1, not 0.1000000000000000055."""
    kinds = (column.dtype, dtype)
    if any(own.is_float() for own in kinds) and any(own.is_decimal() for own in kinds):
        column = column.cast(pl.String)
    return column.cast(dtype, strict=False)
