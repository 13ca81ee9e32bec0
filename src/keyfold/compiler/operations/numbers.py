"""Arithmetic, and numbers from text. Python's integers have no limit, and its floats may raise."""

import math
import operator
import random
from functools import cache, partial, reduce
from typing import Any

import polars as pl

from keyfold.compiler.cutting import as_numbers
from keyfold.compiler.ir import CutPart, Kernel, Part
from keyfold.compiler.operations.characters import SPACES
from keyfold.compiler.operations.table import (
    apply,
    fixed,
    integer,
    number,
    of,
    operation,
    present,
    real,
    text,
)
from keyfold.compiler.operations.text import part_of
from keyfold.compiler.packing import packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import BOOL, FLOAT, INT, Column, Offset, holding, kind_of

_TOO_LARGE = "a number is too large for a column to be exact"
EXACT_IN_A_FLOAT = 2**53


def within(path: Path, limit: int, *values: Any) -> None:
    for value in values:
        if isinstance(value, Column):
            path.guard(lambda x: x.is_between(-limit, limit).fill_null(True), value, why=_TOO_LARGE)
        elif not abs(value) <= limit:
            raise LeftToPython(_TOO_LARGE)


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
    within(path, EXACT_IN_A_FLOAT, value := as_int(path, value))
    if not isinstance(value, Column):
        return float(value)
    return path.let(FLOAT, lambda x: x.cast(FLOAT), value, optional=value.optional)


def _finite(path: Path, kernel: Kernel, *operands: Any) -> Column:
    result = path.let(FLOAT, kernel, *(as_float(path, operand) for operand in operands))
    return require_finite(path, result)


def require_finite(path: Path, value: Column) -> Column:
    path.guard_true(path.compute(BOOL, pl.Series.is_finite, value), "a float isn't finite")
    return value


def _whole(kernel: Kernel, path: Path, *operands: Any) -> Column:
    """The same sum in floats tells whether the integers would wrap around."""
    operands = tuple(as_int(path, operand) for operand in operands)

    def fits(*xs: pl.Expr) -> pl.Expr:
        return kernel(*(x.cast(FLOAT) for x in xs)).abs() < 2.0**62

    path.guard(fits, *operands, why=_TOO_LARGE)
    return path.let(INT, kernel, *operands)


def _arithmetic(kernel: Kernel, path: Path, *operands: Any) -> Column:
    if all(map(integer, operands)):
        return _whole(kernel, path, *operands)
    return _finite(path, partial(_literally, kernel) if operands[1:] else kernel, *operands)


@operation(operator.add, lambda base: isinstance(base, Column) and base.kind is int, fixed(int))
def _offset(path: Path, base: Column, distance: int) -> Offset:
    name = _whole(operator.add, path, base, distance).name
    return Offset(name, INT, base=base, distance=distance)


for _function in operator.add, operator.sub, operator.mul:
    operation(_function, number, number)(partial(_arithmetic, _function))
operation(operator.neg, number)(partial(_arithmetic, operator.neg))
operation(abs, number)(partial(_arithmetic, pl.Expr.abs))
operation(operator.pos, number)(partial(_arithmetic, lambda x: x))


def remainder_of_product(path: Path, a: Any, b: Any, c: Any, divisor: Any) -> Any:
    """`(a * b + c) % divisor`, as hash functions have it. The product may pass 64 bits."""
    operands = a, b, c, divisor
    if not (all(map(of(int), operands)) and any(isinstance(x, Column) for x in (a, b))):
        total = apply(path, operator.add, apply(path, operator.mul, a, b), c)
        return apply(path, operator.mod, total, divisor)
    present(path, *operands)
    _require_divisor(path, divisor)

    return path.compute(INT, _wide_remainder, *(packed(path, each) for each in operands))


def _wide_remainder(*given: Any) -> pl.Series:
    a, b, c = (max(-each.min(), each.max(), 1) for each in given[:3])
    a, b, c, divisor = given if a * b + c < 2**63 else (each.cast(pl.Int128) for each in given)
    found: pl.Series = ((a * b + c) % divisor).cast(INT)
    return found


for _function in operator.and_, operator.or_, operator.xor:
    for _takes, _dtype in (of(bool), BOOL), (of(int), INT):
        operation(_function, _takes, _takes)(
            partial(
                lambda kernel, dtype, path, *xs: path.let(dtype, kernel, *xs), _function, _dtype
            )
        )
for _function, _same in (operator.lshift, operator.mul), (operator.rshift, operator.floordiv):
    operation(_function, integer, lambda bits: type(bits) is int and 0 <= bits < 62)(
        partial(lambda same, path, value, bits: apply(path, same, value, 2**bits), _same)
    )


@operation(pow, number, number)
@operation(operator.pow, number, number)
def _power(path: Path, base: Any, power: Any) -> Column:
    if not (integer(base) and integer(power)):
        return _float_power(path, base, power)
    if type(power) is not int or not 1 <= power <= 8:
        raise Refusal("an integer's power is compiled for small constants")
    return _whole(lambda x: reduce(operator.mul, [x] * power), path, base)


@operation(math.pow, number, number)
def _float_power(path: Path, base: Any, power: Any) -> Column:
    """Not even `x ** 2` is always `x * x`."""
    return _by_the_same_library(math.pow, _powers, path, base, power)


def _powers(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return _literally(lambda x, y: pl.select(pl.lit(x).pow(pl.lit(y))).to_series(), a, b)


def _by_the_same_library(function: Any, kernel: Kernel, path: Path, *operands: Any) -> Column:
    if not _agree(function, kernel, len(operands)):
        raise Refusal(f"Polars' `{function.__name__}` has other last digits than Python's")
    return _finite(path, kernel, *operands)


@cache
def _agree(function: Any, kernel: Kernel, count: int) -> bool:
    """They do where both call the system's C library."""
    draw = random.Random(0).uniform
    columns = [[draw(0.01, 30) for _ in range(5000)] for _ in range(count)]
    found = pl.select(kernel(*(pl.lit(pl.Series(column)) for column in columns))).to_series()
    return found.to_list() == list(map(function, *columns))


for _name in "log", "exp", "sin", "cos":
    _function = getattr(math, _name)
    operation(_function, number)(partial(_by_the_same_library, _function, getattr(pl.Expr, _name)))


def _literally(function: Any, a: pl.Expr, b: pl.Expr) -> pl.Expr:
    """With a constant Polars takes short cuts: -0.0 + 0 stays -0.0, and x / 3 is x * (1 / 3)."""

    def on_whole_columns(columns: Any) -> pl.Series:
        height = max(map(len, columns))
        result: pl.Series = function(
            *(c.new_from_index(0, max(height, 2)) if len(c) == 1 else c for c in columns)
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
    within(path, 2**62, a, b)
    _require_divisor(path, b)
    return path.let(INT, kernel, a, b)


for _function in operator.floordiv, operator.mod:
    operation(_function, integer, integer)(partial(_divide_whole, _function))


@operation(operator.floordiv, number, number)
def _floor_divide(path: Path, a: Any, b: Any) -> Column:
    """Only by a positive whole number, whose multiples are exact."""
    a, b = as_float(path, a), as_float(path, b)
    within(path, 2**50, a, b)
    _require_divisor(path, b)
    path.guard(lambda x: (x > 0) & (x == x.floor()), b)
    near = path.let(FLOAT, lambda x, y: _divided(x, y).floor(), a, b)
    return path.let(FLOAT, lambda q, x, y: pl.when(q * y > x).then(q - 1).otherwise(q), near, a, b)


@operation(operator.mod, number, number)
def _remainder(path: Path, a: Any, b: Any) -> Column:
    return _finite(path, lambda x, y, q: (x - q * y).abs(), a, b, _floor_divide(path, a, b))


@operation(divmod, number, number)
def _both(path: Path, a: Any, b: Any) -> Any:
    return holding((apply(path, operator.floordiv, a, b), apply(path, operator.mod, a, b)))


def _to_whole(kernel: Kernel, path: Path, value: Column) -> Any:
    if value.kind is not float:
        return as_int(path, value)
    within(path, 2**62, value)
    return path.let(INT, lambda x: kernel(x).cast(INT), value)


operation(int, number)(partial(_to_whole, lambda x: x))
operation(round, number)(partial(_to_whole, lambda x: x.round(mode="half_to_even")))
operation(math.floor, number)(partial(_to_whole, pl.Expr.floor))
operation(math.ceil, number)(partial(_to_whole, pl.Expr.ceil))
operation(math.sqrt, number)(lambda path, value: _finite(path, pl.Expr.sqrt, value))


def scaled(path: Path, value: Column, digits: int) -> Column:
    """The float in units of its last digit. Near a tie, only exact arithmetic can round it."""
    if not 0 <= digits <= 9:
        raise Refusal("rounding is compiled for 0 to 9 digits")
    units = _finite(path, operator.mul, value, 10**digits)
    within(path, 2**40, units)
    return path.compute(FLOAT, _rounded, units, value, digits)


def _rounded(units: pl.Series, values: pl.Series, digits: int) -> pl.Series:
    ties = ((units - units.floor() - 0.5).abs() < 0.001).arg_true()
    exact = [round(value, digits) * 10**digits for value in values.gather(ties)]
    return (units.clone().scatter(ties, exact) if exact else units).round()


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
    why = f"{path.doing} gets text that is no plain number" + " of 64 bits" * (dtype == INT)
    if path.catching and not path.holds(pl.Expr.is_not_null, value):
        fits = r"[^\x00-\x7f]|[0-9]"
        unfit = rf"[\x00-\x7f&&[^-+0-9_{_NEAR_A_NUMBER[dtype]}{SPACES}]]"
        path.guard(lambda x: ~x.str.contains("(?i)inf|nan"), written)
        path.require(ValueError, lambda x: x.str.contains(fits) & ~x.str.contains(unfit), written)
        raise LeftToPython(why)
    path.guard(pl.Expr.is_not_null if dtype == INT else pl.Expr.is_finite, value, why=why)
    return value


operation(int, text)(partial(_parse, INT))
operation(float, text)(partial(_parse, FLOAT))
