"""JSON Lines. It has no header, so its columns come from a survey of its records."""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import polars as pl

from keyfold.errors import BadRecord, Place, RecordError, first_line
from keyfold.formats.chunks import Chunk
from keyfold.formats.json_decoding import Decode, Record, all_records, picking, record_of, whole
from keyfold.formats.line_reader import LineReader
from keyfold.formats.lines import LineEnds, Lines, without_lone_returns
from keyfold.formats.reader import Batch, Extent, Reject, Span
from keyfold.options import KB
from keyfold.types.dotted import cuts
from keyfold.types.json_types import JsonType, Scalar, as_objects, merged, type_of, values_at
from keyfold.types.objects import OBJECTS
from keyfold.types.rowwise import computed
from keyfold.types.views import RECORD, frame_of

_BYTES_AT_A_TIME = 96 * KB
"""As Python's objects they take ten times as much, and should stay in the processor's cache."""
_CELLS_IN_A_BATCH = 4_000_000
"""A field that one record has is a cell in every row."""


class DoesNotFit(Exception):
    """A field's type was taken from the first records, and a later one needs a higher rung."""

    def __init__(self, name: str, rung: Scalar) -> None:
        self.name, self.rung = name, rung


class _Decoded(NamedTuple):
    numbers: Sequence[int]
    """Of the lines, in their chunk."""
    lines: list[bytes]
    records: list[Record]


class JsonReader(LineReader):
    sparse = holds_the_gil = True
    type = JsonType()
    """That of the records of all files that are read together."""
    keeps_objects = False
    """Lists and objects are given as they are, and not as columns with every field."""
    declared: Mapping[str, str] = {}
    """The fields with a `--type`, which are parsed from their text."""
    guesses: Mapping[str, Scalar] = {}

    def surveys(self, span: Span, extent: Extent, reject: Reject) -> Iterator[JsonType]:
        """The type of each chunk's records."""
        for chunk in self.chunks(span, extent, reject):
            types = (type_of(some.records, nested=False) for some in _decoded(chunk, whole))
            yield merged(types, nested=False)

    def adopt(self, keys: Collection[str], type: JsonType, declared: Mapping[str, str]) -> None:
        """Take this file's keys, with the types that they have in all files."""
        self.type, self.declared = type, declared
        self.columns = {key: self.dtype_of(key) for key in keys}

    def nested(self) -> Iterator[tuple[str, str]]:
        for key in self.columns:
            yield from ((f"{key}.{name}", key) for name in self.type.fields[key].names_within())

    def is_untyped(self, name: str) -> bool:
        return self.rung_of(name) == Scalar.UNTYPED

    def guessing(self, guesses: Mapping[str, Scalar]) -> "JsonReader":
        """One that gives these fields as these types, or raises `DoesNotFit`."""
        reader = copy(self)
        reader.guesses = guesses
        return reader

    def rung_of(self, name: str) -> Scalar | None:
        if name in self.declared:
            return Scalar.UNTYPED
        if name in self.guesses:
            return self.guesses[name]
        return Scalar.BOOLEAN if self.is_unsure_of(name) else self.type.at(name).rung

    def is_unsure_of(self, name: str) -> bool:
        """Of a key of a map, a survey knows only the type that it has with all the other keys."""
        is_in_a_map = self.keeps_objects and self.type.has_a_map_above(name)
        return is_in_a_map and self.type.at(name).rung is not None

    def dtype_of(self, name: str) -> pl.DataType:
        if (rung := self.rung_of(name)) is not None:
            return rung.dtype
        return OBJECTS if self.keeps_objects else self.type.at(name).dtype

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        most = _CELLS_IN_A_BATCH // (sum(self.type.at(name).width for name in names) or 1) + 1
        decode = picking({*names, *(key for name in names for key, _ in cuts(name))})
        for chunk in self.chunks(span, extent, reject):
            frames, numbers = list[pl.DataFrame](), array("q")
            for some in _decoded(chunk, decode, most):
                columns = {name: self._column(name, some) for name in names}
                frames.append(frame_of(columns, len(some.lines)))
                numbers.extend(some.numbers)
                if len(numbers) >= most:
                    yield _batch(frames, numbers, chunk)
                    frames, numbers = [], array("q")
            if frames:
                del some, columns  # two more copies of a long record
                yield _batch(frames, numbers, chunk)

    def _column(self, name: str, some: _Decoded) -> pl.Series:
        if name == RECORD:
            lines = pl.Series(name, some.lines, pl.Binary).cast(pl.String)
            return computed([lines], pl.first().str.strip_chars())
        values: list[Any] = values_at(some.records, name)
        if (rung := self.rung_of(name)) is None:
            return as_objects(values) if self.keeps_objects else self.type.at(name).column(values)
        if self.declared.get(name) == "int":
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        if name in self.guesses and (needed := type_of(values).scalar(rung)) != rung:
            raise DoesNotFit(name, needed)
        return rung.column(values)


def _batch(frames: list[pl.DataFrame], numbers: Sequence[int], chunk: Chunk) -> Batch:
    frame = pl.concat(frames, rechunk=True) if frames[0].width else frame_of({}, len(numbers))
    lines = cache(Lines(chunk.data, LineEnds.LF_OR_CRLF).as_bytes)
    return Batch(frame, lambda row: chunk.place(numbers[row], lines()[numbers[row]]))


def _decoded(chunk: Chunk, decode: Decode, most: int = _CELLS_IN_A_BATCH) -> Iterator[_Decoded]:
    chunk.data = without_lone_returns(chunk.data)
    stream = BytesIO(chunk.data)
    while held := stream.readlines(_BYTES_AT_A_TIME):
        for start in range(0, len(held), most):
            lines = held[start : start + most]
            numbers = range(chunk.lines, chunk.lines + len(lines))
            chunk.lines += len(lines)
            if (records := all_records(lines, decode)) is not None:
                yield _Decoded(numbers, lines, records)
            elif good := list(_one_by_one(chunk, numbers, lines)):
                yield _Decoded(*map(list, zip(*good, strict=True)))


def _one_by_one(
    chunk: Chunk, numbers: range, lines: list[bytes]
) -> Iterator[tuple[int, bytes, Record]]:
    for number, line in zip(numbers, lines, strict=True):
        if line.isspace():
            chunk.blank_rows += 1
        elif chunk.decode(number, line) is not None:
            try:
                record = record_of(line)
            except ValueError as error:
                chunk.reject(_complaint(error, line, chunk.place(number, line)))
            else:
                yield number, line, record


def _complaint(error: ValueError, line: bytes, place: Place) -> BadRecord:
    if line.strip() == b"[":  # skipping would keep only the last element
        problem = "This file is one JSON array, not an object on each line."
        raise RecordError(problem, place, "Convert it to JSON Lines first, as with jq -c '.[]'.")
    return BadRecord(
        f"This line is no JSON object: {getattr(error, 'msg', first_line(error))}.",
        place,
        "JSON Lines has one whole object on each line. To get the lines, use --from text.",
    )
