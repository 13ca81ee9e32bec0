"""Polars expressions as plain trees, which is the only way that Polars lets us look inside one."""

import json
from collections.abc import Callable, Mapping
from io import StringIO
from typing import Any

import polars as pl

Tree = Any
"""Polars' JSON for an expression, such as {"Column": "pm25"}."""

Rebuild = Callable[[list[Tree]], Tree]
Schema = Mapping[str, pl.DataType]


def tree_of(expr: pl.Expr) -> Tree:
    return json.loads(expr.meta.serialize(format="json"))


def expr_of(tree: Tree) -> pl.Expr:
    return pl.Expr.deserialize(StringIO(json.dumps(tree)), format="json")


def dtype_of(tree: Tree, schema: Schema) -> pl.DataType:
    return pl.LazyFrame(schema=schema).select(expr_of(tree)).collect_schema().dtypes()[0]


def value_of(literal: Tree) -> Any:
    return pl.select(expr_of(literal)).item()


def is_a(kind: str, tree: Tree) -> bool:
    return isinstance(tree, dict) and kind in tree


def operation(tree: Tree) -> tuple[str, list[Tree], Rebuild] | None:
    """An operator's or function's name, its operands, and how to rebuild it with others.

    SQL has twins of Polars' operators. They get the same names here.
    """
    match tree:
        case {"BinaryExpr": {"left": left, "op": name, "right": right}}:
            return (
                name,
                [left, right],
                lambda new: {"BinaryExpr": {"left": new[0], "op": name, "right": new[1]}},
            )
        case {"Function": {"input": operands, "function": function}}:
            name = ".".join(_names(function)).removeprefix("Sql.").removeprefix("Binary.")
            return name, operands, lambda new: {"Function": {"input": new, "function": function}}
    return None


def _names(function: Any) -> list[str]:
    if isinstance(function, str):
        return [function]
    if isinstance(function, dict) and (name := next(iter(function), ""))[:1].isupper():
        return [name, *_names(function[name])]
    return []


def map_children(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    """Apply `change` one level down. It also meets settings, which it must leave as they are."""
    if isinstance(tree, dict) and "Literal" not in tree:
        return {key: change(child) for key, child in tree.items()}
    if isinstance(tree, list) and not all(isinstance(child, int) for child in tree):
        return list(map(change, tree))
    return tree
