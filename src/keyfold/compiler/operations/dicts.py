"""Dicts and sets whose keys differ from record to record."""

import operator
from collections import Counter, defaultdict
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler import layout, library, per_list
from keyfold.compiler.operations.containers import index_in, is_found, require_hashable
from keyfold.compiler.operations.folds import Values
from keyfold.compiler.operations.sequences import (
    as_sequence,
    field_of,
    in_order,
    inner_of,
    unpacked_into,
    whatever,
)
from keyfold.compiler.operations.table import (
    anything,
    apply,
    fixed,
    iterating,
    know,
    lists,
    of,
    operation,
)
from keyfold.compiler.packing import as_lists, element_at, packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    INT,
    NONE,
    Column,
    Dictionary,
    Reiterable,
    Symbol,
    Unordered,
    holding,
    is_sized,
    items_of,
    kind_of,
)


def a_dict(value: Any) -> bool:
    return isinstance(value, Dictionary) or is_sized(value, dict)


def pairs_of(table: Any) -> Any:
    if isinstance(table, Dictionary):
        return table.items
    return holding([holding(pair) for pair in items_of(table).items()])


def _require_keys(dtype: Any) -> None:
    require_hashable(Column("", pl.List(dtype)))
    if not layout.is_comparable(dtype):
        raise Refusal("the keys of a dict or set are of several types")


def by_key(path: Path, pairs: Any, how: str) -> Any:
    """See `per_list.by_key`."""
    pairs = as_lists(path, pairs)
    if (inner := inner_of(pairs)) == NONE:
        return []
    if layout.mark_of(inner) not in ("(", "[") or len(inner.fields) != 2:
        raise Refusal("a dict is compiled only for pairs of one type")
    key, value = (field.dtype for field in inner.fields)
    _require_keys(key)
    own = key, {"len": INT, "all": pl.List(value)}.get(how, value)
    dtype = pl.Struct(dict(zip(layout.field_names(own), own, strict=True)))
    if how == "all":
        field_of(path, pairs, 1)  # for its guard
    return path.compute(pl.List(dtype), per_list.by_key, pairs, how)


@iterating(dict)
@iterating(dict, whatever)
def _dict(path: Path, given: Any = (), /, **named: Any) -> Any:
    if isinstance(given, Dictionary) and not named:
        return Dictionary(given.items)
    if kind_of(given) is dict and not a_dict(given):
        raise Refusal("a copy of a JSON object isn't compiled", "Take the fields that you need.")
    pairs = pairs_of(given) if a_dict(given) else in_order(path, given)
    if not lists(pairs):
        with path.uncaught():
            known = [*(unpacked_into(path, pair, 2) for pair in items_of(pairs)), *named.items()]
        if not any(isinstance(key, Symbol) for key, _ in known):
            places = apply(path, dict, [(key, n) for n, (key, _) in enumerate(known)])
            return holding({key: known[n][1] for key, n in places.items()})
        pairs = holding([holding(tuple(pair)) for pair in known])
    elif named:
        raise Refusal("`dict` is compiled for pairs or for keywords, and not for both")
    return Dictionary(by_key(path, pairs, "last"))


@iterating(dict.fromkeys, whatever)
@iterating(dict.fromkeys, whatever, of(int, float, str, bool, type(None)))
def _from_keys(path: Path, keys: Any, value: Any = None) -> Any:
    return _dict(path, path.call(library.paired_with, keys, value))


operation(dict.copy, lambda table: a_dict(table) and kind_of(table) is dict)(lambda path, x: x)
know(Counter, defaultdict, callable_early=False)


@operation(defaultdict, lambda factory: any(factory is kind for kind in (int, float, list)))
def _with_a_default(path: Path, factory: type) -> Dictionary:
    return Dictionary([], defaultdict, factory)


@iterating(Counter)
@iterating(Counter, lambda items: not issubclass(kind_of(items), dict))
def _counter(path: Path, given: Any = ()) -> Dictionary:
    items = in_order(path, given)
    return Dictionary(by_key(path, apply(path, zip, items, items).items, "len"), Counter)


@operation(Counter.most_common, fixed(Dictionary))
@operation(Counter.most_common, fixed(Dictionary), of(int))
def _most_common(path: Path, counter: Dictionary, count: Any = None) -> Any:
    ordered = apply(path, sorted, counter.items, key=operator.itemgetter(1), reverse=True)
    stop = None if count is None else apply(path, max, count, 0)
    return apply(path, operator.getitem, ordered, slice(stop))


operation(dict.items, a_dict)(lambda path, table: Reiterable(pairs_of(table)))
operation(dict.keys, a_dict)(lambda path, table: Reiterable(as_sequence(path, table)))
operation(dict.values, a_dict)(lambda path, table: Reiterable(field_of(path, pairs_of(table), 1)))


def _index_of(path: Path, table: Any, key: Any) -> Column:
    require_hashable(packed(path, holding((key,))))
    return index_in(path, as_sequence(path, table), key)


@operation(operator.contains, fixed(Dictionary), anything, takes_none=True)
def _has(path: Path, table: Dictionary, key: Any) -> Any:
    return is_found(path, _index_of(path, table, key))


@operation(dict.get, fixed(Dictionary), anything, takes_none=True)
@operation(dict.get, fixed(Dictionary), anything, anything, takes_none=True)
def _get(path: Path, table: Any, key: Any, default: Any = None) -> Any:
    pairs, index = as_lists(path, pairs_of(table)), _index_of(path, table, key)
    if inner_of(pairs) == NONE or not path.decide(is_found(path, index)):
        return default
    return items_of(element_at(path, pairs, index))[1]


@operation(operator.getitem, a_dict, anything, takes_none=True)
def _item(path: Path, table: Any, key: Any) -> Any:
    absent = object()
    if (found := _get(path, table, key, absent)) is not absent:
        return found
    if kind_of(table) is defaultdict:
        raise LeftToPython("reading a defaultdict adds a key to it")
    if kind_of(table) is not Counter:
        raise Raised(KeyError)
    return 0


def _members(path: Path, given: Any) -> Any:
    if isinstance(items := as_sequence(path, given), Values):
        raise items.refusal()
    return items.items if isinstance(items, Unordered) else items


def _as_a_set(kind: type, path: Path, given: Any) -> Any:
    if not isinstance(items := _members(path, given), Symbol):
        return apply(path, kind, items)
    if kind_of(given) not in (set, frozenset):
        _require_keys(inner_of(items := as_lists(path, items)))
        items = path.compute(items.dtype, per_list.distinct, items)
    return Unordered(items, kind)


def union(path: Path, own: Any, other: Any) -> Any:
    both = (apply(path, list, _members(path, each)) for each in (own, other))
    return _as_a_set(kind_of(own), path, apply(path, operator.add, *both))


def _among(wanted: bool, path: Path, own: Any, other: Any) -> Any:
    if kind_of(other) not in (set, frozenset):
        other = _as_a_set(set, path, other)
    items = _members(path, own)
    if wanted and not isinstance(own, Symbol) and lists(others := _members(path, other)):
        items = as_lists(path, items)
        if items.dtype == others.dtype and inner_of(items) != pl.Float64:  # as 0.0 and -0.0 differ
            items, other = others, own
    kept = path.call(library.among, items, other, wanted)
    if wanted and lists(kept) and inner_of(kept) != pl.String and inner_of(kept) != INT:
        raise Refusal("an intersection is compiled for text and integers")
    return Unordered(as_lists(path, kept), kind_of(own))


def a_set(value: Any) -> bool:
    return anything(value) and kind_of(value) in (set, frozenset)


for _kind in set, frozenset:
    iterating(_kind, whatever)(partial(_as_a_set, _kind))
    for _name, _sign, _write in (
        ("union", operator.or_, union),
        ("intersection", operator.and_, partial(_among, True)),
        ("difference", operator.sub, partial(_among, False)),
    ):
        operation(getattr(_kind, _name), a_set, whatever)(_write)
        operation(_sign, a_set, a_set)(_write)
