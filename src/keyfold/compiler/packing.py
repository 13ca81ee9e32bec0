"""Any symbol as one column, and back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.compiler.layout import ITEMS, TAG
from keyfold.compiler.lists import Lists, numbers
from keyfold.compiler.paths import Path, is_scalar
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import (
    BOOL,
    DTYPES,
    INT,
    NONE,
    Column,
    Composite,
    Dictionary,
    Restricted,
    Symbol,
    Unordered,
    holding,
    items_of,
    kind_of,
)

_LONGEST_TUPLE, _LONGEST_RECORD = 6, 50


def packed(path: Path, value: Any, as_json: bool = False) -> Column:
    """`as_json`, a tuple may become a list, and a `Counter` a dict."""
    if isinstance(value, Column) and (value.kind is not tuple or as_json):
        return value
    if isinstance(value, Column):
        return packed(path, with_a_length(path, value))
    if isinstance(value, Dictionary) and (value.kind is dict or as_json):
        return _struct(path, [ITEMS], [as_lists(path, value.items)])
    items = items_of(value)
    if as_json and isinstance(items, tuple) and (type(items) is not tuple or not items):
        items = list(items)
    if type(items) is dict and not (items and all(map(is_a_name, items))):
        pairs = holding([holding(pair) for pair in items.items()])
        return _struct(path, [ITEMS], [as_lists(path, pairs)])
    if type(items) is list and not 0 < len(items) <= _LONGEST_RECORD:
        return as_lists(path, value if items else [])
    if type(items) in (tuple, list, dict) and items:
        parts = items.values() if type(items) is dict else items
        return _struct(path, layout.field_names(items), [packed(path, p, as_json) for p in parts])
    if value is None or is_scalar(value):
        return path.let(DTYPES.get(type(value), NONE), lambda constant: constant, value)
    if isinstance(value, Restricted):
        raise value.refusal()
    if isinstance(value, Unordered):
        raise Refusal("only Python knows the order of a set", "Use `sorted(...)` of it.")
    raise Refusal(
        f"a column can't hold this {kind_of(value).__name__}",
        "Yield numbers, text and dates, or plain tuples, lists and dicts that are made of them.",
    )


def is_a_name(key: Any) -> bool:
    """Whether the key can name a field of a struct."""
    return type(key) is str and key.isprintable()


def _struct(path: Path, names: Sequence[str], parts: Sequence[Column]) -> Column:
    dtype = pl.Struct({name: part.dtype for name, part in zip(names, parts, strict=True)})
    return path.compute(dtype, partial(_as_struct, names), *parts)


def _as_struct(names: Sequence[str], *parts: pl.Series | Lists) -> pl.Series:
    columns = (part.column if isinstance(part, Lists) else part for part in parts)
    return layout.struct(dict(zip(names, columns, strict=True)))


def as_element(path: Path, value: Any) -> Column:
    """For a list, which holds no null."""
    if value is None:
        raise Refusal("a list holds None")
    column = packed(path, value)
    return path.unless_null(column, "a list holds None") if column.optional else column


def as_lists(path: Path, sequence: Any) -> Column:
    """A tuple or list as a column of lists, even if its size is known."""
    if isinstance(sequence, Column):
        return sequence
    if isinstance(sequence, Composite):
        parts = [as_element(path, item) for item in sequence.items]
        dtype = layout.common((part.dtype for part in parts), nullable=False)
        lists = path.compute(pl.List(dtype), _side_by_side, *parts)
    elif (pool := layout.inferred(list(sequence), nullable=False)) is None or pool.has_nulls():
        raise Refusal(f"columns can't hold the items of this {kind_of(sequence).__name__}")
    else:
        lists = path.compute(pl.List(pool.dtype), partial(_repeated, pool), packed(path, 0))
    return replace(lists, container=tuple) if kind_of(sequence) is tuple else lists


def _side_by_side(*parts: pl.Series | Lists) -> Lists:
    pool = layout.united([p.column if isinstance(p, Lists) else p for p in parts], nullable=False)
    height, width, places = len(parts[0]), len(parts), numbers(len(pool))
    lengths = pl.repeat(width, height, dtype=INT, eager=True)
    return Lists(pool.gather(places % width * height + places // width), lengths)


def _repeated(pool: pl.Series, zeros: pl.Series) -> Lists:
    return Lists(pool, zeros + len(pool), zeros)


def with_a_length(path: Path, lists: Column, length: int | None = None) -> Any:
    """The same, with its items one by one. There is a path for each length that it may have."""
    lengths, likely = path.compute(INT, lambda x: x.lengths, lists), lists.likely_length
    for size in [length] if length else [likely] if likely else range(1, _LONGEST_TUPLE + 1):
        if path.decide(path.compute(BOOL, pl.Series.eq, lengths, size)):
            return holding(lists.kind(element_at(path, lists, n) for n in range(size)))
    raise LeftToPython("a tuple or list has an unusual length")


def element_at(path: Path, lists: Column, index: Any) -> Any:
    """The index is from 0, and within the list."""
    assert isinstance(lists.dtype, pl.List)
    return unpacked(path, path.compute(lists.dtype.inner, Lists.at, lists, index))


def unpacked(path: Path, column: Column) -> Any:
    """A union has a path for each of its types."""
    if not isinstance(column.dtype, pl.Struct):
        return None if column.dtype == NONE else column

    def field(name: str, dtype: Any, optional: bool = True) -> Any:
        own = path.compute(dtype, lambda x: x.struct.field(name), column)
        return unpacked(path, replace(own, optional=optional and not dtype.is_nested()))

    fields = column.dtype.to_schema()
    if TAG in fields:
        tag, (*others, last) = field(TAG, INT, False), list(fields.items())[1:]
        for number, (name, dtype) in enumerate(others):
            if path.decide(path.compute(BOOL, pl.Series.eq, tag, number)):
                return field(name, dtype)
        return field(*last)
    if ITEMS in fields:
        return Dictionary(field(ITEMS, fields[ITEMS]))
    parts = [field(name, dtype) for name, dtype in fields.items()]
    container = layout.container_of(list(fields), parts)
    return Composite(container) if any(isinstance(p, Symbol) for p in parts) else container
