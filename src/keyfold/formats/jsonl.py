"""JSON Lines. It has no header, so its columns come from a survey of every record."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import Any

import polars as pl

from keyfold.errors import Place, RecordError, first_line
from keyfold.formats.lines import Chunk, LineReader
from keyfold.formats.reader import Batch

_EXACT_IN_A_FLOAT = 2**53
_DIGITS = pl.Binary()
"""Stands for numbers among text, or huge ones among fractions. They are typed as in CSV."""
_NUMBERS = (pl.Int64(), pl.Float64(), pl.Int128(), _DIGITS)


class JsonReader(LineReader):
    def survey(self, chunk: Chunk) -> pl.Struct:
        """The fields of the chunk's records. `adopt` takes the surveys of all chunks."""
        chunk.lines = chunk.count("\n")
        try:
            frame = pl.read_ndjson(chunk.for_polars()[0], infer_schema_length=None)
            fields = {column.name: _field_type(column, chunk) for column in frame}
        except pl.exceptions.PolarsError:
            # Polars gives up on a field whose shape varies, and doesn't say where JSON is broken.
            return merge_fields(_record_type(record) for record in _records(chunk))
        return pl.Struct(fields)

    def adopt(self, fields: pl.Struct, as_text: Iterable[str]) -> None:
        found = fields.to_schema()
        self.untyped = frozenset(_untyped(fields))
        self.columns = {name: _readable(dtype) for name, dtype in found.items()}
        self.columns |= dict.fromkeys(as_text, pl.String())

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        chunk.lines = chunk.count("\n")
        schema = {name: self.columns[name] for name in names}
        try:
            frame = pl.read_ndjson(chunk.for_polars()[0], schema=schema)
        except pl.exceptions.PolarsError:
            rewritten = "\n".join(map(json.dumps, _records(chunk)))  # without NaN
            frame = pl.read_ndjson(rewritten.encode() or b"\n", schema=schema)
        unended = not chunk.data.endswith(b"\n")
        chunk.blank_rows = chunk.lines + unended - frame.height

        def locate(row: int) -> Place:
            return chunk.place(*next(islice(_lines(chunk), row, None)))

        return Batch(frame, locate)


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


def _lines(chunk: Chunk) -> Iterator[tuple[int, bytes]]:
    return ((index, line) for index, line in enumerate(chunk.data.split(b"\n")) if line.strip())


def _records(chunk: Chunk) -> Iterator[dict[str, Any]]:
    for index, line in _lines(chunk):
        try:
            record = json.loads(
                chunk.decode(index, line), parse_constant=_float, parse_float=_float
            )
            if not isinstance(record, dict):
                raise ValueError("it isn't enclosed in { }")
        except (ValueError, RecursionError) as error:
            raise RecordError(
                f"This line is no JSON object: {getattr(error, 'msg', first_line(error))}.",
                chunk.place(index, line),
                "JSON Lines has one whole object on each line. To get the lines, use --from text.",
            ) from None
        yield record


def _float(text: str) -> float | str | None:
    """Python's `json` writes NaN, which is missing, and Infinity, which Polars takes as text."""
    number = float(text)
    return number if math.isfinite(number) else None if math.isnan(number) else text
