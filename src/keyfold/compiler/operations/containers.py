"""Indexes, slices, membership and look-ups."""

import operator
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.compiler import layout, per_list
from keyfold.compiler.operations.table import (
    a_sequence,
    anything,
    apply,
    fixed,
    lists,
    of,
    operation,
    present,
    sized,
    text,
)
from keyfold.compiler.packing import as_lists, element_at, packed, unpacked
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    BOOL,
    INT,
    NONE,
    TEXT,
    Column,
    Composite,
    Dictionary,
    Offset,
    Once,
    Reiterable,
    Symbol,
    Unordered,
    holding,
    items_of,
    kind_of,
)

_LARGEST_INDEX, _MOST_COMPARED = 2**31, 20
_a_key, _a_constant = of(str, int, bool), fixed(str, int, bool, float, type(None))

operation(len, fixed(Composite))(lambda path, parts: len(parts.items))
operation(len, lists)(lambda path, items: path.compute(INT, lambda x: x.lengths, items))
operation(len, fixed(Dictionary, Unordered, Reiterable))(lambda path, x: apply(path, len, x.items))


@operation(operator.add, a_sequence, a_sequence)
def _concatenated(path: Path, a: Any, b: Any) -> Any:
    if issubclass(kind_of(a), tuple) != issubclass(kind_of(b), tuple):
        raise Raised(TypeError)
    if not (lists(a) or lists(b)):
        return holding(items_of(a) + items_of(b))
    if not (items_of(a) and items_of(b)):
        return a if lists(a) else b
    a, b = as_lists(path, a), as_lists(path, b)
    dtype: Any = layout.common([a.dtype, b.dtype])
    return replace(path.compute(dtype, per_list.joined, a, b, dtype.inner), container=a.kind)


@operation(operator.mul, sized(tuple, list), lambda times: type(times) is int and times < 100)
def _repeated(path: Path, parts: Composite, times: int) -> Any:
    return holding(parts.items * times)


@operation(operator.getitem, fixed(Composite), _a_constant)
def _part(path: Path, parts: Composite, index: Any) -> Any:
    try:
        return parts.items[index]
    except (LookupError, TypeError, ValueError) as error:
        raise Raised(type(error)) from None


def _small(index: Any) -> bool:
    return (isinstance(index, Column) and index.kind is int) or (
        type(index) is int and abs(index) < _LARGEST_INDEX
    )


@operation(operator.getitem, text, _small)
def _character(path: Path, whole: Any, index: Any) -> Any:
    size = apply(path, len, whole)
    path.require(IndexError, lambda n, i: (i < n) & (i >= -n), size, index)
    return path.let(TEXT, lambda x, i: x.str.slice(i, 1), whole, index)


@operation(operator.getitem, lambda value: lists(value) or type(value) is Composite, _small)
def _element(path: Path, sequence: Any, index: Any) -> Any:
    if sequence.kind is dict:
        raise Refusal("a dict with fixed keys is compiled only for those")
    sequence = as_lists(path, sequence)
    place = path.compute(INT, per_list.place_of, sequence, index)
    path.require_true(IndexError, path.compute(BOOL, pl.Series.is_not_null, place))
    return element_at(path, sequence, place)


def _a_slice(bounds: Any) -> bool:
    return (
        type(bounds) is slice
        and (bounds.step is None or (type(bounds.step) is int and 0 < abs(bounds.step) < 2**31))
        and all(bound is None or _small(bound) for bound in (bounds.start, bounds.stop))
    )


@operation(operator.getitem, a_sequence, _a_slice)
def _slice(path: Path, sequence: Any, bounds: slice) -> Any:
    start, stop, length = bounds.start, bounds.stop, None
    if not any(isinstance(each, Column) for each in (sequence, start, stop)):
        return holding(sequence.items[bounds])
    present(path, start, stop)
    sequence, step = as_lists(path, sequence), bounds.step or 1
    if step == 1 and isinstance(stop, Offset) and stop.base == start:
        length = stop.distance
    elif step == 1 and type(stop) is int and type(start or 0) is int:
        length = stop - (start or 0)
    result = path.compute(sequence.dtype, per_list.sliced, sequence, start, stop, step)
    likely = length if length and 0 < length <= _MOST_COMPARED else None
    return replace(result, container=sequence.kind, likely_length=likely)


@operation(operator.getitem, text, _a_slice)
def _some_characters(path: Path, whole: Any, bounds: slice) -> Any:
    if bounds.step not in (None, 1):
        return apply(path, str.join, "", _slice(path, apply(path, list, whole), bounds))
    start, stop = bounds.start or 0, _LARGEST_INDEX if bounds.stop is None else bounds.stop
    present(path, start, stop)
    from_the_start = all(type(bound) is int and bound >= 0 for bound in (start, stop))

    def sliced(x: pl.Expr, *ends: pl.Expr) -> pl.Expr:
        size = x.str.len_chars().cast(INT)
        first, end = (
            at if from_the_start else pl.when(at < 0).then(at + size).otherwise(at).clip(0, size)
            for at in ends
        )
        return x.str.slice(first, (end - first).clip(0))

    return path.let(TEXT, sliced, packed(path, whole), start, stop)


def index_in(path: Path, items: Any, value: Any) -> Column:
    """That of the first item that equals the value, or null."""
    items, sought = as_lists(path, items), packed(path, value)
    inner = items.dtype.inner
    if inner == NONE:
        return path.let(INT, lambda none: none.cast(INT), None)
    if inner != sought.dtype or not layout.is_comparable(inner):
        raise Refusal(f"a {kind_of(value).__name__} is compared with items of another type")
    return path.compute(INT, per_list.index_of, items, sought)


def is_found(path: Path, index: Column) -> Column:
    return path.compute(BOOL, pl.Series.is_not_null, index)


def require_hashable(column: Column) -> None:
    """For lists, it is about their items."""
    if not layout.is_hashable(getattr(column.dtype, "inner", column.dtype)):
        raise LeftToPython("a list or dict is used as a key")


@operation(list.index, a_sequence, anything)
@operation(tuple.index, a_sequence, anything)
def _index(path: Path, items: Any, value: Any) -> Column:
    path.require_true(ValueError, is_found(path, index := index_in(path, items, value)))
    return index


@operation(operator.contains, lambda x: isinstance(x, Once), anything, takes_none=True)
def _among_iterated(path: Path, items: Once, value: Any) -> Any:
    return apply(path, operator.contains, items.items, value)


@operation(operator.contains, fixed(Composite), anything, takes_none=True)
def _among_parts(path: Path, parts: Composite, value: Any) -> Any:
    if parts.kind is dict:
        return apply(path, operator.contains, dict.fromkeys(parts.items), value)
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


@operation(operator.contains, lists, anything, takes_none=True)
@operation(operator.contains, fixed(Unordered, tuple, list, set, frozenset, dict), anything)
def _among_items(path: Path, container: Any, value: Any) -> Any:
    if not issubclass(kind_of(container), tuple | list):
        require_hashable(packed(path, holding((value,))))
    items = container.items if isinstance(container, Unordered) else container
    if type(items) in (tuple, list) and len(items) <= _MOST_COMPARED:
        return _among_parts(path, Composite(items), value)
    return is_found(path, index_in(path, items, value))


def _looked_up(path: Path, table: dict[Any, Any], key: Any) -> Any:
    if _a_key(key):
        present(path, key)
        keys = _equal_to(key, table)
        values, known = (
            [table[own] for own in keys.values()],
            pl.Series(list(keys), dtype=key.dtype),
        )
        numbers = pl.int_range(len(known), eager=True)
        index = path.let(INT, lambda x: x.replace_strict(known, numbers, default=None), key)
    else:
        values, index = list(table.values()), index_in(path, list(table), key)
    if (column := path.remembered(lambda name: layout.inferred(values))) is None:
        raise Refusal("columns can't hold the values of this dict")
    found = path.compute(column.dtype, column.gather, index)
    return unpacked(path, replace(found, optional=column.has_nulls()))


@operation(operator.getitem, fixed(tuple, list), of(int))
def _look_up_by_index(path: Path, items: Any, index: Column) -> Any:
    table = dict(enumerate(items)) | dict(enumerate(items, -len(items)))
    path.require(IndexError, lambda found: found, _among(path, table, index))
    return _looked_up(path, table, index)


@operation(operator.contains, lambda value: type(value) is range and value.step == 1, of(int))
def _in_range(path: Path, numbers: range, value: Column) -> Column:
    return path.let(BOOL, lambda x, a, b: (a <= x) & (x < b), value, numbers.start, numbers.stop)


@operation(operator.getitem, fixed(dict), anything)
def _look_up(path: Path, table: dict[Any, Any], key: Any) -> Any:
    path.require_true(KeyError, apply(path, operator.contains, table, key))
    return _looked_up(path, table, key)


@operation(dict.get, sized(dict), anything, takes_none=True)
@operation(dict.get, sized(dict), anything, anything, takes_none=True)
def _get(path: Path, table: Any, key: Any, default: Any = None) -> Any:
    if not path.decide(apply(path, operator.contains, table, key)):
        return default
    if type(table) is dict and isinstance(key, Symbol):
        return _looked_up(path, table, key)
    return apply(path, operator.getitem, table, key)
