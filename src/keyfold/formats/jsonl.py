"""JSON Lines. It has no header, so its columns come from a survey of every record."""

import json
import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl

from keyfold.errors import BadRecord, RecordError, first_line
from keyfold.formats.chunks import Chunk
from keyfold.formats.line_reader import LineReader
from keyfold.formats.lines import Lines, for_polars
from keyfold.formats.reader import Batch

_EXACT_IN_A_FLOAT = 2**53
_DIGITS = pl.Binary()
"""Stands for numbers among text, or huge ones among fractions. They are typed as in CSV."""
_NUMBERS = (pl.Int64(), pl.Float64(), pl.Int128(), _DIGITS)
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]+')

DEEPEST = 128
"""Polars takes seconds for a record that is twice as deep, and crashes on far deeper ones."""


class Survey(NamedTuple):
    fields: pl.Struct
    flawed: bool
    """Some line is one that Polars mustn't see."""


class JsonReader(LineReader):
    sparse, _flawed = True, False

    def survey(self, chunk: Chunk) -> Survey | None:
        """The fields of the chunk's records. `adopt` takes the surveys of all chunks."""
        _count_lines(chunk)
        with suppress(pl.exceptions.PolarsError):
            if not _has_deep_lines(chunk):
                frame = pl.read_ndjson(for_polars(chunk.data)[0], infer_schema_length=None)
                fields = {column.name: _field_type(column, chunk) for column in frame}
                return Survey(pl.Struct(fields), False)
        # Polars gives up on a field whose shape varies, and doesn't say where JSON is broken.
        if chunk.retry_smaller():
            return None
        return Survey(merge_fields(_record_type(record) for _, _, record in _records(chunk)), True)

    def adopt(self, own: Sequence[Survey], merged: pl.Struct, as_text: Container[str]) -> None:
        """Take the fields of this file, with the types that they have in all files."""
        names = {field.name for survey in own for field in survey.fields.fields}
        fields = pl.Struct([field for field in merged.fields if field.name in names])
        self._flawed = any(survey.flawed for survey in own)
        self.untyped = frozenset(_untyped(fields))
        self.columns = {
            name: pl.String() if name in as_text else _readable(dtype)
            for name, dtype in fields.to_schema().items()
        }

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        _count_lines(chunk)
        # Asked for no field, Polars would count lines without reading them.
        schema = {name: self.columns[name] for name in names} or {"\0": pl.String()}
        frame, lines = None, cache(lambda: list(_lines(chunk)))
        with suppress(pl.exceptions.PolarsError):
            if not (self._flawed and _has_deep_lines(chunk)):
                frame = pl.read_ndjson(for_polars(chunk.data)[0], schema=schema)
                chunk.blank_rows = chunk.lines - frame.height
        if frame is None:
            if chunk.retry_smaller():
                return None
            kept = list(_records(chunk))
            rewritten = "\n".join(json.dumps(record) for _, _, record in kept)  # without NaN
            frame = pl.read_ndjson(rewritten.encode() or b"\n", schema=schema)
            lines = cache(lambda: [(index, line) for index, line, _ in kept])
        frame = frame if names else pl.DataFrame(height=frame.height)
        return Batch(frame, lambda row: chunk.place(*lines()[row]))


def merge_fields(surveys: Iterable[pl.Struct]) -> pl.Struct:
    merged: dict[str, Any] = {}
    for survey in surveys:
        for field in survey.fields:
            merged[field.name] = _merge(merged.get(field.name, pl.Null()), field.dtype)
    return pl.Struct(merged)


def _merge(a: Any, b: Any) -> Any:
    """The type that holds both. Text holds anything, as its JSON."""
    if isinstance(a, pl.Struct) and isinstance(b, pl.Struct):
        return merge_fields([a, b])
    if isinstance(a, pl.List) and isinstance(b, pl.List):
        return pl.List(_merge(a.inner, b.inner))
    if a == b or pl.Null in (a, b):
        return b if a == pl.Null else a
    if a in _NUMBERS and b in _NUMBERS:
        return (b if a == pl.Int64 else a) if pl.Int64 in (a, b) else _DIGITS
    return _DIGITS if a in _NUMBERS or b in _NUMBERS else pl.String()


def _untyped(fields: pl.Struct) -> Iterator[str]:
    for field in fields.fields:
        if isinstance(field.dtype, pl.Struct):
            yield from (f"{field.name}.{name}" for name in _untyped(field.dtype))
        elif field.dtype == _DIGITS:
            yield field.name


def _readable(dtype: Any) -> pl.DataType:
    if isinstance(dtype, pl.Struct) and dtype.fields:
        return pl.Struct({field.name: _readable(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_readable(dtype.inner))
    return pl.String() if dtype in (_DIGITS, pl.Null, pl.Struct({})) else dtype


def _field_type(column: pl.Series, chunk: Chunk) -> pl.DataType:
    if isinstance(column.dtype, pl.Struct) and column.dtype.fields:
        return pl.Struct(
            {field.name: _field_type(field, chunk) for field in column.struct.unnest()}
        )
    if column.dtype.is_numeric() and (column.cast(pl.Float64).abs() >= _EXACT_IN_A_FLOAT).any():
        return _DIGITS if column.dtype.is_float() else pl.Int128()
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).count():
        # Polars doesn't tell whether it made text of some numbers.
        name = json.dumps(column.name, ensure_ascii=False).encode()
        return (
            _DIGITS if re.search(re.escape(name) + rb"\s*:\s*[-0-9]", chunk.data) else pl.String()
        )
    return column.dtype


def _record_type(record: dict[str, Any]) -> pl.Struct:
    return pl.Struct({name: _value_type(value) for name, value in record.items()})


def _value_type(value: Any) -> pl.DataType:
    match value:
        case dict():
            return _record_type(value)
        case list():
            return pl.List(reduce(_merge, map(_value_type, value), pl.Null()))
        case bool():
            return pl.Boolean()
        case int() if abs(value) < 10**38:
            return pl.Int64() if abs(value) < _EXACT_IN_A_FLOAT else pl.Int128()
        case int() | float():
            return pl.Float64() if abs(value) < _EXACT_IN_A_FLOAT else _DIGITS
    return pl.Null() if value is None else pl.String()


def _count_lines(chunk: Chunk) -> None:
    """And give them ends that Polars knows."""
    lines = Lines(chunk.data)
    chunk.data, chunk.lines = lines.data, len(lines)


def _lines(chunk: Chunk) -> Iterator[tuple[int, bytes]]:
    return ((n, line) for n, line in enumerate(Lines(chunk.data).as_bytes()) if line.strip())


def _records(chunk: Chunk) -> Iterator[tuple[int, bytes, dict[str, Any]]]:
    chunk.blank_rows = chunk.lines
    for index, line in _lines(chunk):
        chunk.blank_rows -= 1
        if (text := chunk.decode(index, line)) is None:
            continue
        try:
            if _is_too_deep(text):
                raise ValueError(f"it is nested more than {DEEPEST} deep, which is the limit")
            record = json.loads(text, parse_constant=_float, parse_float=_float)
            if not isinstance(record, dict):
                raise ValueError("it isn't enclosed in { }")
        except ValueError as error:
            if text.strip() == "[":  # skipping would keep only the last element
                problem = "This file is one JSON array, not an object on each line."
                advice = "Convert it to JSON Lines first, as with jq -c '.[]'."
                raise RecordError(problem, chunk.place(index, line), advice) from None
            problem = f"This line is no JSON object: {getattr(error, 'msg', first_line(error))}."
            advice = (
                "JSON Lines has one whole object on each line. To get the lines, use --from text."
            )
            chunk.reject(BadRecord(problem, chunk.place(index, line), advice))
        else:
            yield index, line, record


def _has_deep_lines(chunk: Chunk) -> bool:
    line = pl.col("line")
    long = pl.scan_lines(for_polars(chunk.data)[0]).filter(line.str.len_bytes() > DEEPEST)
    brackets = line.str.count_matches("{", literal=True) + line.str.count_matches("[", literal=True)
    return any(map(_is_too_deep, long.filter(brackets > DEEPEST).collect()["line"]))


def _is_too_deep(text: str) -> bool:
    if text.count("{") + text.count("[") <= DEEPEST:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    return any(depth > DEEPEST for depth in accumulate(steps))


def _float(text: str) -> float | str | None:
    """Python's `json` writes NaN, which is missing, and Infinity, which Polars takes as text."""
    number = float(text)
    return number if math.isfinite(number) else None if math.isnan(number) else text
