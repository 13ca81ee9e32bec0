"""Decides which view of each column an expression needs, from what is done with the column.

`pm25 > 150` demands numbers, `site = '007'` compares text as written, and `year(d)` demands dates.
"""

import re
from datetime import date, datetime

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.tree import (
    Rebuild,
    Tree,
    dtype_of,
    expr_of,
    is_a,
    map_children,
    operation,
    tree_of,
    value_of,
)
from keyfold.types.columns import Columns
from keyfold.types.views import Form, View

EQUALITY = {"Eq", "NotEq", "EqValidity", "NotEqValidity"}
ORDER = {"Lt", "LtEq", "Gt", "GtEq", "Boolean.IsBetween"}
_CHOICE = {"Coalesce", "FillNull"}
_EXTREME = {"MinHorizontal", "MaxHorizontal"}
_MEMBERSHIP = {"IsIn", "Boolean.IsIn"}
_ARITHMETIC = re.compile(
    r"Mul|Multiply|Div|Divide|TrueDivide|FloorDivide|IntDiv|Rem|Modulus|Negate|Abs|Sign|ToFloat"
    r"|Round\w*|Floor|Ceil|Truncate|Clip|Exp|Log\w*|Atan2|(Pow|Trigonometry)\..*"
    r"|(Sum|Mean)Horizontal|Boolean\.Is(Not)?(Nan|Finite|Infinite|Close)"
)
_STAND_INS: dict[Form, pl.DataType] = {
    Form.TEXT: pl.String(),
    Form.NUMBER: pl.Float64(),
    Form.REAL: pl.Float64(),
    Form.TIME: pl.Datetime(),
}
_LONGEST_LIST_TO_UNROLL = 20


class Binder:
    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self.views: set[View] = set()

    def schema(self, unknown: pl.DataType) -> dict[str, pl.DataType]:
        """Stand-in types, before any data is read."""
        return {view.name: _STAND_INS.get(view.form, unknown) for view in self.views}

    def bind(self, tree: Tree, form: Form = Form.VALUE) -> Tree:
        """Replace columns by views. `form` is what the surroundings need of this tree's result."""
        match tree:
            case {"Column": str(name)}:
                self.views.add(view := View(self._columns.find(name), form))
                return {"Column": view.name}
            case {"Selector": _}:
                raise UsageError("An expression must name its columns one by one.")
            case {"Literal": {"Scalar": {"Decimal": [digits, _, scale]}}} if scale:
                # As a decimal, 1.5 would round what it divides to a few places.
                return tree_of(pl.lit(digits / 10**scale))
            case {"Cast": {"expr": inner, "dtype": {"Literal": _}} as cast}:
                target = dtype_of({"Cast": cast | {"expr": tree_of(pl.lit(None))}}, {})
                return {"Cast": cast | {"expr": self.bind(inner, _form_for(target) or Form.VALUE)}}
            case {"Ternary": {"predicate": test, "truthy": yes, "falsy": no}}:
                yes, no = self._alike([yes, no], form)
                return {"Ternary": {"predicate": self.bind(test), "truthy": yes, "falsy": no}}
        if not (found := operation(tree)):
            return map_children(tree, self.bind)
        name, operands, rebuild = found
        if name in _MEMBERSHIP and is_a("Literal", operands[1]):
            return self._membership(operands[0], operands[1], rebuild)
        return rebuild(self._operands(name, operands, form))

    def _operands(self, name: str, operands: list[Tree], form: Form) -> list[Tree]:
        if name in EQUALITY | ORDER:
            return self._compared(operands, ordered=name in ORDER)
        if name in _CHOICE | _EXTREME:
            undecided = form == Form.VALUE and name in _EXTREME
            return self._alike(operands, Form.RANKED if undecided else form)
        if name == "Plus":  # also joins text, and adds a duration to a time
            return self._alike(operands, Form.NUMBER)
        if name == "Minus":
            return self._alike(operands, Form.MEASURE)
        if _ARITHMETIC.fullmatch(name) or name.startswith("StringExpr.Concat"):
            every = Form.TEXT if name.startswith("StringExpr") else Form.NUMBER
            return [self.bind(operand, every) for operand in operands]
        family = name.partition(".")[0]
        first = {"StringExpr": Form.TEXT, "TemporalExpr": Form.TIME}.get(family, Form.VALUE)
        return [self.bind(o, Form.VALUE if i else first) for i, o in enumerate(operands)]

    def _alike(self, operands: list[Tree], otherwise: Form) -> list[Tree]:
        """Operands that must have one type. A bare column takes that of the others, if known."""
        bound = [None if is_a("Column", o) else self.bind(o, otherwise) for o in operands]
        known = (self._form_of(tree) for tree in bound if tree is not None)
        form = next(filter(None, known), otherwise)
        return [tree or self.bind(o, form) for o, tree in zip(operands, bound, strict=True)]

    def _compared(self, operands: list[Tree], ordered: bool) -> list[Tree]:
        if ordered and any(found[0] in ORDER for found in map(operation, operands) if found):
            raise UsageError("Comparisons don't chain. Write a < b and b < c, or use between.")
        literals = [o for o in operands if is_a("Literal", o)]
        if len(literals) != len(operands) - 1:
            return self._alike(operands, Form.RANKED if ordered else Form.VALUE)
        subject = next(o for o in operands if not is_a("Literal", o))
        values = [value_of(self.bind(literal)) for literal in literals]
        if not self._is_text(subject):
            values = [_meaning(v, ordered) if isinstance(v, str) else v for v in values]
        bound = self.bind(subject, _form_to_compare_with(values))
        form = self._form_of(bound)
        if form == Form.TEXT or not any(
            is_a("String", o["Literal"].get("Scalar")) for o in literals
        ):
            return [bound if o is subject else self.bind(o) for o in operands]
        meant = (tree_of(pl.lit(value)) for value in values)
        return [bound if o is subject else next(meant) for o in operands]

    def _membership(self, subject: Tree, literal: Tree, rebuild: Rebuild) -> Tree:
        listed = pl.select(expr_of(literal)).to_series()
        listed = listed.explode() if listed.dtype == pl.List else listed
        if 0 < len(listed) <= _LONGEST_LIST_TO_UNROLL and not listed.has_nulls():
            tests = (expr_of(subject) == pl.lit(value) for value in listed)
            return self.bind(tree_of(pl.any_horizontal(tests)))
        return rebuild([self.bind(subject, _form_for(listed.dtype) or Form.VALUE), literal])

    def _is_text(self, tree: Tree) -> bool:
        return is_a("Column", tree) and self._columns.find(tree["Column"]) in self._columns.text

    def _form_of(self, bound: Tree) -> Form | None:
        try:
            return _form_for(dtype_of(bound, self.schema(unknown=pl.Null())))
        except pl.exceptions.PolarsError:
            return None


def _form_for(dtype: pl.DataType) -> Form | None:
    if dtype.is_numeric():
        return Form.NUMBER
    if dtype == pl.String:
        return Form.TEXT
    return Form.TIME if dtype in (pl.Date, pl.Datetime, pl.Duration) else None


def _form_to_compare_with(values: list[object]) -> Form:
    if all(type(v) is float or (type(v) is int and abs(v) < 2**53) for v in values):
        return Form.REAL  # rounding to a float can't carry a value across such a number
    if any(isinstance(value, datetime) and value.tzinfo for value in values):
        return Form.RANKED
    if isinstance(values[0], date):
        return Form.TIME
    dtype = pl.Series(values[:1]).dtype
    return Form.VALUE if dtype == pl.Duration else _form_for(dtype) or Form.VALUE


def _meaning(text: str, ordered: bool) -> object:
    """What quoted text stands for in a comparison. As text, '9' would be above '150'."""
    if re.match(r"\d{4}-\d\d-\d\d([T ]\d\d:|$)", text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError as error:
            raise UsageError(f"{text!r} is no valid date: {error}.") from None
        return moment.date() if len(text) == len("2024-01-31") else moment
    if ordered and re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{4}.*", text):
        raise UsageError(f"In a comparison, write {text!r} with the year first: '2024-01-31'.")
    if ordered and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return text
