"""The records of any batch, as a person would write them."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import polars as pl

from keyfold.errors import excerpt
from keyfold.types.objects import python_values
from keyfold.types.views import ROW
from keyfold.udf.blame import Records, shown
from keyfold.udf.columnar import Pairs
from keyfold.udf.groups import Groups

_PLUMBING = re.compile(rf"{ROW}|@hash|@(key|text) \d+|bare")
_PREFIX = re.compile(r"^(\w+:|key |state \d+ |@)")
_LONGEST_LIST = 4

Batch = pl.DataFrame | Groups | Pairs | Records


def keys_of(batch: Batch, key: Sequence[str]) -> list[Any]:
    """That of each record of a mapper's batch. A frame's are tuples."""
    if isinstance(batch, pl.DataFrame):
        parts = (map(_hashable, python_values(batch[name])) for name in key)
        return list(zip(*parts, strict=True)) if key else [()] * batch.height
    return [each for each, _ in pairs_of(batch)]


def pairs_of(batch: Groups | Pairs | Records) -> Iterator[tuple[Any, Any]]:
    if isinstance(batch, Groups):
        return (pair for key, values in batch.values.items() for pair in zip(repeat(key), values))
    return iter(batch if isinstance(batch, Pairs) else batch.items)


def key_text(batch: Batch, key: Any) -> str:
    if isinstance(batch, pl.DataFrame):
        return ", ".join(map(_cell, key)) or "all"
    return shown(key)


def values_of(batch: Batch, key: Sequence[str] = (), named: bool = False) -> list[str]:
    """Without the key. If the columns aren't `named` for the output yet, they have prefixes."""
    if not isinstance(batch, pl.DataFrame):
        return [shown(value) for _, value in pairs_of(batch)]
    labels = {name: name if named else _PREFIX.sub("", name) for name in batch.columns}
    columns = [
        [f"{excerpt(labels[column.name])}={_cell(value)}" for value in python_values(column)]
        for column in batch
        if named or not (_PLUMBING.fullmatch(column.name) or column.name in key)
    ]
    rows = [", ".join(dict.fromkeys(row)) for row in zip(*columns, strict=True)]
    return rows or ["(no value)"] * batch.height


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) > _LONGEST_LIST:
        return f"{shown(value[:_LONGEST_LIST]).removesuffix(']')}, ...]"
    if isinstance(value, list | dict | tuple | bytes):
        return shown(value)
    return "(missing)" if value is None else excerpt(str(value))


def _hashable(value: Any) -> Any:
    return repr(value) if isinstance(value, list | dict) else value
