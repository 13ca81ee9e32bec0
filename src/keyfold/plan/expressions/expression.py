"""An expression of the user's, checked against a table and ready for its frames."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import polars as pl
from polars.exceptions import PanicException, PolarsError, StructFieldNotFoundError

from keyfold.errors import NoSuchColumn
from keyfold.plan.expressions.binding import Binder
from keyfold.plan.expressions.comparisons import is_safe_bound
from keyfold.plan.expressions.evaluator import PiecewiseEvaluator, WindowEvaluator
from keyfold.plan.expressions.serialised import expr_of, tree_of
from keyfold.plan.expressions.sql import parse_sql
from keyfold.plan.expressions.tree import ORDER, Tree, recurse
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.types.columns import Columns
from keyfold.types.far_dates import has_infinite_dates
from keyfold.types.objects import OBJECTS
from keyfold.types.views import Form, View
from keyfold.wording import excerpt, first_line

Bounds = Sequence[tuple[View, Callable[[str], pl.Expr]]]
"""Comparisons with constants that every kept row meets. Each takes its column's name in a file."""

_MOST_BOUNDS = 32
"""A reader makes one expression of them, which must not be deep. They only save it work."""
_OBJECTS = str(OBJECTS)
_VIEW = re.compile(rf"""(?<=[`'"])(?:{"|".join(Form)}):""")
_ON_OVERFLOW = "For larger numbers, compute in floats: multiply by 1.0 first."
_ON_NAMES = (
    "In SQL, text goes in 'single quotes'. "
    "--where runs before a command's own work, so to filter a result, pipe it to keyfold filter."
)
_ON_OBJECTS = (
    "Use map with a Python function. Or make columns of the parts of tuples and dicts: "
    "map_reduce(..., key_columns=[...], value_columns=[...])."
)


class Expression:
    """It works row by row, or else over the rows that have the same value of `key`."""

    def __init__(
        self, source: str | pl.Expr | Tree, columns: Columns, key: View | None = None
    ) -> None:
        tree = parse_sql(source, columns) if isinstance(source, str) else source
        tree = tree if isinstance(tree, Tree) else tree_of(tree)
        self.text = excerpt(re.sub(r"\bdyn (?:int|float): ", "", str(source)))
        binder = Binder(columns)
        try:
            self._tree = recurse(binder.bind(tree))
        except NoSuchColumn as error:
            if not isinstance(source, str) or "\n" in str(error):  # it has advice already
                raise
            raise NoSuchColumn(f"{error}\n{_ON_NAMES}") from None
        self.views = binder.views | {key} if key else binder.views
        self._evaluator = partial(WindowEvaluator, key=key.name) if key else PiecewiseEvaluator
        self._evaluators: dict[tuple[str, bool], PiecewiseEvaluator] = {}
        for stand_in in (pl.Float64(), pl.String()):  # to refuse an aggregate before any task runs
            with suppress(PolarsError):  # the real types may yet fit, and will be checked
                self._evaluator(self._tree, binder.schema(stand_in), self.text)
                break

    def __fingerprint__(self) -> object:
        return self._tree

    def bounds(self) -> Bounds:
        views = {view.name: view for view in self.views}
        found, pending = [], [self._tree]
        while pending:
            match node := pending.pop():
                case Tree("And" | "LogicalAnd", operands):
                    pending += reversed(operands)
                case Tree(name, [Tree("Column", column=column), *rest]) if name in {"Eq", *ORDER}:
                    if all(map(is_safe_bound, rest)):
                        found.append((views[column], partial(_comparison, node)))
        return found[:_MOST_BOUNDS]

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        try:
            return self._evaluate(frame)
        except PanicException as error:  # as for weights in a window that has a missing value
            raise TypeMismatch(f"Can't work out {self.text}: {_complaint(error)}") from None
        except PolarsError as error:
            overflow = re.search(r"overflow|from `(i128|f64)` to `i64`", str(error))
            problem = "the result is too large" if overflow else _complaint(error)
            advice = _ON_OVERFLOW if overflow else _ON_OBJECTS * (_OBJECTS in str(error))
        rows = bisect_left(range(frame.height + 1), True, key=lambda n: self._fails(frame.head(n)))
        raise TypeMismatch(
            f"Can't work out {self.text}: {problem}",
            context.place(frame, rows - 1) if 0 < rows <= frame.height else None,
            advice,
        )

    def _evaluate(self, frame: pl.DataFrame) -> pl.Series:
        has_infinity = any(has_infinite_dates(frame[view.name]) for view in self.views)
        if (key := (str(frame.schema), has_infinity)) not in self._evaluators:
            self._evaluators[key] = self._evaluator(
                self._tree, frame.schema, self.text, has_infinity
            )
        return self._evaluators[key].run(frame)

    def _fails(self, frame: pl.DataFrame) -> bool:
        try:
            self._evaluate(frame)
        except PolarsError:
            return True
        return False


def _complaint(error: BaseException) -> str:
    """Polars' own, without the names of keyfold's types and views."""
    if found := re.search(r"regex parse error:.*?^error: ([^\n]*)", str(error), re.S | re.M):
        return f"its regular expression is wrong: {excerpt(found[1])}"
    if "cannot compare string with numeric" in str(error):
        return """text is compared with a number. A column's name takes "double quotes"."""
    if isinstance(error, StructFieldNotFoundError):
        return f"there is no field {first_line(error)!r}"
    return _VIEW.sub("", first_line(error)).replace(_OBJECTS, "Python objects")


def _comparison(node: Tree, column: str) -> pl.Expr:
    return expr_of(node, [pl.col(column), *map(expr_of, node.operands[1:])])
