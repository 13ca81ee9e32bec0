"""Rewrites an expression, once its columns' types are known, where Polars would answer wrongly."""

from functools import partial

import polars as pl

from keyfold.plan.expressions.binding import EQUALITY, ORDER
from keyfold.plan.expressions.tree import (
    Schema,
    Tree,
    dtype_of,
    expr_of,
    is_a,
    map_children,
    operation,
    tree_of,
    value_of,
)

_CAN_OVERFLOW = {"Plus", "Minus", "Mul", "Multiply", "Negate", "Abs", "SumHorizontal"}


def guarded(tree: Tree, schema: Schema) -> Tree:
    if isinstance(tree, dict) and "Eval" in tree:  # what is inside has no meaning on its own
        return tree
    if not (found := operation(tree)):
        return map_children(tree, partial(guarded, schema=schema))
    name, operands, rebuild = found
    operands = [guarded(operand, schema) for operand in operands]
    if name in EQUALITY | ORDER:
        operands = [_nan_as_missing(operand, schema) for operand in operands]
    tree = rebuild(operands)

    def computed_as(dtype: pl.DataType) -> pl.Expr:
        return expr_of(rebuild([tree_of(expr_of(operand).cast(dtype)) for operand in operands]))

    if name in _CAN_OVERFLOW and (dtype := dtype_of(tree, schema)).is_integer():
        # Integers wrap around silently, but a narrowing cast and a decimal both raise.
        if dtype == pl.Int128:
            return tree_of(computed_as(pl.Decimal(38, 0)).cast(pl.Int128))
        return tree_of(computed_as(pl.Int128()).cast(pl.Int64))
    if name == "Pow.Generic" and dtype_of(tree, schema).is_integer():
        if not is_a("Literal", operands[1]) or value_of(operands[1]) < 0:
            return tree_of(computed_as(pl.Float64()))
        in_range = computed_as(pl.Float64()).cast(pl.Int64).is_not_null()
        return tree_of(pl.when(in_range).then(computed_as(pl.Int64())))
    if name == "Round" and "Sql" in tree["Function"]["function"]:
        # SQL rounds halves away from zero. Polars' SQL rounds them to even.
        decimals = tree["Function"]["function"]["Sql"]["Round"]["decimals"]
        return tree_of(expr_of(operands[0]).round(decimals, mode="half_away_from_zero"))
    if name in EQUALITY and [dtype_of(o, schema) for o in operands].count(pl.String()) == 1:
        return tree_of(computed_as(pl.String()))
    return tree


def _nan_as_missing(tree: Tree, schema: Schema) -> Tree:
    """Polars ranks 0 / 0 above every number. Columns have had their NaNs removed already."""
    computed = operation(tree) and dtype_of(tree, schema).is_float()
    return tree_of(expr_of(tree).fill_nan(None)) if computed else tree
