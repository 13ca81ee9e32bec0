"""Arithmetic, and numbers from text. Python's integers have no limit, and its floats may raise."""

import math
import operator
from datetime import date, datetime
from functools import partial, reduce
from typing import Any

import polars as pl

from keyfold.compiler.cutting import as_numbers
from keyfold.compiler.ir import FLOAT, INT, Column, CutPart, Kernel, Part, kind_of
from keyfold.compiler.operations.characters import SPACES
from keyfold.compiler.operations.table import (
    exact,
    fixed,
    integer,
    number,
    of,
    operation,
    real,
    text,
)
from keyfold.compiler.operations.text import part_of
from keyfold.compiler.paths import LeftToPython, Path

_EXACT_IN_A_FLOAT = 2**53


def _within(path: Path, limit: int, *values: Any) -> None:
    for value in values:
        if isinstance(value, Column):
            path.guard(lambda x: x.is_between(-limit, limit).fill_null(True), value)
        elif not abs(value) <= limit:
            raise LeftToPython


def as_int(path: Path, value: Any) -> Any:
    if not isinstance(value, Column):
        return int(value)
    if value.kind is int:
        return value
    return path.let(INT, lambda x: x.cast(INT), value, optional=value.optional)


@operation(float, number)
def as_float(path: Path, value: Any) -> Any:
    if kind_of(value) is float:
        return value
    _within(path, _EXACT_IN_A_FLOAT, value := as_int(path, value))
    if not isinstance(value, Column):
        return float(value)
    return path.let(FLOAT, lambda x: x.cast(FLOAT), value, optional=value.optional)


def _finite(path: Path, kernel: Kernel, *operands: Any) -> Column:
    result = path.let(FLOAT, kernel, *(as_float(path, operand) for operand in operands))
    path.guard(pl.Expr.is_finite, result)
    return result


def _whole(kernel: Kernel, path: Path, *operands: Any) -> Column:
    """The same sum in floats tells whether the integers would wrap around."""
    operands = tuple(as_int(path, operand) for operand in operands)
    path.guard(lambda *xs: kernel(*(x.cast(FLOAT) for x in xs)).abs() < 2.0**62, *operands)
    return path.let(INT, kernel, *operands)


def _arithmetic(kernel: Kernel, path: Path, *operands: Any) -> Column:
    if all(map(integer, operands)):
        return _whole(kernel, path, *operands)
    return _finite(path, partial(_literally, kernel) if operands[1:] else kernel, *operands)


for _function in operator.add, operator.sub, operator.mul:
    operation(_function, number, number)(partial(_arithmetic, _function))
operation(operator.neg, number)(partial(_arithmetic, operator.neg))
operation(abs, number)(partial(_arithmetic, pl.Expr.abs))
operation(operator.pos, number)(partial(_arithmetic, lambda x: x))


@operation(operator.pow, integer, lambda power: type(power) is int and 1 <= power <= 4)
def _power(path: Path, base: Any, power: int) -> Column:
    return _whole(lambda x: reduce(operator.mul, [x] * power), path, base)


def _literally(function: Any, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """With a constant Polars takes short cuts: -0.0 + 0 stays -0.0, and x / 3 is x * (1 / 3)."""

    def on_whole_columns(columns: Any) -> pl.Series:
        height = max(map(len, columns))
        result: pl.Series = function(
            *(c.extend_constant(c[0], max(height, 2) - len(c)) for c in columns)
        )
        return result.head(height)

    return pl.map_batches([a, b], on_whole_columns, FLOAT)


_divided = partial(_literally, operator.truediv)


def _require_divisor(path: Path, divisor: Any) -> None:
    if isinstance(divisor, Column) or not divisor:
        path.require(ZeroDivisionError, lambda x: x.cast(FLOAT) != 0, divisor)


@operation(operator.truediv, number, number)
def _divide(path: Path, a: Any, b: Any) -> Column:
    a, b = as_float(path, a), as_float(path, b)
    _require_divisor(path, b)
    return _finite(path, _divided, a, b)


def _divide_whole(kernel: Kernel, path: Path, a: Any, b: Any) -> Column:
    a, b = as_int(path, a), as_int(path, b)
    _within(path, 2**62, a, b)
    _require_divisor(path, b)
    return path.let(INT, kernel, a, b)


for _function in operator.floordiv, operator.mod:
    operation(_function, integer, integer)(partial(_divide_whole, _function))


@operation(operator.floordiv, number, number)
def _floor_divide(path: Path, a: Any, b: Any) -> Column:
    """Only by a positive whole number, whose multiples are exact."""
    a, b = as_float(path, a), as_float(path, b)
    _within(path, 2**50, a, b)
    _require_divisor(path, b)
    path.guard(lambda x: (x > 0) & (x == x.floor()), b)
    near = path.let(FLOAT, lambda x, y: _divided(x, y).floor(), a, b)
    return path.let(FLOAT, lambda q, x, y: pl.when(q * y > x).then(q - 1).otherwise(q), near, a, b)


@operation(operator.mod, number, number)
def _remainder(path: Path, a: Any, b: Any) -> Column:
    return _finite(path, lambda x, y, q: (x - q * y).abs(), a, b, _floor_divide(path, a, b))


def _to_whole(kernel: Kernel, path: Path, value: Column) -> Any:
    if value.kind is not float:
        return as_int(path, value)
    _within(path, 2**62, value)
    return path.let(INT, lambda x: kernel(x).cast(INT), value)


operation(int, number)(partial(_to_whole, lambda x: x))
operation(round, number)(partial(_to_whole, lambda x: x.round(mode="half_to_even")))
operation(math.floor, number)(partial(_to_whole, pl.Expr.floor))
operation(math.ceil, number)(partial(_to_whole, pl.Expr.ceil))
operation(math.sqrt, number)(lambda path, value: _finite(path, pl.Expr.sqrt, value))


def scaled(path: Path, value: Column, digits: int) -> Column:
    """The float in units of its last digit. Near a tie, only exact arithmetic can round it."""
    if not 0 <= digits <= 9:
        raise LeftToPython
    units = _finite(path, operator.mul, value, 10**digits)
    path.guard(lambda x: (x.abs() < 2.0**40) & ((x - x.floor() - 0.5).abs() > 0.001), units)
    return path.let(FLOAT, pl.Expr.round, units)


@operation(round, real, fixed(int))
def _round(path: Path, value: Column, digits: int) -> Column:
    return _finite(path, _divided, scaled(path, value, digits), 10**digits)


_NEAR_A_NUMBER = {INT: "", FLOAT: ".eE"}


def _parse(dtype: pl.DataType, path: Path, written: Column) -> Column:
    """Python also reads `1_0`, other scripts' digits, any length, and more kinds of space."""
    value: Column
    if isinstance(written, CutPart):
        form = "int" if dtype == INT else "float"
        value = part_of(written.cut, Part(form, written.part.index), dtype)
    else:
        value = path.let(dtype, lambda x: x.map_batches(partial(as_numbers, dtype), dtype), written)
    if path.catching and not path.holds(pl.Expr.is_not_null, value):
        fits = r"[^\x00-\x7f]|[0-9]"
        unfit = rf"[\x00-\x7f&&[^-+0-9_{_NEAR_A_NUMBER[dtype]}{SPACES}]]"
        path.guard(lambda x: ~x.str.contains("(?i)inf|nan"), written)
        path.require(ValueError, lambda x: x.str.contains(fits) & ~x.str.contains(unfit), written)
        raise LeftToPython
    path.guard(pl.Expr.is_not_null if dtype == INT else pl.Expr.is_finite, value)
    return value


operation(int, text)(partial(_parse, INT))
operation(float, text)(partial(_parse, FLOAT))

for _owner, _parts in (date, "year month day"), (datetime, "hour minute second"):
    for _part in _parts.split():
        _kernel = partial(lambda part, x: getattr(x.dt, part)().cast(INT), _part)
        exact(getattr(_owner, _part), [of(_owner, datetime)], INT, _kernel)
