"""One operation on dates of which some are infinite. Polars takes those for very late ones."""

import polars as pl

from keyfold.plan.expressions.guards import guarded
from keyfold.plan.expressions.serialised import Schema, dtype_of
from keyfold.plan.expressions.tree import CASTS, Tree
from keyfold.types.far_dates import infinite_date, is_dated, sign_of_infinity

_OF_CALENDAR = ("TemporalExpr.", "date_trunc ", "extract ", "Plus", "Minus", *CASTS)
"""How the names of the operations start that need a real date. Others compare or choose."""


def guarded_for_infinity(node: Tree, operands: list[pl.Expr], schema: Schema) -> pl.Expr:
    """As in DuckDB, infinity stays infinity, and has no year or other part."""
    dated = {n: dtype for n, o in enumerate(operands) if is_dated(dtype := dtype_of(o, schema))}
    signs = {n: sign_of_infinity(operands[n], dtype) for n, dtype in dated.items()}
    finite = [
        pl.when(signs[n].is_null()).then(o) if n in dated else o for n, o in enumerate(operands)
    ]
    if not dated or not node.name.startswith(_OF_CALENDAR):
        if len(set(dated.values())) > 1:  # Polars' own cast would overflow
            common = dtype_of(pl.coalesce(operands[n] for n in dated), schema)
            operands = [
                infinite_date(signs[n], common).fill_null(finite[n].cast(common))
                if n in dated
                else o
                for n, o in enumerate(operands)
            ]
        return guarded(node, operands, schema)
    result, sign = guarded(node, finite, schema), pl.coalesce(signs.values())
    if is_dated(dtype := dtype_of(result, schema)):
        return infinite_date(sign, dtype).fill_null(result)
    if dtype == pl.String:
        return sign.replace_strict({1: "infinity", -1: "-infinity"}, default=result)
    if dtype == pl.Duration:
        return pl.when(sign.map_batches(_all_finite, pl.Boolean, is_elementwise=True)).then(result)
    return result


def _all_finite(signs: pl.Series) -> pl.Series:
    if signs.count():
        raise pl.exceptions.ComputeError("no duration reaches an infinite date")
    return signs.is_null()
