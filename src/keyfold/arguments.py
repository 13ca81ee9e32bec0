"""Checking what a Dataset's methods are given, so that a mistake shows at the call."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from io import IOBase
from numbers import Integral
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.patterns.index_request import IndexRequest, as_an_id
from keyfold.plan.aggregate import Aggregate
from keyfold.plan.computations import Computation, Formula
from keyfold.storage.files import STANDARD_STREAM

Name = str | os.PathLike[str]
Names = str | Sequence[str]
Ids = int | str | Iterable[int | str]
Condition = str | pl.Expr | Callable[[Any], object]

_FROM_PANDAS_OR_SPARK = {
    "groupby groupBy group_by agg": 'summarize(by="k", m=kf.mean("x"))',
    "head show take": "limit(5).collect()",
    "count shape": "summarize(n=kf.count()).collect()",
    "columns dtypes schema": "limit(5).collect().schema",
    "reduceByKey groupByKey": "map_reduce(mapper, reducer)",
    "assign withColumn": 'with_columns(y="x * 2")',
    "where query": 'filter("x > 1")',
    "orderBy sort_values": 'sort("x")',
    "merge": 'join(other, on="k")',
    "to_csv to_parquet": "write(path)",
    "to_pandas toPandas": "collect().to_pandas()",
}


def no_such_method(name: str) -> str:
    calls = (call for names, call in _FROM_PANDAS_OR_SPARK.items() if name in names.split())
    return f"'Dataset' object has no attribute {name!r}" + "".join(f". Try .{c}" for c in calls)


def require(value: object, kind: Any, expected: str) -> None:
    if not isinstance(value, kind):
        is_a_statistic = isinstance(value, Aggregate)
        given = "a statistic, which is for summarize" if is_a_statistic else type(value).__name__
        raise UsageError(f"{expected}, not {given}.")


def several(given: Any, kind: Any, expected: str) -> list[Any]:
    """Where a list is taken, so is one item or None."""
    listed = isinstance(given, Iterable) and not isinstance(given, kind | str | bytes | Mapping)
    items = list(given) if listed else [] if given is None else [given]
    for item in items:
        require(item, kind, expected)
    return items


def file_names(given: Name | Iterable[Name]) -> list[str]:
    if isinstance(given, IOBase):  # its lines would be taken for names
        raise UsageError("Files are given by name, not as open files.")
    if hasattr(given, "columns"):  # a pandas table would give its columns' names
        raise UsageError("Files are given by name. For a table in memory, use kf.from_data.")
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


def index_request(
    path: Name,
    id: str | None,
    text: Names | None,
    language: str | None,
    fold_accents: bool | None,
    overwrite: bool,
    update: bool,
    delete: Ids | None,
) -> IndexRequest:
    require(path, str | os.PathLike, "An index needs the name of a folder")
    require(id, str | None, "`id` takes a column's name")
    require(language, str | None, "`language` takes a name such as english")
    require(fold_accents, bool | None, "`fold_accents` takes True or False")
    deleted = several(delete, str | Integral | os.PathLike, "`delete` takes whole numbers or text")
    if os.fspath(path) in ("", STANDARD_STREAM):
        raise UsageError("An index is a folder, and needs a name.")
    if (update := update or delete is not None) and overwrite:
        raise UsageError(
            "--overwrite builds a new index, so it can't go with --update or --delete."
        )
    return IndexRequest(
        os.path.expanduser(path),
        id,
        column_names(text, "`text`"),
        language and language.lower(),
        fold_accents,
        overwrite,
        update,
        tuple(map(as_an_id, deleted)),
    )
