"""Between Polars expressions and trees. No other file knows Polars' serialised form.

That JSON is the only way that Polars lets us look inside an expression, and any release may change
it. test_serialised.py says what we rely on.
"""

import json
import re
from collections.abc import Mapping, Sequence
from io import RawIOBase, StringIO
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.expressions.tree import Tree, deeper, recurse

Schema = Mapping[str, pl.DataType]

_DEEPEST = 10_000
"""Polars serialises by recursion, and overflows a stack of 8 MB at about twice this depth."""
_MOST_OBJECTS = 300_000
"""A loop that uses its last result twice doubles the JSON in each round."""
_MODEST = 64
"""In JSON objects. Polars reads 128 levels at most, and plans in time cubic in the depth."""
_OPERAND_KEYS = ("input", "expr", "left", "right", "predicate", "truthy", "falsy", "by", "idx")
_WINDOW_KEYS = ("function", "partition_by", "index_column")
_HOLE = {"Column": None}
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COLUMN = re.compile(rf'\{{"Column": ?(null|{_STRING})\}}')
_BRACE_OR_RUN = re.compile(rf'[{{}}]|(?:{_STRING}|[^"{{}}]++)++'.encode())


def tree_of(expr: pl.Expr, subtrees: Mapping[str, Tree] | None = None) -> Tree:
    """The tree, without aliases. `subtrees` take the place of the columns of those names."""
    decoder = _JsonDecoder()
    try:
        expr.meta.serialize(decoder, format="json")
        return recurse(_read(decoder.result, subtrees or {}))
    except (pl.exceptions.PolarsError, RecursionError) as error:
        if decoder.is_full or isinstance(error, RecursionError):
            raise too_large() from None
        raise


def expr_of(node: Tree, operands: Sequence[pl.Expr] = ()) -> pl.Expr:
    """One node as a Polars expression, with these for its operands."""
    if node.name == "Column":
        return pl.col(node.column)
    texts = map(_json_of, operands)
    text = _COLUMN.sub(lambda _: next(texts), node.template)
    return pl.Expr.deserialize(StringIO(text), format="json")


def is_modest(expr: pl.Expr) -> bool:
    """Whether it is small enough to be an operand in `expr_of`."""
    return _json_of(expr).count("{") <= _MODEST


def has_alias(expr: pl.Expr) -> bool:
    return _json_of(expr).startswith('{"Alias"')


def dtype_of(expr: pl.Expr, schema: Schema) -> pl.DataType:
    return pl.dtype_of(expr).collect_dtype({name: schema[name] for name in columns_of(expr)})


def columns_of(expr: pl.Expr) -> set[str]:
    """`root_names` misses a column that only gives a cast its type."""
    return set(map(json.loads, _COLUMN.findall(_json_of(expr))))


def too_large() -> UsageError:
    return UsageError(
        "The expression is too long, or nested too deeply.\n"
        "Work out parts of it as columns first, or join with a table of its cases."
    )


def _json_of(expr: pl.Expr) -> str:
    return expr.meta.serialize(format="json")


async def _read(value: Any, subtrees: Mapping[str, Tree]) -> Tree:
    match value:
        case {"Column": str(name)}:
            return subtrees.get(name) or Tree("Column", column=name)
        case {"Alias": [inner, _]} | {"KeepName": inner} | {"RenameAlias": {"expr": inner}}:
            return await deeper(_read(inner, subtrees))
        case {"Selector": _} | {"SubPlan": _}:
            raise UsageError("An expression must name its columns one by one.")
        case {"Literal": {"Dyn": {"Float": None}} | {"Scalar": {"Float64": None}}}:
            raise UsageError("An expression can't have infinity or NaN as a constant.")
    name, found = _name_of(value), []
    for holder, place in _places_of_operands(value):
        found.append(holder[place])
        holder[place] = _HOLE
    # What is elsewhere, as in the body of `list.eval`, has no meaning alone, but for its columns.
    template, in_holes = json.dumps(value), iter(found)
    columns = map(json.loads, _COLUMN.findall(template))
    operands = [next(in_holes) if column is None else {"Column": column} for column in columns]
    nodes = [await deeper(_read(operand, subtrees)) for operand in operands]
    return Tree(name, tuple(nodes), template=template)


def _places_of_operands(value: Any) -> list[tuple[Any, str | int]]:
    """Each as the dict or list that holds it, and its key there."""
    keys: Sequence[str] = _OPERAND_KEYS
    match value:
        case {"Agg": dict(outer)}:
            ((kind, fields),) = outer.items()
            if isinstance(fields, list):
                return [(fields, 0)]
            if not (isinstance(fields, dict) and "input" in fields):
                return [(outer, kind)]
        case {"Over": fields} | {"Rolling": fields}:
            keys = _WINDOW_KEYS
        case _:
            fields = next(iter(value.values())) if isinstance(value, dict) else None
    places: list[tuple[Any, str | int]] = []
    for key, field in fields.items() if isinstance(fields, dict) else ():
        if key in keys and isinstance(field, list):
            places += [(field, number) for number in range(len(field))]
        elif key in keys:
            places.append((fields, key))
    return places


def _name_of(value: Any) -> str:
    """SQL has twins of Polars' operators. They get the same names here."""
    match value:
        case {"BinaryExpr": {"op": str(name)}}:
            return name
        case {"Function": {"function": {"StringExpr": {"Strptime": [dtype, {"format": None}]}}}}:
            return "StringExpr.ToDate" if dtype == {"Literal": "Date"} else "StringExpr.Strptime"
        case {"Function": {"function": {"RollingExpr": {"options": {"weights": list()}}}}}:
            return "Rolling.Weighted"
        case {"Function": {"function": {"RollingExpr": {"function": function}}}}:
            return f"Rolling.{_variants(function)[0]}"
        case {"Function": {"function": {"RollingExprBy": {"function_by": function}}}}:
            return f"Rolling.{_variants(function)[0]}"
        case {"Agg": function}:
            return f"Agg.{_variants(function)[0]}"
        case {"Function": {"function": function}}:
            return ".".join(_variants(function)).removeprefix("Sql.").removeprefix("Binary.")
        case {"Cast": {"options": "NonStrict"}}:
            return "TryCast"
        case {"Literal": {"Scalar": inner} | {"Dyn": inner} | inner}:
            return f"Literal.{_variants(inner)[0]}"
    return _variants(value)[0]


def _variants(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict) and (name := next(iter(value), ""))[:1].isupper():
        return [name, *_variants(value[name])]
    return []


class _JsonDecoder(RawIOBase):
    """Decodes as Polars writes, to stop it in time. `json` alone fails at a depth of 1,000."""

    def __init__(self) -> None:
        self._unread, self._objects, self.is_full = b"", 0, False
        self._open: list[tuple[list[bytes], list[object]]] = [([], [])]
        """For each unfinished object: its text, with `{}` for each inner object, and those."""

    @property
    def result(self) -> object:
        return self._close()

    def write(self, data: Any) -> int:
        text, start = self._unread + data, 0
        while not self.is_full and (token := _BRACE_OR_RUN.match(text, start)):
            start = token.end()
            if token[0] == b"{":
                self._open.append(([], []))
                self._objects += 1
                self.is_full = len(self._open) > 2 * _DEEPEST + 9 or self._objects > _MOST_OBJECTS
            self._open[-1][0].append(token[0])
            if token[0] == b"}":
                inner = self._close()
                self._open[-1][0].append(b"{}")
                self._open[-1][1].append(inner)
        if self.is_full:
            raise OSError("too large")
        self._unread = text[start:]
        return len(data)

    def _close(self) -> object:
        text, inner = self._open.pop()
        return json.loads(b"".join(text), object_hook=lambda own: own or (inner or [{}]).pop(0))
