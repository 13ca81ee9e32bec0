"""Python's values as Polars columns, and back.

A list of any length is a list, whose elements are never null. Other containers are structs, and
the names of their fields tell which:

    (0, (1      a tuple
    [0, [1      a list of a fixed length
    {x, {y      a dict with the fixed keys "x" and "y"
    :           a dict with any keys. The field is the list of its items
    |, |0, |1   a union: values of several types. The first field says which other one holds each
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import accumulate, chain, pairwise, repeat, starmap
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler.lists import Lists, numbers
from keyfold.compiler.symbols import DTYPES, INT, NONE
from keyfold.types.objects import CONVERSION_ERRORS

ITEMS, TAG = ":", "|"

_MARKS: dict[type, str] = {tuple: "(", list: "[", dict: "{"}
_SLICE = 10_000
_MOST_FIELDS, _DEEPEST = 50, 6


def field_names(container: Any) -> list[str]:
    labels = container if type(container) is dict else range(len(container))
    return [f"{_MARKS[type(container)]}{label}" for label in labels]


def container_of(names: Sequence[str], items: Iterable[Any]) -> Any:
    if names[0][0] == _MARKS[dict]:
        return {name[1:]: item for name, item in zip(names, items, strict=True)}
    return tuple(items) if names[0][0] == _MARKS[tuple] else list(items)


def mark_of(dtype: Any) -> str:
    """Which of the containers a struct is. Any other type has no mark."""
    return dtype.fields[0].name[0] if isinstance(dtype, pl.Struct) else ""


def alternatives(dtype: Any) -> list[Any]:
    return [field.dtype for field in dtype.fields[1:]] if mark_of(dtype) == TAG else [dtype]


def is_hashable(dtype: Any) -> bool:
    if isinstance(dtype, pl.Struct):
        return mark_of(dtype) in "(|" and all(is_hashable(f.dtype) for f in dtype.fields)
    return not isinstance(dtype, pl.List)


def is_comparable(dtype: Any) -> bool:
    """Whether Python's order and equality of its values are those of its leaves, one by one."""
    if isinstance(dtype, pl.Struct):
        return mark_of(dtype) in "([" and all(is_comparable(f.dtype) for f in dtype.fields)
    return not isinstance(dtype, pl.List)


def leaves(column: pl.Series) -> list[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        return [leaf for field in column.struct.unnest() for leaf in leaves(field)]
    return [column]


def from_leaves(dtype: Any, remaining: Iterator[pl.Series]) -> pl.Series:
    if isinstance(dtype, pl.Struct):
        return struct({field.name: from_leaves(field.dtype, remaining) for field in dtype.fields})
    return next(remaining)


def struct(fields: dict[str, pl.Series]) -> pl.Series:
    return pl.DataFrame(fields).to_struct()


def common(dtypes: Iterable[Any], nullable: bool = True) -> pl.DataType:
    """One type for the values of all these. If it is `nullable`, a null may stand for None."""
    found: list[Any] = []
    for dtype in sorted({each for given in dtypes for each in alternatives(given)}, key=str):
        for number, other in enumerate(found):
            if (both := _without_a_union(other, dtype, nullable)) is not None:
                found[number] = both
                break
        else:
            found.append(dtype)
    if len(found) < 2:
        return next(iter(found), NONE)
    return pl.Struct({TAG: INT} | {f"{TAG}{n}": own for n, own in enumerate(found)})


def pair_type(dtypes: Iterable[Any]) -> pl.DataType:
    """One type for all these types of pairs, which is still that of a pair."""
    parts = zip(*([field.dtype for field in dtype.fields] for dtype in dtypes), strict=True)
    return pl.Struct(dict(zip(field_names((0, 1)), map(common, parts), strict=True)))


def _without_a_union(a: Any, b: Any, nullable: bool = True) -> Any:
    if a == b:
        return a
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(common({a.inner, b.inner} - {NONE}, nullable=False))
    if TAG in (mark_of(a), mark_of(b)):
        return common([a, b])
    if mark_of(a) and mark_of(b) and list(a.to_schema()) == list(b.to_schema()):
        fields = {name: _without_a_union(own, b.to_schema()[name]) for name, own in a}
        return None if any(own is None for own in fields.values()) else pl.Struct(fields)
    if nullable and NONE in (a, b) and not (a.is_nested() or b.is_nested()):
        return a if b == NONE else b
    return None


def converted(column: pl.Series, dtype: Any) -> pl.Series:
    """To a type that is `common` to its own and others."""
    if column.dtype == dtype:
        return column
    if mark_of(column.dtype) == TAG:
        rows, parts = zip(*by_alternative(column), strict=True)
        return interleaved(rows, [converted(part, dtype) for part in parts])
    if mark_of(dtype) == TAG:
        options = alternatives(dtype)
        fitting = (n for n, o in enumerate(options) if _without_a_union(o, column.dtype) == o)
        tag = options.index(column.dtype) if column.dtype in options else next(fitting)
        parts = tuple(
            converted(column, own) if n == tag else pl.Series(dtype=own).clear(len(column))
            for n, own in enumerate(options)
        )
        tags = pl.repeat(tag, len(column), dtype=INT, eager=True)
        return struct(dict(zip(dtype.to_schema(), (tags, *parts), strict=True)))
    if isinstance(dtype, pl.Struct):
        return struct({name: converted(column.struct.field(name), own) for name, own in dtype})
    if isinstance(dtype, pl.List) and column.dtype != pl.List(NONE):
        lists = Lists.of(column)
        return Lists(converted(lists.elements, dtype.inner), lists.lengths).column
    return column.cast(dtype)


def united(columns: Sequence[pl.Series], nullable: bool = True) -> pl.Series:
    """End to end, whatever their types."""
    dtype = common((column.dtype for column in columns), nullable)
    return pl.concat(converted(column, dtype) for column in columns)


def by_alternative(column: pl.Series) -> list[tuple[pl.Series, pl.Series]]:
    """For each type of a union, the numbers of its rows and their values."""
    if mark_of(column.dtype) != TAG:
        return [(numbers(len(column)), column)]
    tags, *fields = column.struct.unnest()
    tags = tags.fill_null(0)  # inside another union's unused field
    rows = ((tags == tag).arg_true() for tag in range(len(fields)))
    return [(own, field.gather(own)) for own, field in zip(rows, fields, strict=True)]


def interleaved(rows: Sequence[pl.Series], parts: Sequence[pl.Series]) -> pl.Series:
    """One column from parts of it, each with the numbers of its rows."""
    targets = pl.concat(rows)
    order = pl.zeros(len(targets), pl.UInt32, eager=True).scatter(targets, numbers(len(targets)))
    return pl.concat(parts).gather(order)


def to_python(column: pl.Series) -> Iterator[Any]:
    """Only a slice at a time is held as objects."""
    if column.dtype.is_nested() and (objects := by_kernel(column)):
        found: Iterator[Any] = iter(objects)
        return found
    starts = range(0, len(column), _SLICE)
    return chain.from_iterable(_objects(column.slice(start, _SLICE)) for start in starts)


def by_kernel(column: pl.Series) -> Any:
    """The kernel's iterator over the values, if it is on and knows their type."""
    if not kernel.is_on():
        return None
    from keyfold._kernel import objects_in

    return objects_in(for_the_kernel(column))


def for_the_kernel(column: pl.Series) -> pl.DataFrame:
    """Polars exports a column of nothing but None with a buffer too many, so it gets a type."""

    def typed(dtype: Any) -> Any:
        if isinstance(dtype, pl.Struct):
            return pl.Struct({name: typed(own) for name, own in dtype})
        if isinstance(dtype, pl.List):
            return pl.List(typed(dtype.inner))
        return pl.Boolean() if dtype == NONE else dtype

    dtype = typed(column.dtype)
    return (column if dtype == column.dtype else column.cast(dtype)).rechunk().to_frame()


def _objects(column: pl.Series) -> Iterable[Any]:
    if isinstance(column.dtype, pl.List):
        lists = Lists.of(column)
        bounds = pairwise(accumulate(lists.lengths.to_list(), initial=0))
        return map(list(_objects(lists.elements)).__getitem__, starmap(slice, bounds))
    if not (mark := mark_of(column.dtype)):
        return column.to_list()
    if mark == TAG:
        sources = [iter(_objects(values)) for _, values in by_alternative(column)]
        return map(next, map(sources.__getitem__, column.struct.field(TAG).to_list()))
    if mark == ITEMS:
        return map(dict, _objects(column.struct.field(ITEMS)))
    rows = zip(*map(_objects, column.struct.unnest()), strict=True)
    if mark == _MARKS[dict]:
        return map(dict, map(zip, repeat([name[1:] for name in column.struct.fields]), rows))
    return rows if mark == _MARKS[tuple] else map(list, rows)


def from_python(values: Sequence[Any], dtype: Any) -> pl.Series | None:
    """A column from which `to_python` gives the same values, if there is one of this type."""
    kinds, mark = set(map(type, values)), mark_of(dtype)
    if mark == TAG:
        column = inferred(values)
        fits = column is not None and common([dtype, column.dtype]) == dtype
        return converted(column, dtype) if fits and column is not None else None
    if mark == ITEMS and kinds <= {dict}:
        items = from_python([list(own.items()) for own in values], dtype.fields[0].dtype)
        return None if items is None else struct({ITEMS: items})
    if mark:
        return _from_containers(values, dtype) if kinds <= _MARKS.keys() else None
    if isinstance(dtype, pl.List):
        elements = from_python(list(chain(*values)), dtype.inner) if kinds <= {list} else None
        return None if elements is None or elements.has_nulls() else _as_lists(values, elements)
    kinds -= {type(None)}
    if any(DTYPES.get(kind) != dtype for kind in kinds):
        return None
    present = (value for value in values if value is not None)
    if kinds == {float} and not all(map(math.isfinite, present)):
        return None
    if kinds == {datetime} and any(moment.tzinfo or moment.fold for moment in present):
        return None
    if kinds == {int} and max(map(abs, present)) >> 64:  # Polars may print a traceback for it
        return None
    with suppress(*CONVERSION_ERRORS):
        return pl.Series(values, dtype=dtype)
    return None


def _from_containers(values: Sequence[Any], dtype: Any) -> pl.Series | None:
    names = list(dtype.to_schema())
    shape = container_of(names, names)
    places = list(shape) if type(shape) is dict else range(len(names))
    if set(map(type, values)) - {type(shape)} or set(map(len, values)) - {len(names)}:
        return None
    if type(shape) is dict and any(list(value) != places for value in values):
        return None
    parts = {
        field.name: from_python(list(map(itemgetter(place), values)), field.dtype)
        for place, field in zip(places, dtype.fields, strict=True)
    }
    return _if_whole(parts)


def inferred(values: Sequence[Any], nullable: bool = True, depth: int = 0) -> pl.Series | None:
    """Like `from_python`, with whatever type the values need."""
    kinds = set(map(type, values)) - ({type(None)} if nullable else set())
    if not kinds & _MARKS.keys() and len(kinds) < 2:
        return from_python(values, DTYPES.get(next(iter(kinds), object), NONE))
    if depth > _DEEPEST:
        return None
    alike = defaultdict[Any, list[int]](list)
    for row, value in enumerate(values):
        alike[type(value), len(value) if type(value) is tuple else 0].append(row)
    if len(alike) == 1:
        return _inferred_containers(values, depth + 1)
    found = [inferred([values[row] for row in rows], True, depth) for rows in alike.values()]
    if len(parts := [part for part in found if part is not None]) < len(found):
        return None
    dtype = common((part.dtype for part in parts), nullable)
    rows = [pl.Series(own, dtype=pl.UInt32) for own in alike.values()]
    return interleaved(rows, [converted(part, dtype) for part in parts])


def _inferred_containers(values: Sequence[Any], depth: int) -> pl.Series | None:
    first = values[0]
    if type(first) is list:
        is_record = len(set(map(type, first))) > 1 and len(set(map(len, values))) == 1
    elif type(first) is dict:
        is_record = set(map(type, first)) == {str} and len(set(map(tuple, values))) == 1
        is_record = is_record and all(map(str.isprintable, first))
    else:
        is_record = bool(first)
    if is_record and len(first) <= _MOST_FIELDS:
        places = first if type(first) is dict else range(len(first))
        parts = (inferred(list(map(itemgetter(place), values)), True, depth) for place in places)
        return _if_whole(dict(zip(field_names(first), parts, strict=True)))
    if type(first) is dict:
        return _if_whole({ITEMS: inferred([list(own.items()) for own in values], True, depth)})
    elements = inferred(list(chain(*values)), False, depth) if type(first) is list else None
    return None if elements is None or elements.has_nulls() else _as_lists(values, elements)


def _as_lists(values: Sequence[Any], elements: pl.Series) -> pl.Series:
    return Lists(elements, pl.Series(list(map(len, values)), dtype=INT)).column


def _if_whole(parts: dict[str, Any]) -> pl.Series | None:
    return None if any(part is None for part in parts.values()) else struct(parts)
