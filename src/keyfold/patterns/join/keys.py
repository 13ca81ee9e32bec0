"""Comparing the keys of inputs whose types may differ: `1` matches `1.0`, and text is as written.

A side's frames hold each key column twice: in the type that fits it, and as it was written.
"""

from collections.abc import Iterable, Mapping
from itertools import count, takewhile

import polars as pl

from keyfold.runtime.context import TypeMismatch
from keyfold.types.objects import as_plain_text, as_text

Types = tuple[pl.DataType, ...]
Schema = Mapping[str, pl.DataType]


def typed_column(index: int) -> str:
    return f"@key {index}"


def text_column(index: int) -> str:
    return f"@text {index}"


def common_types(schemas: Iterable[Schema]) -> Types:
    """For each key column, the type in which these sides are compared."""
    first, *others = schemas
    names = takewhile(first.__contains__, map(typed_column, count()))
    return tuple(common_type(side[name] for side in (first, *others)) for name in names)


def common_type(given: Iterable[pl.DataType]) -> pl.DataType:
    dtypes = set(given)
    if len(dtypes) == 1:
        return dtypes.pop()
    if all(dtype.is_numeric() for dtype in dtypes):
        if any(dtype.is_float() for dtype in dtypes):
            return pl.Float64()
        scales = [dtype.scale for dtype in dtypes if isinstance(dtype, pl.Decimal)]
        return pl.Decimal(38, max(scales)) if scales else pl.Int128()
    if all(dtype in (pl.Date, pl.Datetime) for dtype in dtypes):
        zoned = {bool(getattr(dtype, "time_zone", None)) for dtype in dtypes}
        if len(zoned) > 1:
            raise TypeMismatch(
                "The times in one input's key have a zone, and those in another's have none.",
                advice="To compare them as they are written, use --type COLUMN=text.",
            )
        return pl.Datetime("us", "UTC" if zoned.pop() else None)
    return pl.Duration("us") if all(dtype == pl.Duration for dtype in dtypes) else pl.String()


def comparable(frame: pl.DataFrame, types: Types) -> pl.DataFrame:
    """The frame's keys in these types. A key that would lose digits can't match, so it is null."""
    columns = []
    for index, dtype in enumerate(types):
        key = frame[typed_column(index)]
        if key.dtype != dtype:
            new = converted(key, dtype, frame[text_column(index)])
            key = new.scatter(rounded(key, new), None)
        columns.append(key)
    return pl.DataFrame(columns)


def rounded(old: pl.Series, new: pl.Series) -> pl.Series:
    """The positions at which a conversion lost digits."""
    if new.dtype in (old.dtype, pl.String) or old.dtype.is_float():
        return pl.Series(dtype=pl.UInt32)
    return (new.cast(old.dtype, strict=False) != old).arg_true()


def converted(column: pl.Series, dtype: pl.DataType, text: pl.Series) -> pl.Series:
    if column.dtype == dtype:
        return column
    if dtype == pl.String:
        text = as_plain_text(text).clone()
        return text.scatter(column.is_null().arg_true(), None).alias(column.name)
    if column.dtype == pl.Float32:  # as a wider float, its 0.1 would be 0.10000000149
        column = as_text(column)
    return column.cast(dtype, strict=False)
