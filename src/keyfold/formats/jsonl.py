"""JSON Lines. It has no header, so its columns come from a survey of its records."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cache
from io import BytesIO
from typing import NamedTuple

import polars as pl

from keyfold.errors import BadRecord, Place, RecordError, first_line
from keyfold.formats.chunks import Chunk
from keyfold.formats.json_decoding import Decode, Record, all_records, picking, record_of, whole
from keyfold.formats.json_schema import JsonSchema
from keyfold.formats.json_shapes import all_fit
from keyfold.formats.line_reader import LineReader
from keyfold.formats.lines import LineEnds, Lines, without_lone_returns
from keyfold.formats.reader import Batch, Extent, Reject, Span
from keyfold.options import KB
from keyfold.types.dotted import cuts
from keyfold.types.json_types import (
    CELLS_IN_A_BATCH,
    JsonType,
    Scalar,
    as_objects,
    merged,
    type_of,
    values_at,
)
from keyfold.types.objects import OBJECTS
from keyfold.types.rowwise import computed
from keyfold.types.views import RECORD, frame_of

_BYTES_AT_A_TIME = 96 * KB
"""As Python's objects they take ten times as much, and should stay in the processor's cache."""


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
    schema = JsonSchema()
    check: Callable[[list[Record]], bool] | None = None
    """It is shown the whole records, for as long as it asks for more."""

    def surveys(self, span: Span, extent: Extent, reject: Reject) -> Iterator[JsonType]:
        """The type of each chunk's records."""
        fit = all_fit(last := JsonType())
        for chunk in self.chunks(span, extent, reject):
            types = []
            for numbers, lines in _blocks(chunk):
                if last.kinds and fit(lines):
                    types.append(JsonType(objects=len(lines)))
                elif some := _decoded(chunk, numbers, lines, whole):
                    types.append(found := type_of(some.records, nested=False))
                    if found != last:
                        fit = all_fit(last := found)
            yield merged(types, nested=False)

    def with_schema(self, schema: JsonSchema, keys: Iterable[str] | None = None) -> "JsonReader":
        """`keys` are this file's own. A value that refutes a guess raises `DoesNotFit`."""
        reader = copy(self)
        reader.schema = schema
        if keys is not None:
            reader.columns = {key: schema.dtype_of(key) for key in keys}
        return reader

    def with_check(self, check: Callable[[list[Record]], bool]) -> "JsonReader":
        reader = copy(self)
        reader.check = check
        return reader

    def nested(self) -> Iterator[tuple[str, str]]:
        records = self.schema.type
        for key in (key for key in self.columns if key in records.fields_with_objects):
            yield from ((f"{key}.{name}", key) for name in records.fields[key].names_within())

    def is_untyped(self, name: str) -> bool:
        return self.schema.rung_of(name) == Scalar.UNTYPED

    def dtype_of(self, name: str) -> pl.DataType:
        return self.schema.dtype_of(name)

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        width = sum(self.schema.type.at(name).width for name in names)
        most, check = CELLS_IN_A_BATCH // (width or 1) + 1, self.check
        picked = picking({*names, *(key for name in names for key, _ in cuts(name))})
        for chunk in self.chunks(span, extent, reject):
            frames, numbers = list[pl.DataFrame](), array("q")
            for block in _blocks(chunk, most):
                if not (some := _decoded(chunk, *block, whole if check else picked)):
                    continue
                if check and not check(some.records):
                    check = None
                columns = {name: self._column(name, some) for name in names}
                frames.append(frame_of(columns, len(some.lines)))
                numbers.extend(some.numbers)
                if len(numbers) >= most:
                    yield _batch(frames, numbers, chunk)
                    frames, numbers = [], array("q")
            if frames:
                del block, some, columns  # two more copies of a long record
                yield _batch(frames, numbers, chunk)

    def _column(self, name: str, some: _Decoded) -> pl.Series:
        if name == RECORD:
            return pl.Series(name, list(map(bytes.strip, some.lines)), pl.Binary)
        schema, values = self.schema, values_at(some.records, name)
        if (rung := schema.rung_of(name)) is None:
            is_kept = schema.dtype_of(name) == OBJECTS
            return as_objects(values) if is_kept else schema.type.at(name).column(values)
        if schema.declared.get(name) == "int":
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        if name in schema.guesses and (needed := type_of(values).scalar(rung)) != rung:
            raise DoesNotFit(name, needed)
        return rung.column(values)


def _batch(frames: list[pl.DataFrame], numbers: Sequence[int], chunk: Chunk) -> Batch:
    frame = pl.concat(frames, rechunk=True) if frames[0].width else frame_of({}, len(numbers))
    if RECORD in frame.columns:
        text = computed([frame[RECORD]], pl.first().cast(pl.String))
        frame = pl.DataFrame(frame.to_dict() | {RECORD: text})
    lines = cache(Lines(chunk.data, LineEnds.LF_OR_CRLF).as_bytes)
    return Batch(frame, lambda row: chunk.place(numbers[row], lines()[numbers[row]]))


def _blocks(chunk: Chunk, most: int = CELLS_IN_A_BATCH) -> Iterator[tuple[range, list[bytes]]]:
    """Some lines at a time, with their numbers."""
    chunk.data = without_lone_returns(chunk.data)
    stream = BytesIO(chunk.data)
    while held := stream.readlines(_BYTES_AT_A_TIME):
        for start in range(0, len(held), most):
            lines = held[start : start + most]
            chunk.lines += len(lines)
            yield range(chunk.lines - len(lines), chunk.lines), lines


def _decoded(chunk: Chunk, numbers: range, lines: list[bytes], decode: Decode) -> _Decoded | None:
    if (records := all_records(lines, decode)) is not None:
        return _Decoded(numbers, lines, records)
    good = list(_one_by_one(chunk, numbers, lines))
    return _Decoded(*map(list, zip(*good, strict=True))) if good else None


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
