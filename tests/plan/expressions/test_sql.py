"""Cutting SQL into pieces must not change what Polars makes of it."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keyfold.plan.expressions import sql as module
from keyfold.plan.expressions.serialised import tree_of
from keyfold.types.columns import Columns

OPERATORS = [
    *("+", "-", "*", "/", "//", "%", "||", "+ -", "* -", "|", "&", "and", "OR", "and not"),
    *("=", "<>", "<=", "<=>", "between a + b and", "not between a and", "is distinct from"),
    *("is null or", "is not null and", "in (1, -2) and", "like '%)' or", "-- (\n+", "/* or */ *"),
]
FORMS = [
    *("({})", "abs({})", "cast({} as int)", "({})::double", "coalesce({}, {})", "nullif({}, {})"),
    *("case when {} then {} else {} end", "case {} when {} then end end", "(a in ({}, {}))"),
    *("trim(both 'x' from {})", "position(({}) in {})", "extract(year from {})"),
]


def chains(operands):
    links = st.lists(st.tuples(st.sampled_from(OPERATORS), operands), max_size=5)
    return st.builds(lambda first, rest: " ".join([first, *map(" ".join, rest)]), operands, links)


def nested(operands):
    parts = st.tuples(*[chains(operands)] * 3)
    return st.builds(lambda form, parts: form.format(*parts), st.sampled_from(FORMS), parts)


NAMES = st.sampled_from(["a", "b", '"c ("', "`d`", "a::int", "abs(1e-3)"])


def spelled_out(node):
    return node.name, node.column, node.template, [spelled_out(o) for o in node.operands]


@settings(max_examples=settings.default.max_examples * 5)
@given(chains(st.recursive(NAMES, nested, max_leaves=12)), st.integers(2, 8))
def test_pieces_give_the_tree_of_the_whole(sql, short):
    whole = tree_of(pl.sql_expr(sql))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_SHORT", short)
        assert spelled_out(module.parse_sql(sql, Columns(()))) == spelled_out(whole)


def test_a_long_list_stays_a_literal():
    sql = f"a = any({list(range(-50, 50))}) or a in {tuple(range(-15_000, 15_000))}"
    assert spelled_out(module.parse_sql(sql, Columns(()))) == spelled_out(tree_of(pl.sql_expr(sql)))
