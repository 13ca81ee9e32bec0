"""Arrow IPC files, also known as Feather, and Arrow's streams.

Both are a schema, and then messages that each hold a batch of rows or a dictionary. Polars would
fetch the whole of a remote file, so it gets a stream of only the messages that are needed.
"""

import struct
from collections import Counter
from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate
from typing import BinaryIO, NamedTuple

import polars as pl

from keyfold.formats.arrow_schema import CONTINUATION, HEADER, arrow_schema
from keyfold.formats.columnar import ColumnarReader
from keyfold.formats.flatbuffers import FlatTable
from keyfold.formats.repairs import REPAIRS, Meaning, unchanged

_MAGIC, _END = b"ARROW1", 10
"""A file ends with its footer's length, and the magic."""
_END_OF_STREAM = CONTINUATION + bytes(4)

# The numbers of fields and types in Arrow's Message.fbs and File.fbs.
_KIND, _BODY_LENGTH, _ROWS, _SCHEMA, _DICTIONARIES, _BATCHES = 1, 3, 0, 1, 2, 3
_IS_SCHEMA, _IS_BATCH, _VERSION = 1, 3, 4


class _Message(NamedTuple):
    start: int
    stop: int
    rows: int | None
    """None for a dictionary."""


class ArrowReader(ColumnarReader):
    def _open(self) -> None:
        with self.file.open() as stream:
            is_stream = stream.read(4) == CONTINUATION
            description, self._messages = (_stream if is_stream else _file)(stream, self.file.size)
        self.starts = [0, *accumulate(message.rows or 0 for message in self._messages)]
        schema, self.rows = arrow_schema(description), self.starts[-1]
        if twice := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise ValueError(f"it has two columns named {twice[0]!r}")
        self._start = schema.message
        self._warn_of_zones(schema)
        known = [n for n, own in enumerate(schema.meanings) if Meaning.ARROW_INTERVAL not in own]
        types = self._decoded([], known).schema if known else {}
        for name, meanings in zip(schema.names, schema.meanings, strict=True):
            repairs = [REPAIRS.get(meaning, unchanged) for meaning in meanings]
            self._add_column(name, types.get(name, pl.Null()), meanings, repairs)

    def _stored(self, positions: Sequence[int], start: int, stop: int) -> pl.DataFrame:
        pieces = []
        with self.file.open() as stream:
            for first, message in zip(self.starts, self._messages, strict=False):
                if first < stop and (first >= start or message.rows is None):
                    stream.seek(message.start)
                    pieces.append(stream.read(message.stop - message.start))
        return self._decoded(pieces, positions)

    def _decoded(self, messages: Sequence[bytes], positions: Sequence[int]) -> pl.DataFrame:
        data = BytesIO(b"".join([self._start, *messages, _END_OF_STREAM]))
        return pl.read_ipc_stream(data, columns=list(positions))


def _file(stream: BinaryIO, size: int) -> tuple[bytes, list[_Message]]:
    """The schema's message, and the others. A file lists them in its footer."""
    stream.seek(max(size - _END, 0))
    length = int.from_bytes(stream.read(4), "little")
    if stream.read(len(_MAGIC)) != _MAGIC or length + _END > size:
        raise ValueError("it doesn't end as an Arrow file, or Feather version 2, does")
    stream.seek(size - _END - length)
    footer = FlatTable.root(stream.read(length))
    blocks = footer.structs(_DICTIONARIES, "<qi4xq") + footer.structs(_BATCHES, "<qi4xq")
    return _as_message(footer.table(_SCHEMA)), [_message_at(stream, at) for at, _, _ in blocks]


def _as_message(schema: FlatTable) -> bytes:
    """Writers differ in how they start a file, so the footer's copy of the schema is used."""
    layout = struct.pack("<5H2x", 10, 12, 8, 10, 4)  # two sizes, and the places of three fields
    table = struct.pack("<iIhB5x", len(layout), 12 + schema.at, _VERSION, _IS_SCHEMA)
    return struct.pack("<I", 4 + len(layout)) + layout + table + schema.data


def _stream(stream: BinaryIO, size: int) -> tuple[bytes, list[_Message]]:
    description, messages = _description_at(stream, 0), list[_Message]()
    at = stream.tell()
    while at < size and _description_at(stream, at):
        messages.append(_message_at(stream, at))
        at = messages[-1].stop
    if at > size:
        raise ValueError("it is cut off")
    return description, messages


def _message_at(stream: BinaryIO, start: int) -> _Message:
    message = FlatTable.root(_description_at(stream, start))
    is_batch = message.number(_KIND, "B") == _IS_BATCH
    rows = message.table(HEADER).number(_ROWS, "<q") if is_batch else None
    return _Message(start, stream.tell() + message.number(_BODY_LENGTH, "<q"), rows)


def _description_at(stream: BinaryIO, start: int) -> bytes:
    """What a message says of its body, which follows."""
    stream.seek(start)
    if (length := stream.read(4)) == CONTINUATION:  # which was added in Arrow 0.15
        length = stream.read(4)
    return stream.read(struct.unpack("<I", length)[0])
