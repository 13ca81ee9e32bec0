"""Checking what a Dataset's methods are given, so that a mistake shows at the call."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.computations import Computation, Formula

Name = str | os.PathLike[str]
Names = str | Sequence[str]
Condition = str | pl.Expr | Callable[[Any], object]


def require(value: object, kind: Any, expected: str) -> None:
    if not isinstance(value, kind):
        raise UsageError(f"{expected}, not {type(value).__name__}.")


def several(given: Any, kind: Any, expected: str) -> list[Any]:
    """Where a list is taken, so is one item or None."""
    listed = isinstance(given, Iterable) and not isinstance(given, kind | str | Mapping)
    items = list(given) if listed else [] if given is None else [given]
    for item in items:
        require(item, kind, expected)
    return items


def file_names(given: Name | Iterable[Name]) -> list[str]:
    return list(map(os.fspath, several(given, str | os.PathLike, "Files are given by name")))


def column_names(given: object, taker: str, required: bool = False) -> tuple[str, ...]:
    names = several(given, str, f"{taker} takes column names")
    if required and not names:
        raise UsageError(f"{taker} needs at least one column.")
    return tuple(names)


def a_condition(given: Condition) -> Computation:
    if callable(given):
        from keyfold.udf import functions

        return functions.condition(given)
    require(given, str | pl.Expr, "A condition is SQL text, a Polars expression or a function")
    return Formula(given)


def a_ranking(given: Names | Callable[[Any], Any]) -> Computation | tuple[str, ...]:
    if callable(given):
        from keyfold.udf import functions

        return functions.ranking(given)
    return column_names(given, "`by`", required=True)


def one_of(given: str, choices: Sequence[str], taker: str) -> str:
    if given not in choices:
        raise UsageError(f"{taker} is one of {', '.join(choices)}, not {given!r}.")
    return given
