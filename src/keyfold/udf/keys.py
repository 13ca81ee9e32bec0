"""Job keys as bytes, so that the columnar shuffle can sort and group them.

Keys that are equal in a dict get the same bytes, and the bytes sort in the documented order.
"""

import math
import struct
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import repeat
from numbers import Complex
from operator import add
from typing import Any

import polars as pl

from keyfold.compiler.layout import TAG, mark_of
from keyfold.udf.columnar import for_each_type, has_negative_zero
from keyfold.udf.failures import InvalidOutput
from keyfold.wording import shown

# The order of the types. A tuple ends with a zero byte, so a shorter one sorts first.
_NUMBER, _NAN, _COMPLEX, _TEXT, _BYTES, _DATE, _LOCAL, _ZONED = (bytes([n]) for n in range(1, 9))
_TIME, _ZONED_TIME, _SPAN, _TUPLE, _SET, _NONE = (bytes([n]) for n in range(9, 15))
_END = b"\0"

_PLAIN = frozenset({str, int, bool, bytes, type(None), date, datetime, time, timedelta})
_MICROSECOND = timedelta(microseconds=1)
_INVERTED = bytes(range(255, -1, -1))


def admit(key: Any) -> Any:
    """Refuse what can't be a key. All NaNs become one object, which a dict takes as equal."""
    if type(key) in _PLAIN or (type(key) is tuple and _PLAIN.issuperset(map(type, key))):
        return key
    if type(key) is float:
        return key if key == key else math.nan
    if isinstance(key, tuple | frozenset):
        parts = list(map(admit, key))
        if all(new is old for new, old in zip(parts, key, strict=True)):
            return key
        return tuple(parts) if isinstance(key, tuple) else frozenset(parts)
    if isinstance(key, Complex | Decimal):
        return math.nan if key != key else key
    if isinstance(key, str | bytes | date | time | timedelta):
        return None if key != key else key  # pandas' NaT
    if type(key).__module__ == "numpy" and key.shape == ():
        if key.dtype.kind == "b":
            return bool(key)
        if key.dtype.kind in "Mm":
            finer = isinstance(key.item(), int)  # than Python's types can hold
            coarse = key.astype(f"{key.dtype.kind}8[us]") if finer else key
            if coarse == key or key != key:
                return coarse.item()
    advice = {"list": "Make it a tuple.", "set": "Make it a frozenset."}.get(type(key).__name__, "")
    raise InvalidOutput(
        f"gave a key that is or holds a {type(key).__name__}: {shown(key)}",
        "A key is None, a number, text, bytes, a date or time, or a tuple or frozenset of these. "
        + advice,
    )


def encode_all(keys: Iterable[Any]) -> list[bytes]:
    return [_encode(key) for key in keys]


def encode_column(keys: pl.Series) -> pl.Series:
    """The same bytes for compiled keys. Text, numbers and tuples need no Python for each."""
    if not len(keys):
        return pl.Series(dtype=pl.Binary)
    if mark_of(keys.dtype) == TAG:
        return for_each_type(keys, encode_column)
    if isinstance(keys.dtype, pl.Struct):
        parts = map(encode_column, keys.struct.unnest())
        return reduce(add, parts, pl.Series([_TUPLE])) + pl.Series([_END])
    is_text = keys.dtype == pl.String and not keys.has_nulls()
    if is_text and not keys.str.contains("\0", literal=True).any():
        return (_TEXT.decode() + keys + _END.decode()).cast(pl.Binary)
    if keys.dtype in (pl.Int64, pl.Float64) and not keys.has_nulls():
        floats = keys.cast(pl.Float64)
        if (floats.abs() < 2**53).all() and not has_negative_zero(floats):
            return _encode_floats(floats)
    distinct = keys.unique()
    encoded = pl.Series(encode_all(distinct.to_list()), dtype=pl.Binary)
    if len(distinct) == 1:
        return encoded.new_from_index(0, len(keys))
    return keys.replace_strict(distinct, encoded)


def _encode_floats(floats: pl.Series) -> pl.Series:
    bits, number = pl.first().reinterpret(dtype=pl.UInt64), pl.first()
    flipped = pl.when(number < 0).then(~bits).otherwise(bits | pl.lit(2**63, pl.UInt64))
    numbers = floats.to_frame().select(flipped).to_series().to_list()
    encoded = map(struct.Struct(">cQc").pack, repeat(_NUMBER), numbers, repeat(b"\1"))
    return pl.Series(list(encoded), dtype=pl.Binary)


def _encode(key: Any) -> bytes:
    if isinstance(key, str):
        return _TEXT + _ended(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, int | float):
        return _number(key)
    if isinstance(key, tuple):
        return _TUPLE + b"".join(map(_encode, key)) + _END
    match key:
        case None:
            return _NONE
        case bytes():
            return _BYTES + _ended(key)
        case frozenset():
            return _SET + b"".join(sorted(map(_encode, key))) + _END
        case datetime():
            nanosecond = _integer(getattr(key, "nanosecond", 0))  # pandas' Timestamp
            zoned = key.utcoffset() is not None
            since = datetime.__sub__(key, datetime.min.replace(tzinfo=UTC if zoned else None))
            return (_ZONED if zoned else _LOCAL) + _integer(since // _MICROSECOND) + nanosecond
        case date():
            return _DATE + _integer(key.toordinal())
        case time():
            since = datetime.combine(date.min, key, None) - datetime.min
            if (offset := key.utcoffset()) is None:
                return _TIME + _integer(since // _MICROSECOND)
            return _ZONED_TIME + _integer((since - offset) // _MICROSECOND)
        case timedelta():
            return _SPAN + _integer(key // _MICROSECOND) + _integer(getattr(key, "nanoseconds", 0))
    if key.imag:
        return _COMPLEX + _number(float(key.real)) + _number(float(key.imag))
    return _number(key.real.item() if hasattr(key, "item") else key.real)


def _ended(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\xff") + _END


def _number(number: Any) -> bytes:
    """The nearest float, then on which side of it the number lies, and exactly where."""
    try:
        nearest = float(number) + 0.0  # adding zero makes -0.0 positive
    except OverflowError:
        nearest = math.inf if number > 0 else -math.inf
    if nearest != nearest:
        return _NAN
    bits = struct.pack(">d", nearest)
    bits = bits.translate(_INVERTED) if nearest < 0 else bytes([bits[0] | 0x80]) + bits[1:]
    if number == nearest:
        return _NUMBER + bits + b"\1"
    exact = Fraction(*number.as_integer_ratio())
    return _NUMBER + bits + (b"\0" if exact < nearest else b"\2") + _fraction(exact)


def _fraction(number: Fraction) -> bytes:
    """As a continued fraction, whose terms count up and down by turns."""
    terms = []
    above, below = number.as_integer_ratio()
    while below:
        terms.append(_integer(above // below))
        above, below = below, above % below
    terms.append(b"\xfe")  # the next term would be infinite
    return b"".join(t.translate(_INVERTED) if i % 2 else t for i, t in enumerate(terms))


def _integer(number: int) -> bytes:
    if number < 0:
        return _integer(-number).translate(_INVERTED)
    length = (number.bit_length() + 7) // 8
    return b"\x80" + length.to_bytes(4) + number.to_bytes(length)
