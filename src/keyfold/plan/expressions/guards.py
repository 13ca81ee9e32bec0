"""One operation in Polars' terms, rewritten where Polars would answer wrongly for its types."""

import re
from decimal import Decimal

import polars as pl

from keyfold.plan.expressions import comparisons
from keyfold.plan.expressions.functions import FUNCTIONS, for_each_row, with_clock
from keyfold.plan.expressions.serialised import Schema, columns_of, dtype_of, expr_of
from keyfold.plan.expressions.tree import CASTS, EQUALITY, MEMBERSHIP, ORDER, Tree

_CAN_OVERFLOW = {"Plus", "Minus", "Mul", "Multiply", "Negate", "Abs", "SumHorizontal"}
_SUMS_OF_ROWS = {"CumSum", "Agg.Sum", "Rolling.Sum", "Rolling.SumBy", "Diff.Ignore", "Diff.Drop"}
_PRODUCTS = {"Pow.Generic", "CumProd", "Product"}
_EXACTLY_ROLLING = re.compile(r"Rolling\.(Sum|Min|Max)(By)?")
_DIVISION = {"Div", "TrueDivide"}
_WHOLE_DIVISION = {"Rem", "Modulus", "FloorDivide", "IntDiv"}
_OF_CLOCK = {"TemporalExpr.Hour", "TemporalExpr.Minute", "TemporalExpr.Second"}


def unguarded(node: Tree, operands: list[pl.Expr], schema: Schema) -> pl.Expr:
    if node.name in FUNCTIONS:
        return FUNCTIONS[node.name].build(dtype_of(operands[0], schema), *operands)
    if node.name in _OF_CLOCK:
        return expr_of(node, [with_clock(dtype_of(operands[0], schema), operands[0])])
    return expr_of(node, operands)


def guarded(node: Tree, operands: list[pl.Expr], schema: Schema) -> pl.Expr:
    if node.name in EQUALITY | ORDER | MEMBERSHIP:
        # Polars ranks 0 / 0 above every number. Columns have had their NaNs removed already.
        operands = [
            operand.fill_nan(None)
            if own.operands and dtype_of(operand, schema).is_float()
            else operand
            for own, operand in zip(node.operands, operands, strict=True)
        ]
        operands = comparisons.exact(node, operands, schema)
    if node.name in _DIVISION | _WHOLE_DIVISION:
        operands = _to_divide(node, operands, schema)
    if node.name == "Rolling.Weighted":  # Polars panics unless they are floats
        operands = [operands[0].cast(pl.Float64)]
    if _EXACTLY_ROLLING.fullmatch(node.name):
        own = dtype_of(operands[0], schema)
        if own.is_decimal() or own == pl.Int128:
            return _rolling_by_digits(node, operands, own)
    expr = unguarded(node, operands, schema)

    def dtypes() -> list[pl.DataType]:
        return [dtype_of(operand, schema) for operand in operands]

    def computed_as(dtype: pl.DataType) -> pl.Expr:
        numbers = 1 if node.name in _SUMS_OF_ROWS else len(operands)
        return expr_of(node, [o.cast(dtype) if n < numbers else o for n, o in enumerate(operands)])

    can_overflow = node.name in _CAN_OVERFLOW or node.name in _SUMS_OF_ROWS
    if can_overflow and (dtype := dtype_of(expr, schema)).is_integer():
        # Integers wrap around silently, but a narrowing cast and a decimal both raise.
        if dtype == pl.Int128:
            return computed_as(pl.Decimal(38, 0)).cast(pl.Int128)
        return computed_as(pl.Int128()).cast(pl.Int64)
    if node.name == "Multiply" and all(dtype.is_decimal() for dtype in dtypes()):
        # Polars keeps only as many places as the operands have.
        places = sum(getattr(dtype, "scale", 0) for dtype in dtypes())
        return computed_as(pl.Decimal(38, min(places, 38)))
    if node.name in _PRODUCTS and dtype_of(expr, schema).is_integer():
        is_a_power = node.name == "Pow.Generic"
        if is_a_power and (not node.operands[1].is_literal or pl.select(operands[1]).item() < 0):
            return computed_as(pl.Float64())
        in_range = computed_as(pl.Float64()).cast(pl.Int64).is_not_null()
        return pl.when(in_range).then(computed_as(pl.Int64()))
    if node.name in EQUALITY and dtypes().count(pl.String()) == 1:
        return computed_as(pl.String())
    by_constant = node.name in _DIVISION and not columns_of(operands[1])
    if by_constant and dtype_of(expr, schema).is_float() and dtypes()[1].is_numeric():
        return expr_of(node, [operands[0], for_each_row(operands[1], operands[0])])
    if node.name in CASTS and dtype_of(expr, schema) == pl.Date and dtypes()[0] == pl.String:
        # Polars refuses this cast.
        return _without_clock(operands[0]).str.to_date("%Y-%m-%d", strict=node.name == "Cast")
    if node.name == "StringExpr.ToDate":  # what Polars' SQL makes of a cast of quoted text
        return expr_of(node, [_without_clock(operands[0]), *operands[1:]])
    return expr


def _rolling_by_digits(node: Tree, operands: list[pl.Expr], dtype: pl.DataType) -> pl.Expr:
    """Polars has no moving sums or extremes of decimals, but it has of their digits."""
    digits = expr_of(node, [operands[0].to_physical(), *operands[1:]]).cast(pl.Decimal(38, 0))
    if not isinstance(dtype, pl.Decimal):
        return digits.cast(dtype)
    return digits * pl.lit(Decimal(1).scaleb(-dtype.scale))


def _to_divide(node: Tree, operands: list[pl.Expr], schema: Schema) -> list[pl.Expr]:
    """Polars rounds a quotient of decimals to a few places, and refuses to divide one by zero."""
    are_decimal = [dtype_of(operand, schema).is_decimal() for operand in operands]
    if node.name in _DIVISION:
        pairs = zip(operands, are_decimal, strict=True)
        return [
            operand.cast(pl.Float64) if is_decimal else operand for operand, is_decimal in pairs
        ]
    dividend, divisor = operands
    return [dividend, pl.when(divisor != 0).then(divisor)] if any(are_decimal) else operands


def _without_clock(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().str.replace(r"[T ]\d\d?:\d\d.*", "")
