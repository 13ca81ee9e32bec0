"""Evaluates a bound tree as a series of Polars expressions, each of a modest size.

Most trees need only one. In a long one, parts become temporary columns, because Polars' time for
one expression grows with the cube of its depth.
"""

import re

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.guards import guarded
from keyfold.plan.expressions.infinity import guarded_for_infinity
from keyfold.plan.expressions.serialised import Schema, columns_of, dtype_of, is_modest
from keyfold.plan.expressions.tree import Tree, deeper, recurse
from keyfold.runtime.graph import inputs_first
from keyfold.types.views import frame_of

_RESULT = "@result"


class PiecewiseEvaluator:
    _masks_branches = True

    def __init__(self, tree: Tree, schema: Schema, text: str, has_infinity: bool = False) -> None:
        self._schema = dict(schema)
        self._guarded = guarded_for_infinity if has_infinity else guarded
        self._exprs: dict[str, pl.Expr] = {}
        result = recurse(self._build(tree, None, {}))
        self._steps: list[tuple[str, pl.Expr, set[str], set[str]]] = []
        """A new column, its expression, the columns that it reads, and those that it reads last."""
        needed = {_RESULT}
        for name, expr in reversed((self._exprs | {_RESULT: result}).items()):
            if name in needed:
                inputs = columns_of(whole := self._for_a_frame(expr, text))
                self._steps.append((name, whole.alias(name), inputs, inputs - needed))
                needed |= inputs
        self._steps.reverse()

    def run(self, frame: pl.DataFrame) -> pl.Series:
        columns = frame.to_dict()
        for name, expr, inputs, finished in self._steps:
            operands = frame_of({used: columns[used] for used in inputs}, frame.height)
            columns[name] = operands.with_columns(expr)[name]
            for used in finished:
                del columns[used]
        return columns[_RESULT]

    async def _build(self, node: Tree, rows: pl.Expr | None, built: dict[Tree, pl.Expr]) -> pl.Expr:
        """A branch of a `case` must fail only on the rows that take it, which are `rows`."""
        if node not in built:
            operands: list[pl.Expr] = []
            for position, operand in enumerate(node.operands):
                is_a_branch = node.name == "Ternary" and position and operand.operands
                if is_a_branch and self._masks_branches:
                    taken = pl.when(operands[0]).then(position == 1).otherwise(position == 2)
                    taken = self._modest(_only_in(rows, taken), None)
                    known = len(built)
                    operands.append(await deeper(self._build(operand, taken, built)))
                    while len(built) > known:  # they lack the values of other rows
                        built.popitem()
                else:
                    operands.append(await deeper(self._build(operand, rows, built)))
            expr = self._guarded(node, operands, self._schema)
            built[node] = self._modest(expr, rows) if operands else expr
        return built[node]

    def _modest(self, expr: pl.Expr, rows: pl.Expr | None) -> pl.Expr:
        if is_modest(expr):
            return expr
        name = f"@part{len(self._exprs)}"
        self._exprs[name], self._schema[name] = _only_in(rows, expr), dtype_of(expr, self._schema)
        return pl.col(name)

    def _for_a_frame(self, expr: pl.Expr, text: str) -> pl.Expr:
        schema = self._used_by(expr)
        if not (expr.meta.is_row_separable(schema=schema) and _keeps_rows(expr, schema)):
            if re.search(r"(?i)(=|<>)\s*null\b", text):
                raise UsageError(f"{text} is never true. Write `is null` or `is not null`.")
            raise UsageError(
                f"{text} doesn't work row by row, so its answer would depend on the splits.\n"
                "For aggregates, use summarize. For lags, running totals and moving means, use "
                "window. Random numbers aren't supported."
            )
        return expr

    def _used_by(self, expr: pl.Expr) -> Schema:
        return {name: self._schema[name] for name in columns_of(expr)}


class WindowEvaluator(PiecewiseEvaluator):
    """Evaluates over each key's rows. The column `key` tells those apart."""

    _masks_branches = False  # a branch may look at rows that don't take it

    def __init__(
        self, tree: Tree, schema: Schema, text: str, has_infinity: bool = False, *, key: str
    ) -> None:
        self._key = key
        self._names = {node.name for node in inputs_first(tree, lambda node: node.operands)}
        super().__init__(tree, schema, text, has_infinity)

    def _modest(self, expr: pl.Expr, rows: pl.Expr | None) -> pl.Expr:
        if is_modest(expr) or not _keeps_rows(expr, schema := self._used_by(expr)):
            return expr
        # Inside a window of the user's own, a part has other rows to look at than the key's.
        if self._names & {"Over", "Rolling"} and not expr.meta.is_row_separable(schema=schema):
            return expr
        column = super()._modest(expr, rows)
        return column.first() if expr.meta.is_scalar(schema=schema) else column

    def _for_a_frame(self, expr: pl.Expr, text: str) -> pl.Expr:
        # Polars learns only as it runs how many values a range or a Python function gives.
        is_unknown = self._names & {"Range.IntRange", "AnonymousFunction"}
        if not (is_unknown or _keeps_rows(expr, self._used_by(expr))):
            raise UsageError(
                f"{text} doesn't give a value for each of a key's rows, nor one for them all.\n"
                "To drop rows, use filter after the window."
            )
        return expr.over(pl.col(self._key).set_sorted())


def _only_in(rows: pl.Expr | None, expr: pl.Expr) -> pl.Expr:
    return expr if rows is None else pl.when(rows).then(expr)


def _keeps_rows(expr: pl.Expr, schema: Schema) -> bool:
    return expr.meta.is_length_preserving(schema=schema) or expr.meta.is_scalar(schema=schema)
