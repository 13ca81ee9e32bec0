"""Indexes, slices, membership and look-ups."""

import operator
from functools import partial, reduce
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.compiler.ir import (
    BOOL,
    DTYPES,
    INT,
    TEXT,
    Column,
    Composite,
    Refusal,
    Symbol,
    holding,
    items_of,
)
from keyfold.compiler.operations.table import (
    anything,
    apply,
    exact,
    fixed,
    know,
    lists,
    of,
    operation,
    present,
    sized,
    text,
)
from keyfold.compiler.paths import Path, Raised

_LARGEST_INDEX = 2**31
_a_key, _a_constant = of(str, int, bool), fixed(str, int, bool, float, type(None))

know(range, set, frozenset, dict, sorted, dict.items, dict.keys, dict.values)

operation(len, fixed(Composite))(lambda path, parts: len(parts.items))
operation(tuple, sized(tuple, list))(lambda path, parts: Composite(tuple(parts.items)))
operation(list, sized(tuple, list))(lambda path, parts: Composite(list(parts.items)))
operation(list, lists)(lambda path, elements: elements)
exact(len, [lists], INT, lambda x: x.list.len().cast(INT))

for _kind in tuple, list:
    operation(operator.add, sized(_kind), sized(_kind))(
        lambda path, a, b: Composite(items_of(a) + items_of(b))
    )


@operation(sum, sized(tuple, list))
def _sum_of_parts(path: Path, parts: Composite) -> Any:
    if not all(map(of(int, bool), parts.items)):  # from Python 3.12, it is no plain sum of floats
        raise Refusal("only integers can be summed here")
    return reduce(partial(apply, path, operator.add), parts.items, 0)


@operation(sum, lambda value: lists(value) and value.dtype.inner in (INT, BOOL))
def _sum(path: Path, elements: Column) -> Column:
    whole = path.let(pl.List(INT), lambda x: x.cast(pl.List(INT)), elements)
    path.guard(lambda x: x.list.eval(pl.element().is_between(-(2**40), 2**40)).list.all(), whole)
    return path.let(INT, lambda x: x.list.sum(), whole)


def _extreme(name: str, path: Path, elements: Any) -> Column:
    path.require(ValueError, lambda x: x.list.len() > 0, elements)
    return path.let(elements.dtype.inner, lambda x: getattr(x.list, name)(), elements)


for _function in min, max:
    operation(_function, lambda value: lists(value) and value.dtype.inner in (INT, TEXT))(
        partial(_extreme, _function.__name__)
    )


@operation(operator.getitem, fixed(Composite), _a_constant)
def _part(path: Path, parts: Composite, index: Any) -> Any:
    try:
        return parts.items[index]
    except (LookupError, TypeError) as error:
        raise Raised(type(error)) from None


@operation(operator.getitem, sized(tuple, list), fixed(slice))
def _some_parts(path: Path, parts: Any, bounds: slice) -> Any:
    if any(isinstance(bound, Symbol) for bound in (bounds.start, bounds.stop, bounds.step)):
        raise Refusal("this slice must have constant bounds")
    return holding(_part(path, parts, bounds))


def _small(index: Any) -> bool:
    return (isinstance(index, Column) and index.kind is int) or (
        type(index) is int and abs(index) < _LARGEST_INDEX
    )


def _size(kind: type, x: pl.Expr) -> pl.Expr:
    return (x.str.len_chars() if kind is str else x.list.len()).cast(INT)


@operation(operator.getitem, text, _small)
@operation(operator.getitem, lists, _small)
def _element(path: Path, sequence: Any, index: Any) -> Any:
    sequence = path.packed(sequence)
    size = partial(_size, sequence.kind)
    path.require(IndexError, lambda x, i: (i < size(x)) & (i >= -size(x)), sequence, index)
    if sequence.kind is str:
        return path.let(TEXT, lambda x, i: x.str.slice(i, 1), sequence, index)
    element = path.let(sequence.dtype.inner, lambda x, i: x.list.get(i), sequence, index)
    return path.unpacked(element)


def _without_step(bounds: Any) -> bool:
    return (
        type(bounds) is slice
        and bounds.step is None
        and all(bound is None or _small(bound) for bound in (bounds.start, bounds.stop))
    )


@operation(operator.getitem, text, _without_step)
@operation(operator.getitem, lists, _without_step)
def _slice(path: Path, sequence: Any, bounds: slice) -> Column:
    sequence = path.packed(sequence)
    start, stop = bounds.start or 0, _LARGEST_INDEX if bounds.stop is None else bounds.stop
    present(path, start, stop)
    from_the_start = all(type(bound) is int and bound >= 0 for bound in (start, stop))

    def sliced(x: pl.Expr, *ends: pl.Expr) -> pl.Expr:
        size = _size(sequence.kind, x)
        first, end = (
            at if from_the_start else pl.when(at < 0).then(at + size).otherwise(at).clip(0, size)
            for at in ends
        )
        length = (end - first).clip(0)
        return x.str.slice(first, length) if sequence.kind is str else x.list.slice(first, length)

    return path.let(sequence.dtype, sliced, sequence, start, stop)


@operation(operator.contains, lambda value: lists(value) and value.dtype.inner == TEXT, text)
def _among_elements(path: Path, elements: Column, value: Any) -> Column:
    return path.let(BOOL, lambda x, sought: x.list.contains(sought), elements, value)


@operation(
    operator.contains, lambda value: fixed(Composite)(value) and value.kind is dict, _a_constant
)
def _among_names(path: Path, parts: Composite, name: Any) -> bool:
    return name in parts.items


@operation(operator.contains, fixed(Composite), anything, takes_none=True)
def _among_parts(path: Path, parts: Composite, value: Any) -> Any:
    return apply(path, any, holding([apply(path, operator.eq, p, value) for p in parts.items]))


def _equal_to(column: Column, keys: Any) -> dict[Any, Any]:
    """Those of some keys that a value of the column could equal, by that value."""
    if column.kind is str:
        return {key: key for key in keys if type(key) is str and _is_unicode(key)}
    numbers = (key for key in keys if type(key) in (int, bool, float) and -(2**63) <= key < 2**63)
    return {column.kind(key): key for key in numbers if column.kind(key) == key}


def _is_unicode(key: str) -> bool:
    return key.isascii() or not any("\ud800" <= character <= "\udfff" for character in key)


@operation(operator.contains, fixed(tuple, list, set, frozenset, dict), _a_key, takes_none=True)
def _among(path: Path, container: Any, value: Column) -> Column:
    members = pl.Series(list(_equal_to(value, container)), dtype=value.dtype).implode()
    return path.let(BOOL, lambda x: x.is_in(members).fill_null(None in container), value)


def _looked_up(path: Path, table: dict[Any, Any], key: Column) -> Any:
    present(path, key)
    keys = _equal_to(key, table)
    values = [table[own] for own in keys.values()]
    dtype = _dtype_of(next((value for value in values if value is not None), ""))
    if (column := layout.from_python(values, dtype)) is None:
        raise Refusal("the values of this dict aren't of one simple type")
    known = pl.Series(list(keys), dtype=key.dtype)
    numbers = pl.int_range(len(known), eager=True)

    def found(x: pl.Expr) -> pl.Expr:
        return pl.lit(column).gather(x.replace_strict(known, numbers, default=None))

    return path.unpacked(path.let(dtype, found, key, optional=column.has_nulls()))


def _dtype_of(value: Any) -> pl.DataType:
    if type(value) in (tuple, list) and value:
        return pl.Struct(dict(zip(layout.field_names(value), map(_dtype_of, value), strict=True)))
    return DTYPES.get(type(value), TEXT)


@operation(operator.getitem, fixed(tuple, list), of(int))
def _look_up_by_index(path: Path, items: Any, index: Column) -> Any:
    table = dict(enumerate(items)) | dict(enumerate(items, -len(items)))
    path.require(IndexError, lambda found: found, _among(path, table, index))
    return _looked_up(path, table, index)


@operation(operator.contains, lambda value: type(value) is range and value.step == 1, of(int))
def _in_range(path: Path, numbers: range, value: Column) -> Column:
    return path.let(BOOL, lambda x, a, b: (a <= x) & (x < b), value, numbers.start, numbers.stop)


@operation(operator.getitem, fixed(dict), _a_key)
def _look_up(path: Path, table: dict[Any, Any], key: Column) -> Any:
    path.require(KeyError, lambda found: found, _among(path, table, key))
    return _looked_up(path, table, key)


@operation(dict.get, fixed(dict), _a_key, takes_none=True)
@operation(dict.get, fixed(dict), _a_key, anything, takes_none=True)
def _get(path: Path, table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if not isinstance(key, Column):
        return table.get(key, default)
    return _looked_up(path, table, key) if path.decide(_among(path, table, key)) else default


@operation(dict.get, fixed(Composite), _a_constant)
@operation(dict.get, fixed(Composite), _a_constant, anything, takes_none=True)
def _get_part(path: Path, parts: Composite, name: Any, default: Any = None) -> Any:
    return parts.items.get(name, default)
