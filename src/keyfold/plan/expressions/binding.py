"""Decides which view of each column an expression needs, from what is done with the column.

`pm25 > 150` demands numbers, `site = '007'` compares text as written, and `year(d)` demands dates.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions import over_rows
from keyfold.plan.expressions.functions import FUNCTIONS
from keyfold.plan.expressions.guards import unguarded
from keyfold.plan.expressions.quoted import meaning_of
from keyfold.plan.expressions.serialised import dtype_of, expr_of, tree_of
from keyfold.plan.expressions.tree import (
    CASTS,
    EQUALITY,
    MEMBERSHIP,
    ORDER,
    Tree,
    deeper,
    operands_first,
)
from keyfold.runtime.graph import inputs_first
from keyfold.types.columns import Columns
from keyfold.types.kinds import WHOLE_IN_A_FLOAT
from keyfold.types.views import Form, View

_CHOICE = {"Coalesce", "FillNull"}
_EXTREME = {"MinHorizontal", "MaxHorizontal"}
_EXACT_ARITHMETIC = re.compile(
    r"Mul|Multiply|FloorDivide|IntDiv|Rem|Modulus|Negate|Abs|Round|Floor|Ceil|Truncate|Clip"
    r"|SumHorizontal"
)
"""What gives whole numbers for whole numbers, so that long ones must keep their digits."""
_ARITHMETIC = re.compile(
    r"Div|Divide|TrueDivide|Sign|ToFloat|Round\w+|Exp|Log\w*|Atan2|(Pow|Trigonometry)\..*"
    r"|MeanHorizontal|Boolean\.Is(Not)?(Nan|Finite|Infinite|Close)"
    r"|TemporalExpr\.(DatetimeFunction|Duration).*"
)
_ALL_TEXT = re.compile(r"StringExpr\.(Concat\w*|StartsWith|EndsWith|Contains)")
_STAND_INS: dict[Form, pl.DataType] = {
    Form.TEXT: pl.String(),
    Form.NUMBER: pl.Float64(),
    Form.REAL: pl.Float64(),
    Form.COMPARED: pl.Float64(),
    Form.TIME: pl.Datetime(),
}
_COMPARING = (Form.COMPARED, Form.EQUATED, Form.RANKED, Form.MEASURE)
"""The forms in which a whole number keeps all its digits."""
_LONGEST_LIST_TO_UNROLL = 20


class Binder:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.views: set[View] = set()
        self._bound: dict[tuple[Tree, Form], Tree] = {}
        self._dtypes: dict[Tree, pl.DataType | None] = {}
        """The stand-in types of bound nodes. None is for one that Polars can't tell."""

    def schema(self, unknown: pl.DataType) -> dict[str, pl.DataType]:
        """Stand-in types, before any data is read."""
        return {view.name: _STAND_INS.get(view.form, unknown) for view in self.views}

    async def bind(self, node: Tree, form: Form = Form.VALUE) -> Tree:
        """Replace columns by views. `form` is what the surroundings need of this node's result."""
        if (node, form) not in self._bound:
            self._bound[node, form] = await deeper(self._bind(node, form))
        return self._bound[node, form]

    async def _bind(self, node: Tree, form: Form) -> Tree:
        match node:
            case Tree("Column", column=name):
                # Python's values have no infinite dates, and make text of long ids among fractions.
                form = Form.EQUATED if form == Form.VALUE else form
                self.views.add(view := View(self._columns.find(name), form))
                self._dtypes[bound := replace(node, column=view.name)] = _STAND_INS.get(
                    form, pl.Null()
                )
                return bound
            case Tree("Literal.Decimal") if (number := _value(node)).as_tuple().exponent:
                # As a decimal, 1.5 would round what it divides to a few places.
                is_exact = form in _COMPARING and abs(number) >= WHOLE_IN_A_FLOAT
                return node if is_exact else tree_of(pl.lit(float(number)))
            case Tree("round", [Tree("Literal.Decimal"), Tree("Literal.Int")] as operands):
                return tree_of(pl.lit(_rounded_as_written(*map(_value, operands))))
            case Tree(name, [subject, listed]) if name in MEMBERSHIP and listed.is_literal:
                return await self._membership(node, subject, listed)
        return replace(node, operands=tuple(await self._operands(node, form)))

    async def _operands(self, node: Tree, form: Form) -> list[Tree]:
        name, operands = node.name, node.operands
        if name in EQUALITY | ORDER:
            return await self._compared(operands, ordered=name in ORDER)
        if name == "Ternary":
            return [await self.bind(operands[0]), *await self._alike(operands[1:], form)]
        if name in _CHOICE | _EXTREME:
            undecided = form in (Form.VALUE, Form.EQUATED) and name in _EXTREME
            return await self._alike(operands, Form.RANKED if undecided else form)
        if name == "Plus":  # also joins text, and adds a duration to a time
            return await self._alike(operands, Form.COMPARED)
        if name == "Minus":
            return await self._alike(operands, Form.MEASURE)
        if name == "ShiftAndFill":
            shifted, filler = await self._alike(operands[::2], form)
            return [shifted, await self.bind(operands[1]), filler]
        taken = over_rows.forms_taken_by(name, form) or _forms_taken_by(node)
        forms = chain(taken, repeat(Form.VALUE))
        bound = [await self.bind(operand, next(forms)) for operand in operands]
        if name in CASTS and _forms_taken_by(node) == [Form.TIME]:
            bound[0] = self._by_date_format(bound[0], strict=name == "Cast")
        return bound

    def _by_date_format(self, bound: Tree, strict: bool) -> Tree:
        """Computed text has the `--date-format` of the columns that it comes from."""
        names = {part.column for part in inputs_first(bound, lambda node: node.operands)}
        own = (self._columns.parsing_of(view.column) for view in self.views if view.name in names)
        formats = {parsing.date_format for parsing in own}
        if len(formats) != 1 or None in formats or self._form_of(bound) != Form.TEXT:
            return bound
        return Tree("parse time", (bound, tree_of(pl.lit(formats.pop())), tree_of(pl.lit(strict))))

    async def _alike(self, operands: Sequence[Tree], otherwise: Form) -> list[Tree]:
        """Operands that must have one type. A bare column takes that of the others, if known."""
        bare = (over_rows.source_of(operand).name == "Column" for operand in operands)
        bound = [None if next(bare) else await self.bind(o, otherwise) for o in operands]
        known = (self._form_of(node) for node in bound if node)
        form = otherwise if all(bound) else next(filter(None, known), otherwise)
        form = Form.COMPARED if form == Form.NUMBER and otherwise in _COMPARING else form
        return [node or await self.bind(o, form) for o, node in zip(operands, bound, strict=True)]

    async def _compared(self, operands: Sequence[Tree], ordered: bool) -> list[Tree]:
        if ordered and any(operand.name in ORDER for operand in operands):
            raise UsageError(
                "Comparisons don't chain. Write a < b and b < c, or use between.\n"
                "In SQL, join conditions with `and` and `or`, not with & and |."
            )
        literals = [o for o in operands if o.is_literal]
        if len(literals) != len(operands) - 1:
            return await self._alike(operands, Form.RANKED if ordered else Form.EQUATED)
        subject = next(o for o in operands if not o.is_literal)
        values = [_value(await self.bind(literal, Form.COMPARED)) for literal in literals]
        if not self._is_text(subject):
            values = [meaning_of(v, ordered) if isinstance(v, str) else v for v in values]
        bound = await self.bind(subject, _form_to_compare_with(values))
        if all(o.name != "Literal.String" for o in literals) or self._form_of(bound) == Form.TEXT:
            return [bound if o is subject else await self.bind(o, Form.COMPARED) for o in operands]
        meant = (tree_of(pl.lit(value)) for value in values)
        return [bound if o is subject else next(meant) for o in operands]

    async def _membership(self, node: Tree, subject: Tree, literal: Tree) -> Tree:
        listed = pl.select(expr_of(literal)).to_series()
        listed = listed.explode() if listed.dtype == pl.List else listed
        if 0 < len(listed) <= _LONGEST_LIST_TO_UNROLL and not listed.has_nulls():
            tests = pl.any_horizontal(pl.col("subject") == pl.lit(value) for value in listed)
            return await self.bind(tree_of(tests, {"subject": subject}))
        bound = await self.bind(subject, _form_to_compare_as(listed.dtype))
        return replace(node, operands=(bound, literal))

    def _is_text(self, node: Tree) -> bool:
        node = over_rows.source_of(node)
        return node.name == "Column" and self._columns.find(node.column) in self._columns.text

    def _form_of(self, bound: Tree) -> Form | None:
        for node in operands_first(bound, self._dtypes):
            dtypes = [self._dtypes[operand] for operand in node.operands]
            schema = {str(n): dtype for n, dtype in enumerate(dtypes) if dtype is not None}
            self._dtypes[node] = None
            if len(schema) == len(dtypes):
                with suppress(pl.exceptions.PolarsError):
                    expr = unguarded(node, list(map(pl.col, schema)), schema)
                    self._dtypes[node] = dtype_of(expr, schema)
        return None if (dtype := self._dtypes[bound]) is None else _form_for(dtype)


def _value(literal: Tree) -> Any:
    return pl.select(expr_of(literal)).item(0, 0)


def _rounded_as_written(number: Decimal, digits: int) -> float:
    """2.675 is a half, though the float that is nearest to it is below."""
    digits = max(-40, min(digits, 40))
    return float(number.scaleb(digits).to_integral_value("ROUND_HALF_UP").scaleb(-digits))


def _forms_taken_by(node: Tree) -> Sequence[Form]:
    """For its first operands. Any others are taken as they come."""
    if node.name in FUNCTIONS:
        return FUNCTIONS[node.name].forms
    if node.name in CASTS:
        with suppress(pl.exceptions.PolarsError):  # the type may be that of a column
            target = dtype_of(expr_of(node, [pl.lit(None)] * len(node.operands)), {})
            return [Form.COMPARED if target.is_integer() else _form_for(target) or Form.VALUE]
    if _EXACT_ARITHMETIC.fullmatch(node.name):
        return [Form.COMPARED] * len(node.operands)
    if _ARITHMETIC.fullmatch(node.name):
        return [Form.NUMBER] * len(node.operands)
    if _ALL_TEXT.fullmatch(node.name):
        return [Form.TEXT] * len(node.operands)
    family = node.name.partition(".")[0]
    return [{"StringExpr": Form.TEXT, "TemporalExpr": Form.TIME}.get(family, Form.VALUE)]


def _form_for(dtype: pl.DataType) -> Form | None:
    if dtype.is_numeric():
        return Form.NUMBER
    if dtype == pl.String:
        return Form.TEXT
    return Form.TIME if dtype in (pl.Date, pl.Datetime, pl.Duration) else None


def _form_to_compare_as(dtype: pl.DataType) -> Form:
    return Form.COMPARED if dtype.is_numeric() else _form_for(dtype) or Form.VALUE


def _form_to_compare_with(values: list[Any]) -> Form:
    if all(type(v) in (int, float) and abs(v) < WHOLE_IN_A_FLOAT for v in values):
        return Form.REAL  # rounding to a float can't carry a value across such a number
    if any(isinstance(value, datetime) and value.tzinfo for value in values):
        return Form.RANKED
    if isinstance(values[0], date):
        return Form.TIME
    dtype = pl.Series(values[:1]).dtype
    return Form.VALUE if dtype == pl.Duration else _form_to_compare_as(dtype)
