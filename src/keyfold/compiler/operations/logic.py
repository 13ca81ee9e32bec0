"""Truth, equality and order."""

import math
import operator
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.operations.numbers import EXACT_IN_A_FLOAT, as_float, as_int, within
from keyfold.compiler.operations.table import (
    a_sequence,
    anything,
    apply,
    fixed,
    integer,
    know,
    lists,
    number,
    of,
    operation,
    sized,
    text,
)
from keyfold.compiler.packing import as_lists
from keyfold.compiler.paths import Path, is_scalar
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import (
    BOOL,
    Column,
    Composite,
    Dictionary,
    Reiterable,
    Symbol,
    Unordered,
    holding,
    items_of,
    kind_of,
)

scalar = of(bool, int, float, str, date, datetime, timedelta, type(None))
_TRUTH: dict[type, Callable[[pl.Expr], pl.Expr]] = {
    bool: lambda x: x,
    int: lambda x: x != 0,
    float: lambda x: x != 0,
    str: lambda x: x != "",
    timedelta: lambda x: x != timedelta(),
}


@operation(bool, scalar, takes_none=True)
def _truth(path: Path, value: Column) -> Column:
    if value.kind is bool and not value.optional:
        return value
    test = _TRUTH.get(value.kind, pl.Expr.is_not_null)
    return path.let(BOOL, lambda x: test(x).fill_null(False), value)


@operation(
    bool, lambda value: lists(value) or fixed(Composite, Dictionary, Unordered, Reiterable)(value)
)
def _has_items(path: Path, container: Any) -> Any:
    return apply(path, operator.gt, apply(path, len, container), 0)


@operation(operator.not_, anything, takes_none=True)
def _not(path: Path, value: Any) -> Any:
    truth = apply(path, bool, value)
    return path.let(BOOL, pl.Expr.not_, truth) if isinstance(truth, Column) else not truth


@operation(operator.is_, anything, fixed(type(None)), takes_none=True)
def _is_none(path: Path, value: Symbol, none: None) -> Any:
    if isinstance(value, Column) and value.optional:
        return path.let(BOOL, pl.Expr.is_null, value)
    return False


@operation(operator.is_, anything, fixed(bool), takes_none=True)
def _is_bool(path: Path, value: Column, wanted: bool) -> Any:
    return value.kind is bool and path.let(BOOL, pl.Expr.eq_missing, value, wanted)


@operation(type, anything, takes_none=True)
def _type(path: Path, value: Symbol) -> type:
    return type(None) if path.decide(_is_none(path, value, None)) else value.kind


@operation(isinstance, anything, fixed(type, tuple, type(int | str)), takes_none=True)
def _is_instance(path: Path, value: Symbol, kinds: Any) -> Any:
    return apply(path, issubclass, _type(path, value), kinds)


know(issubclass)


def _compare(function: Any, path: Path, a: Any, b: Any) -> Any:
    if number(a) and number(b):
        column, other = (a, b) if isinstance(a, Column) else (b, a)
        if _is_out_of_reach(other, column):
            if type(other) is int:
                within(path, EXACT_IN_A_FLOAT, column)
            return function(0, other) if column is a else function(other, 0)
        common = as_int if integer(a) and integer(b) else as_float
        a, b = common(path, a), common(path, b)
    return path.let(BOOL, pl.Expr.eq_missing if function is operator.eq else function, a, b)


def _is_out_of_reach(constant: Any, column: Column) -> bool:
    """As the `math.inf` or `sys.maxsize` with which a search for the least starts."""
    if type(constant) is int:
        return abs(constant) > EXACT_IN_A_FLOAT if column.kind is float else not is_scalar(constant)
    return type(constant) is float and not math.isfinite(constant)


def _a_container(value: Any) -> bool:
    return anything(value) and issubclass(kind_of(value), tuple | list | dict | set | frozenset)


@operation(operator.eq, scalar, scalar, takes_none=True)
@operation(operator.eq, scalar, _a_container, takes_none=True)
@operation(operator.eq, _a_container, scalar, takes_none=True)
def _equal(path: Path, a: Any, b: Any) -> Any:
    if kind_of(a) is kind_of(b) or (number(a) and number(b)):
        return _compare(operator.eq, path, a, b)
    return all(path.decide(apply(path, operator.is_, side, None)) for side in (a, b))


@operation(operator.eq, a_sequence, a_sequence)
def _equal_sequences(path: Path, a: Any, b: Any) -> Any:
    if issubclass(kind_of(a), tuple) != issubclass(kind_of(b), tuple):
        return False
    if lists(a) or lists(b):
        if not (items_of(a) and items_of(b)):
            return apply(path, operator.not_, a if lists(a) else b)
        a, b = as_lists(path, a), as_lists(path, b)
        if a.dtype != b.dtype or a.dtype.inner.is_nested():
            raise Refusal("lists are compared only if they hold numbers or text of one type")
        return path.let(BOOL, operator.eq, a, b)
    a, b = items_of(a), items_of(b)
    each = partial(apply, path, operator.eq)
    return len(a) == len(b) and apply(path, all, holding(list(map(each, a, b))))


@operation(operator.ne, anything, anything, takes_none=True)
def _unequal(path: Path, a: Any, b: Any) -> Any:
    return apply(path, operator.not_, apply(path, operator.eq, a, b))


def _in_order(function: Any, path: Path, a: Any, b: Any) -> Any:
    for own, other in zip(items_of(a), items_of(b), strict=False):
        if not path.decide(apply(path, operator.eq, own, other)):
            return apply(path, function, own, other)
    return function(len(items_of(a)), len(items_of(b)))


for _order in operator.lt, operator.le, operator.gt, operator.ge:
    for _kind in number, text, of(date), of(datetime), of(timedelta):  # UTF-8 sorts by code points
        operation(_order, _kind, _kind)(partial(_compare, _order))
    for _kind in sized(tuple), sized(list):
        operation(_order, _kind, _kind)(partial(_in_order, _order))


def better(beats: Any, path: Path, first: Any, second: Any) -> Any:
    """The second if it `beats` the first."""
    wins = apply(path, beats, second, first)
    if isinstance(wins, Column) and scalar(first) and kind_of(first) is kind_of(second):
        dtype = (first if isinstance(first, Column) else second).dtype
        return path.let(dtype, lambda w, a, b: pl.when(w).then(b).otherwise(a), wins, first, second)
    return second if path.decide(wins) else first
