"""JSON Lines. It has no header, so its columns come from a survey of its records."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple

import polars as pl

from keyfold import kernel
from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats import json_kernel
from keyfold.formats.chunks import Chunk
from keyfold.formats.json_decoding import Record, all_records, python_records, record_of
from keyfold.formats.json_kernel import AS_WRITTEN, OF_RUNG, Passed, Shape, Wanted
from keyfold.formats.json_schema import JsonSchema
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import LineEnds, Lines, without_lone_returns
from keyfold.formats.reader import Batch, Extent, Reject, Span
from keyfold.options import KB
from keyfold.types.dotted import paths_of
from keyfold.types.json_types import (
    CELLS_IN_A_BATCH,
    JsonType,
    Scalar,
    merged,
    type_of,
    values_at,
)
from keyfold.types.objects import OBJECTS, pickled
from keyfold.types.rowwise import computed
from keyfold.types.views import RECORD, frame_of
from keyfold.wording import first_line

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


class JsonReader(ChunkReader):
    sparse = True
    schema = JsonSchema()

    def surveys(self, span: Span, extent: Extent, reject: Reject) -> Iterator[JsonType]:
        """The type of each chunk's records."""
        for chunk in self.chunks(span, extent, reject):
            if found := _type_by_kernel(chunk):
                yield found
            elif not (kernel.is_on() and chunk.retry_smaller()):
                yield merged(_types(chunk), nested=False)

    def with_schema(self, schema: JsonSchema, keys: Iterable[str] | None = None) -> "JsonReader":
        """`keys` are this file's own. A value that refutes a guess raises `DoesNotFit`."""
        reader = copy(self)
        reader.schema = schema
        if keys is not None:
            reader.columns = {key: schema.dtype_of(key) for key in keys}
        return reader

    @property
    def layout(self) -> Hashable:  # type: ignore[override]
        return self.schema if kernel.is_on() and not self.schema.check else None

    def holds_the_gil(self, names: Sequence[str]) -> bool:
        return self._wanted(names) is None or not all(map(self._shape, names))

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
        check, can_scan = self.schema.check, self._wanted(names) is not None
        parts = 4 if RECORD in names else 1  # whole lines are copied often
        for chunk in self.chunks(span, extent, reject, parts):
            if check and not all(map(check, _types_ahead(chunk))):
                check = None
            if batch := self.parse(chunk, names):
                yield batch
            elif not (can_scan and chunk.retry_smaller()):
                yield from self._by_python(chunk, names)

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        """By the kernel, unless it declines. It gives back the rows that are too many."""
        if (wanted := self._wanted(names)) is None:
            return None
        found = json_kernel.scan(chunk.data, wanted, self._most_rows(names))
        if not (found and _take(chunk, passed := found[0])):
            return None
        columns = dict(zip(names, found[1], strict=True))
        for name, (_, shape) in zip(names, wanted, strict=True):
            if shape == AS_WRITTEN and name != RECORD:
                columns[name] = self._column_of_json(name, columns[name])
        numbers = cache(lambda: sorted({*range(passed.lines)} - dict(passed.odd).keys()))
        return _batch(frame_of(columns, passed.lines - len(passed.odd)), numbers, chunk)

    def _most_rows(self, names: Sequence[str]) -> int:
        return CELLS_IN_A_BATCH // (sum(self.schema.type.at(n).width for n in names) or 1) + 1

    def _wanted(self, names: Sequence[str]) -> list[Wanted] | None:
        """None if the kernel can't find these fields."""
        paths = [[()] if name == RECORD else paths_of(name) or [] for name in names]
        if not (kernel.is_on() and all(paths)):
            return None
        return list(zip(paths, (self._shape(name) or AS_WRITTEN for name in names), strict=True))

    def _shape(self, name: str) -> Shape | None:
        """None if it takes Python to make the column."""
        schema = self.schema
        if name == RECORD:
            return AS_WRITTEN
        if schema.declared.get(name) == "int":
            has_fractions = float in schema.type.at(name).kinds
            return None if has_fractions else Shape.of("text", bool, int, str, list, dict)
        if (rung := schema.rung_of(name)) is not None:
            return OF_RUNG.get(rung)
        return None if (dtype := schema.dtype_of(name)) == OBJECTS else json_kernel.shape_of(dtype)

    def _column_of_json(self, name: str, written: pl.Series) -> pl.Series:
        lines = ('{"":' + written.fill_null("null") + "}").cast(pl.Binary)
        rows = len(lines) * _BYTES_AT_A_TIME // (int(lines.estimated_size()) + 1) + 1
        parts = (lines.slice(start, rows).to_list() for start in range(0, len(lines) or 1, rows))
        columns = (self._column(name, values_at(python_records(own), "")) for own in parts)
        return pl.concat(columns, rechunk=True)

    def _by_python(self, chunk: Chunk, names: Sequence[str]) -> Iterator[Batch]:
        frames, numbers, most = list[pl.DataFrame](), array("q"), self._most_rows(names)
        for some in filter(None, (_decoded(chunk, *block) for block in _blocks(chunk, most))):
            columns = {
                name: pl.Series(list(map(bytes.strip, some.lines)), dtype=pl.Binary)
                if name == RECORD
                else self._column(name, values_at(some.records, name))
                for name in names
            }
            frames.append(frame_of(columns, len(some.lines)))
            numbers.extend(some.numbers)
            del some, columns  # two more copies of a long record
            if len(numbers) >= most:
                yield _joined(frames, numbers, chunk)
                frames, numbers = [], array("q")
        if frames:
            yield _joined(frames, numbers, chunk)

    def _column(self, name: str, values: Sequence[Any]) -> pl.Series:
        schema = self.schema
        if (rung := schema.rung_of(name)) is None:
            is_kept = schema.dtype_of(name) == OBJECTS
            return pickled(values) if is_kept else schema.type.at(name).column(values)
        if schema.declared.get(name) == "int":
            values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
        if name in schema.guesses and (needed := type_of(values).scalar(rung)) != rung:
            raise DoesNotFit(name, needed)
        return rung.column(values)


def _type_by_kernel(chunk: Chunk) -> JsonType | None:
    found = json_kernel.survey(chunk.data)
    return found[1] if found and _take(chunk, found[0]) else None


def _types(chunk: Chunk) -> Iterator[JsonType]:
    blocks = (_decoded(chunk, *block) for block in _blocks(chunk))
    return (type_of(some.records, nested=False) for some in blocks if some)


def _types_ahead(chunk: Chunk) -> Iterable[JsonType]:
    """Of a chunk that is still to be read, and to have its bad records rejected."""
    chunk = copy(chunk)
    chunk.reject = lambda error: None
    return [found] if (found := _type_by_kernel(chunk)) else _types(chunk)


def _take(chunk: Chunk, passed: Passed) -> bool:
    """Count the lines that the kernel has passed, unless one that it left out may be a record."""
    if any(_may_hold_a_record(line) for _, line in passed.odd):
        return False
    for number, line in passed.odd:
        _record(chunk, number, line)
    chunk.lines = passed.lines
    if passed.size < len(chunk.data):
        chunk.give_back(chunk.data[passed.size :])
    return True


def _may_hold_a_record(line: bytes) -> bool:
    with suppress(ValueError):
        return len(line.splitlines()) > 1 or (not line.isspace() and record_of(line) is not None)
    return False


def _joined(frames: list[pl.DataFrame], numbers: Sequence[int], chunk: Chunk) -> Batch:
    frame = pl.concat(frames, rechunk=True) if frames[0].width else frame_of({}, len(numbers))
    if RECORD in frame.columns:
        text = computed([frame[RECORD]], pl.first().cast(pl.String))
        frame = pl.DataFrame(frame.to_dict() | {RECORD: text})
    return _batch(frame, lambda: numbers, chunk)


def _batch(frame: pl.DataFrame, numbers: Callable[[], Sequence[int]], chunk: Chunk) -> Batch:
    """`numbers` gives those of the rows' lines."""
    lines = cache(Lines(chunk.data, LineEnds.LF_OR_CRLF).as_bytes)
    return Batch(frame, lambda row: chunk.place(numbers()[row], lines()[numbers()[row]]))


def _blocks(chunk: Chunk, most: int = CELLS_IN_A_BATCH) -> Iterator[tuple[range, list[bytes]]]:
    """Some lines at a time, with their numbers."""
    chunk.data = without_lone_returns(chunk.data)
    stream = BytesIO(chunk.data)
    while held := stream.readlines(_BYTES_AT_A_TIME):
        for start in range(0, len(held), most):
            lines = held[start : start + most]
            chunk.lines += len(lines)
            yield range(chunk.lines - len(lines), chunk.lines), lines


def _decoded(chunk: Chunk, numbers: range, lines: list[bytes]) -> _Decoded | None:
    if (records := all_records(lines)) is not None:
        return _Decoded(numbers, lines, records)
    each = ((n, line, _record(chunk, n, line)) for n, line in zip(numbers, lines, strict=True))
    good = [own for own in each if own[2] is not None]
    return _Decoded(*map(list, zip(*good, strict=True))) if good else None


def _record(chunk: Chunk, number: int, line: bytes) -> Record | None:
    """None if the line is blank, or was rejected."""
    if line.isspace():
        chunk.blank_rows += 1
    elif chunk.decode(number, line) is not None:
        try:
            return record_of(line)
        except ValueError as error:
            chunk.reject(_complaint(error, line, chunk.place(number, line)))
    return None


def _complaint(error: ValueError, line: bytes, place: Place) -> BadRecord:
    if line.strip() == b"[":  # skipping would keep only the last element
        problem = "This file is one JSON array, not an object on each line."
        raise RecordError(problem, place, "Convert it to JSON Lines first, as with jq -c '.[]'.")
    return BadRecord(
        f"This line is no JSON object: {getattr(error, 'msg', first_line(error))}.",
        place,
        "JSON Lines has one whole object on each line. To get the lines, use --from text.",
    )
