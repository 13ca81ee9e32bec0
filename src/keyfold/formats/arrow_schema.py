"""Arrow's schemas, which Arrow files start with, and many Parquet files carry in their footer."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from keyfold.formats.flatbuffers import FlatTable
from keyfold.formats.repairs import Meaning

CONTINUATION = b"\xff" * 4
"""A message starts with this and its length."""

# The numbers of fields and types in Arrow's Message.fbs and Schema.fbs.
HEADER, _FIELDS, _ZONE = 2, 1, 1
_NAME, _TYPE_KIND, _TYPE, _CHILDREN, _METADATA = 0, 2, 3, 5, 6
_TIMESTAMP, _INTERVAL, _STRUCT = 10, 11, 13

_ZONES = {
    "-09:30": "Pacific/Marquesas",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
}
"""Polars knows offsets of whole hours only. These zones keep the others all year."""


class ArrowSchema(NamedTuple):
    message: bytes
    """With only zones that Polars knows, since it panics on a file that has any other."""
    names: list[str]
    meanings: list[list[Meaning]]
    """For each leaf of each column."""
    replaced_zones: dict[str, str]

    @property
    def lost_zones(self) -> list[str]:
        return [old for old, new in self.replaced_zones.items() if new == "UTC"]


@lru_cache(8)
def arrow_schema(description: bytes) -> ArrowSchema:
    """From a schema's message, without the length before it."""
    root, replaced = FlatTable.root(description), {}
    tops = root.table(HEADER).tables(_FIELDS)
    columns = [list(_leaves(field)) for field in tops]
    for field in (field for fields in columns for field in fields):
        if field.number(_TYPE_KIND, "B") == _TIMESTAMP:
            timestamp = field.table(_TYPE)
            if not _is_known(zone := timestamp.text(_ZONE)):
                replaced[zone] = _ZONES.get(zone, "UTC")
                timestamp.replace_text(_ZONE, replaced[zone])
    padded = bytes(root.data) + bytes(-len(root.data) % 8)
    message = CONTINUATION + struct.pack("<i", len(padded)) + padded
    meanings = [list(map(_meaning, fields)) for fields in columns]
    return ArrowSchema(message, [field.text(_NAME) for field in tops], meanings, replaced)


def _leaves(field: FlatTable) -> Iterator[FlatTable]:
    if not (children := field.tables(_CHILDREN)) and field.number(_TYPE_KIND, "B") != _STRUCT:
        yield field
    for child in children:
        yield from _leaves(child)


def _meaning(field: FlatTable) -> Meaning:
    if field.number(_TYPE_KIND, "B") == _INTERVAL:
        return Meaning.ARROW_INTERVAL
    notes = {pair.text(0): pair for pair in field.tables(_METADATA)}
    extension = notes.get("ARROW:extension:name")
    return Meaning.UUID if extension and extension.text(1) == "arrow.uuid" else Meaning.PLAIN


def _is_known(zone: str) -> bool:
    try:
        pl.Series(dtype=pl.Datetime("us", zone or None))
    except pl.exceptions.ComputeError:
        return False
    return True
