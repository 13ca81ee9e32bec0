"""What `--explain` and `--report` ask of a batch, and its records as a person would write them.

A batch is a frame, lines of output as bytes, an iterable of pairs, or of a class that follows one
of the protocols here.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import polars as pl

from keyfold.errors import Place
from keyfold.runtime.shuffle import KeyRange
from keyfold.types.objects import python_values
from keyfold.types.views import ROW, Form
from keyfold.wording import excerpt, shown

_INTERNAL_COLUMN = re.compile(
    rf"{ROW}|@hash|@order|@origin|@uncombined|@(key|text) \d+|written:@key|{Form.ORIGIN}:.*"
)
_PREFIX = re.compile(r"^(\w+:|key |state \d+ |@)")
_LONGEST_LIST = 4


@runtime_checkable
class InputBatch(Protocol):
    """Records as a scan gives them."""

    def __len__(self) -> int: ...

    def take(self, rows: Sequence[int]) -> Self: ...

    def locate(self, row: int, /) -> Place | None: ...


class MapOutput(Protocol):
    """Pairs on their way to a shuffle."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[tuple[Any, Any]]: ...

    def only(self, keys: Collection[Any]) -> "MapOutput":
        """The pairs that have these keys, as a batch that can take this one's place."""

    def commonest(self, count: int) -> Iterable[tuple[Any, int]]:
        """So many keys, each with the number of its pairs."""

    def received(self, keys: KeyRange) -> Iterable[tuple[Any, Any]]:
        """What a reducer gets, in its order, once batches like this one have been shuffled."""


Batch = pl.DataFrame | bytes | Iterable[tuple[Any, Any]]


def keys_of(batch: Batch, key: Sequence[str]) -> list[Any]:
    """That of each record of a mapper's batch. A frame's are tuples."""
    if isinstance(batch, pl.DataFrame):
        parts = (map(_hashable, python_values(batch[name])) for name in key)
        return list(zip(*parts, strict=True)) if key else [()] * batch.height
    assert not isinstance(batch, bytes)
    return [each for each, _ in batch]


def key_text(batch: Batch, key: Any) -> str:
    if isinstance(batch, pl.DataFrame):
        return ", ".join(map(_cell, key)) or "all"
    return shown(key)


def values_of(batch: Batch, key: Sequence[str] = (), named: bool = False) -> list[str]:
    """Without the key. If the columns aren't `named` for the output yet, they have prefixes."""
    if isinstance(batch, bytes):
        return list(map(excerpt, batch.decode(errors="backslashreplace").split("\n")[:-1]))
    if not isinstance(batch, pl.DataFrame):
        return [shown(value) for _, value in batch]
    labels = {name: name if named else _PREFIX.sub("", name) for name in batch.columns}
    columns = [
        [f"{excerpt(labels[column.name])}={_cell(value)}" for value in python_values(column)]
        for column in batch
        if named or not (_INTERNAL_COLUMN.fullmatch(column.name) or column.name in key)
    ]
    rows = [", ".join(dict.fromkeys(row)) for row in zip(*columns, strict=True)]
    return rows or ["(no value)"] * batch.height


def _cell(value: Any) -> str:
    if isinstance(value, list) and len(value) > _LONGEST_LIST:
        return f"{shown(value[:_LONGEST_LIST]).removesuffix(']')}, ...]"
    if isinstance(value, list | dict | tuple | bytes | int):
        return shown(value)
    return "(missing)" if value is None else excerpt(str(value))


def _hashable(value: Any) -> Any:
    return repr(value) if isinstance(value, list | dict) else value
