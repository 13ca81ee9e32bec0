"""A mapper's lines as text, for the input protocols that the compiler can follow."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.compat.mrjob.phases import protocol_of
from keyfold.compat.mrjob.protocol import (
    JSONValueProtocol,
    TextProtocol,
    TextValueProtocol,
    to_text,
)
from keyfold.compat.text import LineBatch
from keyfold.formats.text import LINE
from keyfold.types.views import ROW, Form, View
from keyfold.udf.failures import Records
from keyfold.udf.frames import FrameFormat, FrameSlice
from keyfold.udf.pairs import Pair
from keyfold.udf.records import RecordLayout

_LINES = RecordLayout((View(LINE, Form.WRITTEN),), "line")
_RETURNS_AT_THE_END = re.compile(rb"(?<!\r)\r+\n")


def _whole(line: str) -> Pair:
    return None, line


def _decoded(line: str) -> Pair:
    return None, json.loads(line)


def _cut_at_a_tab(line: str) -> Pair:
    key, tab, value = line.partition("\t")
    return key, value if tab else None


_READERS: dict[type, Callable[[str], Pair]] = {
    TextValueProtocol: _whole,
    JSONValueProtocol: _decoded,
    TextProtocol: _cut_at_a_tab,
}


def format_of(read: Callable[..., Any]) -> FrameFormat | None:
    """Its `arguments` gives for a line of UTF-8 what this `read` of a protocol does."""
    reader = _READERS.get(protocol_of(read))
    return reader and FrameFormat(_LINES, unparsed=True, arguments=reader)


def as_records(batch: LineBatch) -> Iterator[Records]:
    """So few lines at a time that they stay in the processor's cache."""
    batch = _as_utf_8(batch)
    data, start, before = batch.data, 0, 0
    while start < len(data):
        end = data.find(b"\n", start + 2**17) + 1 or len(data)
        lines = str(memoryview(data)[start:end], "utf-8").split("\n")[:-1]
        yield Records(lines, partial(lambda first, row: batch.locate(first + row), before))
        start, before = end, before + len(lines)


def as_frame(batch: LineBatch) -> FrameSlice:
    """Its lines are split only if the compiled mapper needs them whole."""
    batch = _as_utf_8(batch)
    lines, name = batch.lines, _LINES.views[0].name
    rows = pl.int_range(len(batch), dtype=pl.UInt32, eager=True).to_frame(ROW)
    return FrameSlice(rows, batch.locate, lambda some: [lines.take(some).alias(name)], lines.data)


def stripped(batch: LineBatch) -> LineBatch:
    if batch.is_plain or b"\r" not in batch.data:
        return batch
    data = batch.data.replace(b"\r\n", b"\n")
    return replace(batch, data=_RETURNS_AT_THE_END.sub(b"\n", data) if b"\r" in data else data)


def is_utf_8(batch: LineBatch) -> bool:
    with suppress(UnicodeDecodeError):
        return batch.is_plain or batch.lines.are_surely_utf_8 or bool(batch.data.decode())
    return False


def _as_utf_8(batch: LineBatch) -> LineBatch:
    """A line that isn't UTF-8 is read as Latin-1."""
    batch = stripped(batch)
    if is_utf_8(batch):
        return batch
    return replace(batch, data="\n".join(map(to_text, batch.data.split(b"\n"))).encode())
