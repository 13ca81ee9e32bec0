"""An expression of the user's, checked against a table and ready for its frames."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import polars as pl
from polars.exceptions import PolarsError

from keyfold.errors import UsageError, excerpt, first_line
from keyfold.plan.expressions.binding import ORDER, Binder
from keyfold.plan.expressions.guards import guarded
from keyfold.plan.expressions.tree import Schema, Tree, expr_of, is_a, operation, tree_of
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.types.columns import Columns
from keyfold.types.views import View

_QUOTED_OR_WORD = re.compile(r"""'[^']*'|"[^"]*"|(?P<word>[^\W\d][\w.]*+)(?!\s*\()""")
Bounds = list[tuple[View, Callable[[str], pl.Expr]]]


class Expression:
    def __init__(self, source: str | pl.Expr, columns: Columns) -> None:
        self.text = excerpt(str(source))
        expr = (
            _parse_sql(source, columns) if isinstance(source, str) else source.meta.undo_aliases()
        )
        binder = Binder(columns)
        self._tree = binder.bind(tree_of(expr))
        self.views = binder.views
        self._prepared: dict[str, pl.Expr] = {}
        for stand_in in (pl.Float64(), pl.String()):
            with suppress(PolarsError):  # the real types may yet fit, and will be checked
                self._require_row_by_row(binder.schema(stand_in))

    def __fingerprint__(self) -> object:
        return self._tree

    def bounds(self) -> Bounds:
        return list(_bounds(self._tree, {view.name: view for view in self.views}))

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        try:
            return self._evaluate(frame)
        except PolarsError as error:
            overflow = re.search(r"overflow|from `(i128|f64)` to `i64`", str(error))
            problem = "the result is too large" if overflow else first_line(error)
        rows = bisect_left(range(frame.height + 1), True, key=lambda n: self._fails(frame.head(n)))
        raise TypeMismatch(
            f"Can't work out {self.text}: {problem}",
            context.place(frame, rows - 1) if 0 < rows <= frame.height else None,
            "For larger numbers, compute in floats: multiply by 1.0 first." if overflow else "",
        )

    def _evaluate(self, frame: pl.DataFrame) -> pl.Series:
        if (types := str(frame.schema)) not in self._prepared:
            self._require_row_by_row(frame.schema)
            self._prepared[types] = expr_of(guarded(self._tree, frame.schema))
        return frame.with_columns(self._prepared[types].alias("@result"))["@result"]

    def _fails(self, frame: pl.DataFrame) -> bool:
        try:
            self._evaluate(frame)
        except PolarsError:
            return True
        return False

    def _require_row_by_row(self, schema: Schema) -> None:
        meta = expr_of(self._tree).meta
        keeps_rows = meta.is_length_preserving(schema=schema) or meta.is_scalar(schema=schema)
        if not (meta.is_row_separable(schema=schema) and keeps_rows):
            raise UsageError(
                f"{self.text} doesn't work row by row, so its answer would depend on the splits.\n"
                "For aggregates, use summarize. Windows and random numbers aren't supported."
            )


def _bounds(
    tree: Tree, views: Mapping[str, View]
) -> Iterator[tuple[View, Callable[[str], pl.Expr]]]:
    match operation(tree):
        case "And" | "LogicalAnd", operands, _:
            for operand in operands:
                yield from _bounds(operand, views)
        case name, [{"Column": column}, *rest], rebuild if name in {"Eq", *ORDER}:
            if all(is_a("Literal", operand) for operand in rest):
                yield views[column], lambda own: expr_of(rebuild([{"Column": own}, *rest]))


def _parse_sql(sql: str, columns: Columns) -> pl.Expr:
    def quoting(only_dotted: bool) -> str:
        def quote(token: re.Match[str]) -> str:
            word = token["word"]
            named = word and ("." in word or not only_dotted) and columns.match(word)
            return f'"{word}"' if named else token[0]

        return _QUOTED_OR_WORD.sub(quote, sql)

    # SQL takes PM2.5 for a table and a column, and a column named `user` for a function.
    try:
        expr = pl.sql_expr(quoting(only_dotted=True))
    except PolarsError as error:
        try:
            expr = pl.sql_expr(quoting(only_dotted=False))
        except PolarsError:
            raise _not_sql(sql, first_line(error)) from None
    if is_a("Alias", tree_of(expr)):
        raise _not_sql(sql, "an operator is missing")
    return expr


def _not_sql(sql: str, reason: str) -> UsageError:
    return UsageError(
        f"Can't read the SQL expression {excerpt(sql)}: {reason}\n"
        """Text goes in 'single quotes', and a column name with spaces in "double quotes"."""
    )
