"""Python's tuples, lists and dicts as Polars structs, and back. The fields' names tell which."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from typing import Any

import polars as pl

from keyfold.compiler.ir import DTYPES

_MARKS: dict[type, str] = {tuple: "(", list: "[", dict: "{"}
_SLICE = 10_000


def field_names(container: Any) -> list[str]:
    labels = container if type(container) is dict else range(len(container))
    return [f"{_MARKS[type(container)]}{label}" for label in labels]


def container_of(names: Sequence[str], items: Iterable[Any]) -> Any:
    if names[0][0] == _MARKS[dict]:
        return {name[1:]: item for name, item in zip(names, items, strict=True)}
    return tuple(items) if names[0][0] == _MARKS[tuple] else list(items)


def is_hashable(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return all(f.name[0] == _MARKS[tuple] and is_hashable(f.dtype) for f in dtype.fields)
    return not isinstance(dtype, pl.List)


def leaves(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        return [leaf for field in column.struct.unnest() for leaf in leaves(field)]
    return [column]


def from_leaves(dtype: Any, remaining: Iterator[pl.Series]) -> pl.Series:
    if isinstance(dtype, pl.Struct):
        fields = {field.name: from_leaves(field.dtype, remaining) for field in dtype.fields}
        return pl.DataFrame(fields).to_struct()
    return next(remaining)


def to_python(column: pl.Series) -> Iterator[Any]:
    """Only a slice at a time is held as objects."""
    starts = range(0, len(column), _SLICE)
    return chain.from_iterable(_objects(column.slice(start, _SLICE)) for start in starts)


def _objects(column: pl.Series) -> Iterable[Any]:
    if isinstance(column.dtype, pl.List):
        elements = to_python(column.explode(empty_as_null=False))
        return (list(islice(elements, length)) for length in column.list.len().to_list())
    if not isinstance(column.dtype, pl.Struct):
        return column.to_list()
    names = column.struct.fields
    rows = zip(*map(_objects, column.struct.unnest()), strict=True)
    if names[0][0] == _MARKS[dict]:
        return (container_of(names, row) for row in rows)
    return rows if names[0][0] == _MARKS[tuple] else map(list, rows)


def from_python(values: Sequence[Any], dtype: Any) -> pl.Series | None:
    """A column from which `to_python` gives the same values, if there is one of this type."""
    if isinstance(dtype, pl.Struct):
        names = [field.name for field in dtype.fields]
        if not all(type(v) in _MARKS and len(v) == len(names) for v in values):
            return None
        if any(type(v) is dict or field_names(v) != names for v in values):
            return None
        parts = [from_python([v[n] for v in values], f.dtype) for n, f in enumerate(dtype.fields)]
        if any(part is None for part in parts):
            return None
        return pl.DataFrame(dict(zip(names, parts, strict=True))).to_struct()
    kinds = set(map(type, values)) - {type(None)}
    if isinstance(dtype, pl.List) or any(DTYPES.get(kind) != dtype for kind in kinds):
        return None
    present = (value for value in values if value is not None)
    if kinds == {float} and not all(map(math.isfinite, present)):
        return None
    if kinds == {datetime} and any(moment.tzinfo or moment.fold for moment in present):
        return None
    with suppress(UnicodeError, OverflowError, TypeError):  # a lone surrogate, a huge integer
        return pl.Series(values, dtype=dtype)
    return None
