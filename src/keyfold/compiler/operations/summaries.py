"""The built-ins that go through all items for their answer: sums, extremes and `sorted`."""

import heapq
import operator
from functools import partial, reduce
from typing import Any

import polars as pl

from keyfold.compiler import layout, library, per_list
from keyfold.compiler.operations.folds import Values
from keyfold.compiler.operations.logic import better
from keyfold.compiler.operations.numbers import require_finite
from keyfold.compiler.operations.sequences import as_sequence, inner_of, order_matters, whatever
from keyfold.compiler.operations.table import (
    anything,
    apply,
    integer,
    iterating,
    lists,
    number,
    of,
    operation,
    present,
    real,
    several,
)
from keyfold.compiler.packing import as_lists, element_at, packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    TEXT,
    Column,
    Symbol,
    Unordered,
    holding,
    items_of,
    kind_of,
)

_SUM_COMPENSATES = sum([1e100, 1.0, -1e100]) == 1.0
_NO_DEFAULT = object()
BEATS = {max: operator.gt, min: operator.lt}


def added(path: Path, given: Any, first: Any, is_sum: bool = False) -> Any:
    """`first` and then each item, by `+` or by `sum`."""
    if isinstance(items := as_sequence(path, given), Values):
        return items.added(path, first)
    if is_unordered := isinstance(items, Unordered):
        items = as_lists(path, items.items)
    inner = inner_of(items) if lists(items) else None
    if inner == NONE:
        return first
    if inner in (INT, BOOL) and kind_of(first) is int:
        total = path.unless_null(path.compute(INT, per_list.sums, items), "a sum passes 64 bits")
        return apply(path, operator.add, first, total) if first else total
    if is_unordered:
        raise order_matters()
    if inner == TEXT and kind_of(first) is str:
        return apply(path, operator.add, first, apply(path, str.join, "", items))
    if (inner == FLOAT and number(first)) or (inner in (INT, BOOL) and real(first)):
        if not real(first) and not path.decide(apply(path, bool, items)):
            return first
        present(path, first)
        add_up = per_list.one_by_one if _SUM_COMPENSATES and not is_sum else sum
        total = path.compute(FLOAT, per_list.added_in_order, items, packed(path, first), add_up)
        return require_finite(path, total)
    if is_sum and _SUM_COMPENSATES and (inner or any(map(real, [first, *items_of(items)]))):
        if inner or not all(map(real, items_of(items))) or not (real(first) or first == 0):
            raise Refusal("`sum` is compiled for integers or for floats, and not for both")
        return path.call(library.compensated_sum, items, first)
    return path.call(library.reduced, operator.add, items, first)


@iterating(sum, whatever)
@iterating(sum, whatever, lambda start: anything(start) and kind_of(start) is not str)
def _sum(path: Path, items: Any, start: Any = 0) -> Any:
    return added(path, items, start, is_sum=True)


def _some(wanted: bool, path: Path, given: Any) -> Any:
    """`any` looks for a true item, and `all` for a false one."""
    items = as_sequence(path, given)
    if not lists(items := items.items if isinstance(items, Unordered) else items):
        if isinstance(items, Values):
            raise items.refusal()
        truths = [apply(path, bool, value) for value in items_of(items)]
        if not any(isinstance(truth, Symbol) for truth in truths):
            return any(truths) if wanted else all(truths)
        return path.let(BOOL, pl.any_horizontal if wanted else pl.all_horizontal, *truths)
    truths = items if inner_of(items) == BOOL else path.call(library.results_of, bool, items)
    count = added(path, truths, 0)
    if wanted:
        return apply(path, operator.gt, count, 0)
    return apply(path, operator.eq, count, apply(path, len, items))


iterating(any, whatever)(partial(_some, True))
iterating(all, whatever)(partial(_some, False))
for _kind in list, tuple:
    operation(_kind.count, anything, anything, takes_none=True)(
        lambda path, items, value: path.call(library.count, items, value)
    )


def _with_keys(path: Path, items: Any, key: Any) -> tuple[Any, Any]:
    """The items and their keys. A set will do if no two keys are equal."""
    if isinstance(items, Values):
        raise items.refusal()
    given, items = items, items.items if isinstance(items, Unordered) else items
    keys = items if key is None else path.call(library.results_of, key, items)
    if isinstance(given, Unordered) and not (key is None and _are_alike_if_equal(path, given)):
        counts = (apply(path, len, each) for each in (keys, apply(path, set, keys)))
        with path.uncaught():
            is_free_of_ties = apply(path, operator.eq, *counts)
            if is_free_of_ties is not True:
                path.guard_true(packed(path, is_free_of_ties), "the order of a set decides a tie")
    return items, keys


def _are_alike_if_equal(path: Path, items: Unordered) -> bool:
    """As 0.0 and -0.0 aren't."""
    empty = pl.Series(dtype=inner_of(as_lists(path, items.items)))
    return items.kind is set or all(leaf.dtype != FLOAT for leaf in layout.leaves(empty))


def _comparable(path: Path, keys: Any) -> Column:
    column = as_lists(path, keys)
    if not layout.is_comparable(inner := inner_of(column)):
        raise Refusal("only numbers, text, dates and tuples of them, all of one type, are ordered")
    if inner.is_nested():
        path.guard_true(path.compute(BOOL, per_list.lack_none, column), "None is compared")
    return column


@iterating(sorted, whatever)
def _sorted(path: Path, given: Any, *, key: Any = None, reverse: Any = False) -> Any:
    if not integer(reverse):
        raise LeftToPython
    reverse = path.decide(apply(path, bool, reverse))
    items, keys = _with_keys(path, as_sequence(path, given), key)
    if not isinstance(keys, Symbol) and not lists(items):
        order = apply(path, sorted, range(len(keys)), key=keys.__getitem__, reverse=reverse)
        return holding([items_of(items)[index] for index in order])
    column, keys = as_lists(path, items), _comparable(path, keys)
    if inner_of(column) == NONE:
        return []
    result = path.compute(column.dtype, per_list.sorted_by, column, keys, reverse)
    if lists(items):
        return result
    return holding([element_at(path, result, index) for index in range(len(items_of(items)))])


def _first_few(reverse: bool, path: Path, count: Any, items: Any, key: Any = None) -> Any:
    ordered = _sorted(path, items, key=key, reverse=reverse)
    return apply(path, operator.getitem, ordered, slice(apply(path, max, count, 0)))


_function: Any
for _function in heapq.nlargest, heapq.nsmallest:
    _write = partial(_first_few, _function is heapq.nlargest)
    iterating(_function, of(int), whatever)(_write)
    iterating(_function, of(int), whatever, whatever)(_write)


def extreme(
    function: Any, path: Path, *given: Any, key: Any = None, default: Any = _NO_DEFAULT
) -> Any:
    if len(given) > 1 and default is not _NO_DEFAULT:
        raise Raised(TypeError)
    items = as_sequence(path, given[0]) if len(given) == 1 else holding(given)
    if isinstance(items, Values) and key is None:
        return items.folded(path, function.__name__)
    items, keys = _with_keys(path, items, key)
    if default is _NO_DEFAULT:
        path.require_true(ValueError, apply(path, bool, items))
    elif not path.decide(apply(path, bool, items)):
        return default
    if key is None and not lists(items):
        return reduce(partial(better, BEATS[function], path), items_of(items))
    if key is None and inner_of(items) == INT:
        return path.compute(INT, per_list.extremes, items, function.__name__)
    index = path.compute(INT, per_list.index_of_best, _comparable(path, keys), function.__name__)
    return element_at(path, as_lists(path, items), index)


for _function in min, max:
    iterating(_function, whatever)(partial(extreme, _function))
    operation(_function, anything, anything, several(anything))(partial(extreme, _function))
