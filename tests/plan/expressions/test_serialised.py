"""If these fail after an upgrade of Polars, its serialised expressions have changed.

Adapt serialised.py, so that each expression gets the name that the other files know it by.
"""

import polars as pl
import pytest

from keyfold.errors import UsageError
from keyfold.plan.expressions.serialised import columns_of, expr_of, has_alias, tree_of

CHANGED = f"Polars {pl.__version__} serialises this otherwise than serialised.py expects"
a, b, sql = pl.col("a"), pl.col("b"), pl.sql_expr
OUTLINES = {
    "Literal.Int": [pl.lit(1), sql("-1")],
    "Literal.String": [pl.lit('{"Column": "a"}}'), sql("'x'")],
    "Literal.Decimal": [sql("1.5")],
    "Plus(a, b)": [a + b, sql("a + b"), (a.alias("c") + b.name.keep()).name.suffix("d")],
    "Minus(a, b)": [a - b, sql("a - b")],
    "Multiply(a, b)": [a * b],
    "Mul(a, b)": [sql("a * b")],
    "TrueDivide(a, b)": [a / b],
    "Div(a, b)": [sql("a / b")],
    "Rem(a, b)": [sql("a % b")],
    "Negate(a)": [-a],
    "Abs(a)": [a.abs(), sql("abs(a)")],
    "Pow.Generic(a, b)": [a**b],
    "SumHorizontal(a, b)": [pl.sum_horizontal(a, b)],
    "Eq(a, b)": [a == b, sql("a = b")],
    "NotEq(a, b)": [a != b],
    "EqValidity(a, b)": [a.eq_missing(b)],
    "Lt(a, b)": [a < b, sql("a < b")],
    "GtEq(a, Literal.Decimal)": [sql("a >= 1.5")],
    "And(a, b)": [a & b, sql("a and b")],
    "Boolean.IsBetween(a, b, a)": [a.is_between(b, a)],
    "Boolean.IsIn(a, Literal.List)": [a.is_in([1, 2])],
    "IsIn(a, Literal.List)": [sql("a in (1, 2)")],
    "Ternary(a, b, Literal.Null)": [pl.when(a).then(b), sql("case when a then b end")],
    "Coalesce(a, b)": [pl.coalesce(a, b), sql("coalesce(a, b)")],
    "FillNull(a, b)": [a.fill_null(b)],
    "MaxHorizontal(a, b)": [pl.max_horizontal(a, b), sql("greatest(a, b)")],
    "Cast(a)": [a.cast(pl.Date), sql("cast(a as date)")],
    "TryCast(a)": [a.cast(pl.Date, strict=False), sql("try_cast(a as date)")],
    "StringExpr.StartsWith(a, b)": [a.str.starts_with(b), sql("starts_with(a, b)")],
    "StringExpr.ToDate(a, Literal.String)": [a.str.to_date(), sql("date(a)")],
    "TemporalExpr.Hour(a)": [a.dt.hour()],
    "Eval(a)": [a.list.eval(pl.element() + 1)],
}
CASES = [(expected, expr) for expected, exprs in OUTLINES.items() for expr in exprs]


def outline(node):
    inside = f"({', '.join(map(outline, node.operands))})" if node.operands else ""
    return node.column or node.name + inside


def rebuilt(node):
    return expr_of(node, [rebuilt(operand) for operand in node.operands])


@pytest.mark.parametrize(("expected", "expr"), CASES, ids=[expected for expected, _ in CASES])
def test_polars_serialises_as_we_expect(expected, expr):
    assert outline(tree_of(expr)) == expected, CHANGED
    assert rebuilt(tree_of(expr)).meta.eq(expr.meta.undo_aliases()), CHANGED
    assert columns_of(expr) == set(expr.meta.root_names()), CHANGED


def test_aliases_and_selectors_are_noticed():
    assert has_alias(sql("a b")), CHANGED
    assert not has_alias(sql("a + b")), CHANGED
    with pytest.raises(UsageError, match="one by one"):
        tree_of(pl.all() + 1)


def test_text_may_span_the_chunks_that_polars_writes():
    expr = a + '}"{é\\' * 10_000
    assert rebuilt(tree_of(expr)).meta.eq(expr)
