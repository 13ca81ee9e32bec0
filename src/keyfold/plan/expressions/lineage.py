"""Which columns the value of an expression comes from."""

import polars as pl

from keyfold.plan.expressions.binding import Binder
from keyfold.plan.expressions.serialised import tree_of
from keyfold.plan.expressions.sql import parse_sql
from keyfold.plan.expressions.tree import recurse
from keyfold.runtime.graph import inputs_first
from keyfold.types.columns import Columns
from keyfold.types.views import NUMERIC


def sources_of(source: str | pl.Expr, columns: Columns) -> set[str]:
    """Not those that only choose a branch, nor numbers beside text, such as a position in it."""
    binder, tree = (
        Binder(columns),
        parse_sql(source, columns) if isinstance(source, str) else tree_of(source),
    )
    parts = inputs_first(recurse(binder.bind(tree)), lambda n: n.operands[n.name == "Ternary" :])
    names = {part.column for part in parts}
    views = [view for view in binder.views if view.name in names]
    texts = [view for view in views if view.form not in NUMERIC]
    return {view.column for view in texts or views}
