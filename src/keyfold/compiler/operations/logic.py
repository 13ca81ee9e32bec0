"""Truth, equality and order."""

import operator
from collections.abc import Callable
from datetime import date, datetime
from functools import partial, reduce
from typing import Any

import polars as pl

from keyfold.compiler.ir import BOOL, Column, Composite, Symbol, holding, items_of, kind_of
from keyfold.compiler.operations.numbers import as_float, as_int
from keyfold.compiler.operations.table import (
    anything,
    apply,
    fixed,
    integer,
    lists,
    number,
    of,
    operation,
    sized,
    text,
)
from keyfold.compiler.paths import Path

scalar = of(bool, int, float, str, date, datetime, type(None))
_TRUTH: dict[type, Callable[[pl.Expr], pl.Expr]] = {
    bool: lambda x: x,
    int: lambda x: x != 0,
    float: lambda x: x != 0,
    str: lambda x: x != "",
    list: lambda x: x.list.len() > 0,
}


@operation(bool, scalar, takes_none=True)
@operation(bool, lists)
def _truth(path: Path, value: Column) -> Column:
    if value.kind is bool and not value.optional:
        return value
    test = _TRUTH.get(value.kind, pl.Expr.is_not_null)
    return path.let(BOOL, lambda x: test(x).fill_null(False), value)


operation(bool, fixed(Composite))(lambda path, parts: True)


@operation(operator.not_, anything, takes_none=True)
def _not(path: Path, value: Any) -> Any:
    truth = apply(path, bool, value)
    return path.let(BOOL, pl.Expr.not_, truth) if isinstance(truth, Column) else not truth


@operation(operator.is_, anything, fixed(type(None)), takes_none=True)
def _is_none(path: Path, value: Symbol, none: None) -> Any:
    if isinstance(value, Column) and value.optional:
        return path.let(BOOL, pl.Expr.is_null, path.packed(value))
    return False


@operation(operator.is_, scalar, fixed(bool), takes_none=True)
def _is_bool(path: Path, value: Column, wanted: bool) -> Any:
    return value.kind is bool and path.let(BOOL, pl.Expr.eq_missing, value, wanted)


@operation(isinstance, anything, fixed(type, tuple), takes_none=True)
def _is_instance(path: Path, value: Symbol, kinds: Any) -> bool:
    is_none = path.decide(_is_none(path, value, None))
    return issubclass(type(None) if is_none else value.kind, kinds)


def _compare(kernel: Any, path: Path, a: Any, b: Any) -> Column:
    if number(a) and number(b):
        common = as_int if integer(a) and integer(b) else as_float
        a, b = common(path, a), common(path, b)
    return path.let(BOOL, kernel, a, b)


@operation(operator.eq, scalar, scalar, takes_none=True)
def _equal(path: Path, a: Any, b: Any) -> Any:
    if kind_of(a) is kind_of(b) or (number(a) and number(b)):
        return _compare(pl.Expr.eq_missing, path, a, b)
    return all(path.decide(apply(path, operator.is_, side, None)) for side in (a, b))


@operation(operator.eq, sized(tuple), sized(tuple))
def _equal_tuples(path: Path, a: Any, b: Any) -> Any:
    a, b = items_of(a), items_of(b)
    each = partial(apply, path, operator.eq)
    return len(a) == len(b) and apply(path, all, holding(list(map(each, a, b))))


@operation(operator.ne, anything, anything, takes_none=True)
def _unequal(path: Path, a: Any, b: Any) -> Any:
    return apply(path, operator.not_, apply(path, operator.eq, a, b))


for _order in operator.lt, operator.le, operator.gt, operator.ge:
    for _kind in number, text, of(date), of(datetime):  # UTF-8 sorts as code points do
        operation(_order, _kind, _kind)(partial(_compare, _order))


def _better(beats: Any, path: Path, first: Any, second: Any) -> Any:
    wins = apply(path, beats, second, first)
    if isinstance(wins, Column) and kind_of(first) is kind_of(second):
        dtype = (first if isinstance(first, Column) else second).dtype
        return path.let(dtype, lambda w, a, b: pl.when(w).then(b).otherwise(a), wins, first, second)
    return second if path.decide(wins) else first


def _extreme(beats: Any, path: Path, *values: Any) -> Any:
    return reduce(partial(_better, beats, path), values)


for _function, _beats in (max, operator.gt), (min, operator.lt):
    operation(_function, scalar, scalar)(partial(_extreme, _beats))
    operation(_function, scalar, scalar, scalar)(partial(_extreme, _beats))
    operation(_function, sized(tuple, list))(
        lambda path, xs, b=_beats: _extreme(b, path, *xs.items)
    )


def _some(found: bool, path: Path, values: Any) -> Any:
    """`any` looks for a true item, and `all` for a false one."""
    truths = [apply(path, bool, value) for value in items_of(values)]
    return path.let(BOOL, pl.any_horizontal if found else pl.all_horizontal, *truths)


def _truths(value: Any) -> bool:
    return lists(value) and value.dtype.inner == BOOL


operation(any, sized(tuple, list))(partial(_some, True))
operation(all, sized(tuple, list))(partial(_some, False))
operation(any, _truths)(lambda path, xs: path.let(BOOL, lambda x: x.list.any(), xs))
operation(all, _truths)(lambda path, xs: path.let(BOOL, lambda x: x.list.all(), xs))
