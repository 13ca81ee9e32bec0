"""Whatever can be iterated, and the built-ins that make one such thing of another."""

import functools
import itertools
import operator
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.compiler import layout, library, per_list
from keyfold.compiler.operations.folds import Values
from keyfold.compiler.operations.numbers import within
from keyfold.compiler.operations.table import (
    MOST_CONSTANTS,
    anything,
    apply,
    fixed,
    iterating,
    know,
    lists,
    of,
    operation,
    present,
    several,
    sized,
)
from keyfold.compiler.operations.text import TEXTS
from keyfold.compiler.packing import as_lists, packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    INT,
    Column,
    Dictionary,
    Once,
    Reiterable,
    Restricted,
    Symbol,
    Unordered,
    holding,
    is_sized,
    items_of,
    kind_of,
)

_MOST_ZIPPED = 64


def whatever(value: Any) -> bool:
    return True


def as_sequence(path: Path, value: Any) -> Any:
    """A tuple or list of a known size, a column of lists, `Unordered` or `Values`."""
    items = items_of(value)
    if isinstance(value, Once):
        return as_sequence(path, value.items)
    if lists(value) or is_sized(value, tuple, list) or isinstance(value, Unordered | Values):
        return value
    if isinstance(value, Dictionary):
        return field_of(path, value.items, 0)
    if isinstance(value, Column) and value.kind is str:
        present(path, value)
        return path.let(TEXTS, lambda x: x.str.split("").list.filter(pl.element() != ""), value)
    if type(items) in (dict, str, range, set, frozenset) and len(items) < MOST_CONSTANTS:
        # A set's order differs between two copies of it.
        return Unordered(list(items)) if isinstance(items, set | frozenset) else list(items)
    if isinstance(value, Restricted):
        raise value.refusal()
    if value is None or kind_of(value) in (int, float, bool):
        raise LeftToPython(f"a {kind_of(value).__name__} is iterated")
    raise Refusal(f"iterating this {kind_of(value).__name__} isn't compiled")


def in_order(path: Path, value: Any) -> Any:
    """A tuple or list of a known size, or a column of lists."""
    if isinstance(items := as_sequence(path, value), Unordered):
        raise order_matters()
    if isinstance(items, Values):
        raise items.refusal()
    return items


def order_matters() -> Refusal:
    return Refusal("the result depends on the order of a set", "Use `sorted(...)` of it.")


def inner_of(column: Column) -> Any:
    assert isinstance(column.dtype, pl.List)
    return column.dtype.inner


def field_of(path: Path, pairs: Any, number: int) -> Any:
    """The keys or the values of a dict's items."""
    if lists(pairs) and layout.mark_of(inner := inner_of(pairs)) == "(":
        own = path.compute(
            pl.List(dtype := inner.fields[number].dtype), per_list.field, pairs, number
        )
        if not dtype.is_nested():
            path.guard_true(
                path.compute(pl.Boolean(), per_list.lack_none, own), "a list holds None"
            )
        return own
    return path.call(library.column_of, pairs, number)


def items_for(path: Path, value: Any, count: int = 0) -> list[Any]:
    """Its items one by one, for `*value`. It is likely to have `count` of them."""
    if not lists(items := in_order(path, value)):
        return list(items_of(items))
    if not (count := count or items.likely_length):
        raise Refusal("`*` is compiled only for a known number of arguments", "Unpack them first.")
    path.guard_true(apply(path, operator.eq, apply(path, len, items), count))
    return [apply(path, operator.getitem, items, index) for index in range(count)]


def unpacked_into(path: Path, value: Any, count: int, star: int | None = None) -> list[Any]:
    """For `count` targets, of which the one at `star` takes the rest."""
    length = apply(path, len, items := in_order(path, value))
    test, least = (operator.eq, count) if star is None else (operator.ge, count - 1)
    path.require_true(ValueError, apply(path, test, length, least))
    indexes: list[Any] = list(range(count))
    if star is not None:
        after = star + 1 - count
        indexes[star:] = slice(star, after or None), *range(after, 0)
        items = apply(path, list, items)
    return [apply(path, operator.getitem, items, index) for index in indexes]


def split_first(path: Path, iterator: Once, *default: Any) -> tuple[Any, Once]:
    """What `next` gives, and what it leaves."""
    items = in_order(path, iterator)
    if not path.decide(apply(path, bool, items)):
        if len(default) != 1:
            raise Raised(TypeError if default else StopIteration)
        return default[0], Once([])
    first, rest = (apply(path, operator.getitem, items, at) for at in (0, slice(1, None)))
    return first, Once(rest)


operation(next, fixed(Once), several(anything), takes_none=True)(
    lambda path, *given: split_first(path, *given)[0]
)
iterating(iter, whatever)(lambda path, items: Once(as_sequence(path, items)))


def _as(kind: type, path: Path, given: Any) -> Any:
    items = as_sequence(path, given)
    if isinstance(items, Column | Unordered | Values):
        return replace(items, container=kind)
    return holding(kind(items_of(items)))


for _kind in list, tuple:
    iterating(_kind, whatever)(functools.partial(_as, _kind))
operation(list.copy, anything)(lambda path, items: items)


@operation(range, of(int))
@operation(range, of(int), of(int))
@operation(range, of(int), of(int), lambda step: type(step) is int and 0 < abs(step) < 2**40)
def _range(path: Path, *bounds: Any) -> Reiterable:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    within(path, 2**60, start, stop)
    ends = packed(path, start), packed(path, stop)
    return Reiterable(path.compute(pl.List(INT), per_list.ranges, *ends, step))


@iterating(zip, several(whatever))
def _zip(path: Path, *given: Any, strict: bool = False) -> Once:
    sequences = [in_order(path, each) for each in given]
    lengths = [apply(path, len, each) for each in sequences]
    for length in lengths[1:] if apply(path, bool, strict) is not False else ():
        with path.uncaught():
            path.require_true(ValueError, apply(path, operator.eq, length, lengths[0]))
    count = min((n for n in lengths if type(n) is int), default=None if given else 0)
    if count is not None and count <= _MOST_ZIPPED:
        with path.uncaught():  # a list that is shorter than a constant is left to Python
            rows = [[apply(path, operator.getitem, x, n) for x in sequences] for n in range(count)]
        return Once(holding([holding(tuple(row)) for row in rows]))
    columns = tuple(as_lists(path, each) for each in sequences)
    dtype = pl.Struct(dict(zip(layout.field_names(columns), map(inner_of, columns), strict=True)))
    return Once(path.compute(pl.List(dtype), per_list.zipped, *columns))


def transposed(path: Path, given: Any, strict: Any = False) -> Once:
    """`zip(*given)`."""
    if isinstance(rows := as_sequence(path, given), Values) and is_sized(rows.each, tuple, list):
        return Once(
            holding([replace(rows.of(part), container=tuple) for part in items_of(rows.each)])
        )
    if not lists(rows := in_order(path, rows)):
        return _zip(path, *items_of(rows), strict=strict)
    if layout.mark_of(inner := inner_of(rows)) not in ("(", "["):
        raise Refusal("`zip(*rows)` is compiled for rows of one length")
    if not path.decide(apply(path, bool, rows)):
        return Once([])
    columns = (field_of(path, rows, number) for number in range(len(inner.fields)))
    return Once(holding([replace(column, container=tuple) for column in columns]))


@iterating(enumerate, whatever)
@iterating(enumerate, whatever, of(int))
def _enumerate(path: Path, given: Any, start: Any = 0) -> Once:
    length = apply(path, len, items := in_order(path, given))
    stop = apply(path, operator.add, length, start) if start else length
    return _zip(path, apply(path, range, start, stop), items)


@operation(reversed, lambda x: fixed(Reiterable, Dictionary)(x) or lists(x) or of(str)(x))
@operation(reversed, sized(tuple, list, dict))
def _reversed(path: Path, given: Any) -> Once:
    return Once(apply(path, operator.getitem, in_order(path, given), slice(None, None, -1)))


know(map, filter, functools.reduce, callable_early=False)
iterating(map, whatever, whatever)(lambda path, f, items: path.call(library.mapped, f, items))
iterating(map, whatever, whatever, whatever)(
    lambda path, f, a, b: path.call(library.mapped_in_pairs, f, _zip(path, a, b))
)
iterating(filter, whatever, whatever)(
    lambda path, f, items: path.call(library.filtered, bool if f is None else f, items)
)


@iterating(functools.reduce, whatever, whatever)
@iterating(functools.reduce, whatever, whatever, anything)
def _reduce(path: Path, function: Any, items: Any, *first: Any) -> Any:
    if not first:
        with path.uncaught():
            *first, items = split_first(path, Once(items))  # type: ignore[assignment]
    return path.call(library.reduced, function, items, *first)


iterating(itertools.chain, several(whatever))(
    lambda path, *parts: path.call(library.chained, holding([in_order(path, p) for p in parts]))
)
iterating(itertools.chain.from_iterable, whatever)(
    lambda path, parts: path.call(library.chained, parts)
)
iterating(itertools.product, whatever, whatever)(
    lambda path, *parts: path.call(library.product, *(in_order(path, part) for part in parts))
)
_SELECTIONS = {
    (itertools.combinations, 2): library.pairs,
    (itertools.combinations, 3): library.triples,
    (itertools.permutations, 2): library.ordered_pairs,
}
for (_function, _size), _own in _SELECTIONS.items():
    iterating(
        _function, whatever, functools.partial(lambda n, r: type(r) is int and r == n, _size)
    )(functools.partial(lambda own, path, items, r: path.call(own, in_order(path, items)), _own))


@iterating(itertools.pairwise, whatever)
def _pairwise(path: Path, given: Any) -> Once:
    items = in_order(path, given)
    return _zip(path, items, apply(path, operator.getitem, items, slice(1, None)))


@iterating(itertools.islice, whatever, several(lambda n: n is None or (type(n) is int and n >= 0)))
def _islice(path: Path, given: Any, *bounds: Any) -> Once:
    return Once(apply(path, operator.getitem, in_order(path, given), slice(*bounds)))


@iterating(str.join, of(str), whatever)
def _join(path: Path, glue: Any, given: Any) -> Any:
    if isinstance(glue, Symbol):
        raise Refusal("`join` is compiled for a constant separator")
    if lists(items := in_order(path, given)) and items.dtype == TEXTS:
        return path.let(TEXTS.inner, lambda x, between: x.list.join(between), items, glue)
    if lists(items) or not all(map(of(str), parts := items_of(items))):
        raise LeftToPython("`join` gets something other than text")
    if not isinstance(items, Symbol):
        return glue.join(items)
    present(path, *parts)
    return path.let(TEXTS.inner, lambda *xs: pl.concat_str(xs, separator=glue), *parts)
