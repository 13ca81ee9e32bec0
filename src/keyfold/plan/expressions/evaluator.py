"""Evaluates a bound tree as a series of Polars expressions, each of a modest size.

Most trees need only one. In a long one, parts become temporary columns, because Polars' time for
one expression grows with the cube of its depth.
"""

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.guards import guarded
from keyfold.plan.expressions.infinity import guarded_for_infinity
from keyfold.plan.expressions.serialised import Schema, columns_of, dtype_of, is_modest
from keyfold.plan.expressions.tree import Tree, deeper, recurse
from keyfold.types.views import frame_of

_RESULT = "@result"


class PiecewiseEvaluator:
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
                inputs = columns_of(expr)
                _require_row_by_row(expr, {name: self._schema[name] for name in inputs}, text)
                self._steps.append((name, expr.alias(name), inputs, inputs - needed))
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
                if node.name == "Ternary" and position and operand.operands:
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


def _only_in(rows: pl.Expr | None, expr: pl.Expr) -> pl.Expr:
    return expr if rows is None else pl.when(rows).then(expr)


def _require_row_by_row(expr: pl.Expr, schema: Schema, text: str) -> None:
    keeps_rows = expr.meta.is_length_preserving(schema=schema) or expr.meta.is_scalar(schema=schema)
    if not (expr.meta.is_row_separable(schema=schema) and keeps_rows):
        raise UsageError(
            f"{text} doesn't work row by row, so its answer would depend on the splits.\n"
            "For aggregates, use summarize. Windows and random numbers aren't supported."
        )
