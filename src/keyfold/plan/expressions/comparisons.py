"""Comparisons that Polars would get wrong.

It compares an integer with a float as two floats, so 2**53 + 1 would equal 2.0**53.
"""

import polars as pl

from keyfold.plan.expressions.serialised import Schema, columns_of, dtype_of, expr_of
from keyfold.plan.expressions.tree import MEMBERSHIP, Tree
from keyfold.types.kinds import WHOLE_IN_A_FLOAT


def exact(node: Tree, operands: list[pl.Expr], schema: Schema) -> list[pl.Expr]:
    """Operands that stand to one another as these do, and that Polars compares rightly."""
    dtypes = [dtype_of(operand, schema) for operand in operands]
    _require_units(operands, dtypes)
    if not dtypes[0].is_numeric():
        return operands
    if node.name in MEMBERSHIP:
        is_constant = node.operands[1].is_literal
        return [operands[0], _listed_as(dtypes[0], operands[1])] if is_constant else operands
    large = [
        dtype
        for own, operand, dtype in zip(node.operands, operands, dtypes, strict=True)
        if dtype.is_numeric() and not (own.is_literal and _is_small(operand))
    ]
    is_mixed = len({dtype.is_float() for dtype in large}) > 1
    # `is_between` casts all three to one type, and gives null where that overflows.
    may_overflow = len(operands) > 2 and any(dtype.is_decimal() for dtype in dtypes)
    if not (is_mixed or may_overflow) or not all(dtype.is_numeric() for dtype in dtypes):
        return operands
    subject, *others = operands
    signs = (
        pl.when(other.is_not_null()).then(_sign(other, subject, dtype, dtypes[0]).fill_null(1))
        for other, dtype in zip(others, dtypes[1:], strict=True)
    )
    return [pl.when(subject.is_not_null()).then(pl.lit(0, pl.Int8)), *signs]


def is_safe_bound(operand: Tree) -> bool:
    """Whether a Parquet reader can be left to compare a column with it."""
    return operand.is_literal and ("Float" not in operand.name or _is_small(expr_of(operand)))


def _require_units(operands: list[pl.Expr], dtypes: list[pl.DataType]) -> None:
    """Polars would take a number beside a duration for microseconds."""
    if pl.Duration not in dtypes:
        return
    for operand, dtype in zip(operands, dtypes, strict=True):
        is_zero = not columns_of(operand) and pl.select(operand).rows() == [(0,)]
        if getattr(dtype, "inner", dtype).is_numeric() and not is_zero:
            raise pl.exceptions.ComputeError(
                "a duration is compared with a number that has no unit. Write interval '3 days'"
            )


def _is_small(literal: pl.Expr) -> bool:
    return bool(abs(pl.select(literal).item(0, 0) or 0) < WHOLE_IN_A_FLOAT)


def _sign(a: pl.Expr, b: pl.Expr, a_type: pl.DataType, b_type: pl.DataType) -> pl.Expr:
    """That of a - b."""
    plain = (a > b).cast(pl.Int8) - (a < b).cast(pl.Int8)
    if a_type.is_float() == b_type.is_float():
        return plain
    if b_type.is_float():
        return -_sign(b, a, b_type, a_type)
    is_whole = a.abs().is_between(WHOLE_IN_A_FLOAT, 1e38, closed="left")
    whole = a.cast(pl.Int128, strict=False)
    return pl.when(is_whole).then(_sign(whole, b, pl.Int128(), b_type)).otherwise(plain)


def _listed_as(dtype: pl.DataType, literal: pl.Expr) -> pl.Expr:
    """A list of numbers in the type of what is looked up in it, without those that don't fit."""
    listed = pl.select(literal).to_series()
    listed = listed.explode() if listed.dtype == pl.List else listed
    is_alike = listed.dtype == dtype or (listed.dtype.is_integer() and dtype.is_integer())
    if is_alike or not listed.dtype.is_numeric():
        return literal
    values = listed.cast(dtype, strict=False)
    pairs = zip(listed, values, strict=True)
    fits = [old is None or (new is not None and _are_equal(old, new)) for old, new in pairs]
    return pl.lit(values.filter(pl.Series(fits, dtype=pl.Boolean)).to_list(), pl.List(dtype))


def _are_equal(old: float, new: float) -> bool:
    """Python compares exactly, but a float stands for the fraction that was written."""
    return float(old) == float(new) if abs(old) < WHOLE_IN_A_FLOAT else old == new
