"""CSV and TSV. Python's `csv` module defines what a file means; Polars reads the regular parts.

Polars pads a short row, overlooks a long one, and misreads a quote inside a field. So a chunk
keeps Polars' reading only once it is proved regular, and otherwise goes through `csv`.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import BinaryIO, NamedTuple

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.formats.files import InputFile
from keyfold.formats.lines import Chunk, LineReader
from keyfold.formats.reader import Batch, frame_of
from keyfold.options import KB, MB, ReadOptions

LONGEST_FIELD = 128 * MB
_LINES_TO_LOOK_AHEAD = 200


class _Record(NamedTuple):
    line: int
    text: bytes
    fields: list[str]


class DelimitedReader(LineReader):
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        super().__init__(file)
        self.delimiter = options.delimiter or ("\t" if file.format == "tsv" else ",")
        self.columns = dict.fromkeys(self._read_header(options.header), pl.String())
        self.untyped = frozenset(self.columns)
        self._filler = f"{self.delimiter * (len(self.columns) - 1)}\n".encode()
        self._positions = {name: position for position, name in enumerate(self.columns)}
        delimiter = rf"\x{ord(self.delimiter):02x}"
        field = rf'(?:"[^"]*(?:""[^"]*)*"|[^"\r\n{delimiter}]*)'
        self._regular_record = rf"{field}(?:{delimiter}{field}){{{len(self.columns) - 1}}}"
        self._blank_row = rf"(?:\A|\n)[ \t{delimiter}]*\r?\n|(?:\A|\n)[ \t{delimiter}]+\z"

    def fetches_cheaply(self) -> bool:
        """Where there are quotes, a row can't be found by its line."""
        with self.file.open() as stream:
            return b'"' not in stream.read(self.body + 64 * KB)[self.body :]

    def _read_header(self, named: bool) -> list[str]:
        with self.file.open() as stream:
            stream.read(self.body)
            size, lines = self.body, 0
            while line := stream.readline():
                chunk = Chunk(line, stream, Place(self.name, lines + 1, ""))
                if first := next(self._records(chunk), None):
                    if not named:
                        return _distinct_names([""] * len(first.fields))
                    above = sum(map(len, line.splitlines(keepends=True)[: first.line]))
                    self.body = size + above + len(first.text)
                    self.lines_above = lines + first.line + len(first.text.splitlines())
                    return _distinct_names(first.fields)
                size, lines = size + chunk.size, lines + chunk.lines
        return []

    def find_record(self, stream: BinaryIO) -> int:
        """The first line that starts a regular record, which a line inside quotes seldom does."""
        start = stream.tell()
        lines = list(islice(stream, _LINES_TO_LOOK_AHEAD))
        ahead, offset = b"".join(lines), 0
        if b'"' in ahead:
            record = re.compile(rf"{self._regular_record}\r?(?:\n|\Z)".encode())
            for line in lines:
                if record.match(ahead, offset):
                    return start + offset
                offset += len(line)
        return start

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        quoted = b'"' in chunk.data
        if quoted:
            _close_quote(chunk)
        with suppress(pl.exceptions.PolarsError):
            if (frame := self._parse_regular(chunk, names, quoted)) is not None:
                fetch = partial(self._fetch, chunk, quoted)
                return Batch(frame, partial(self._locate, chunk), fetch)
        return self._parse_irregular(chunk, names)

    def _by_polars(
        self, data: bytes, skip: int, names: Iterable[str], quoted: bool
    ) -> pl.DataFrame:
        positions = {name: str(self._positions[name]) for name in names}
        frame = (
            pl.scan_csv(
                data,
                has_header=False,
                schema=dict.fromkeys(map(str, range(len(self.columns))), pl.String),
                separator=self.delimiter,
                quote_char='"' if quoted else None,
                null_values=[""] if quoted else None,
            )
            .select(positions.values())
            .collect()
            .slice(skip)
        )
        return pl.DataFrame({name: frame[position] for name, position in positions.items()})

    def _fetch(
        self, chunk: Chunk, quoted: bool, names: Sequence[str], rows: pl.Series
    ) -> pl.DataFrame:
        if rows.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        data, skip = chunk.for_polars(self._filler)
        if quoted or len(rows) > chunk.lines // 3:
            return self._by_polars(data, skip, names, quoted)[rows]
        wanted = pl.col("row").is_in((rows + skip).implode())
        in_file_order = pl.scan_lines(data).with_row_index("row").filter(wanted).collect()["line"]
        lines = in_file_order.gather(rows.rank("ordinal") - 1)
        return self._by_polars(
            self._filler + lines.str.join("\n").item().encode(), 1, names, quoted
        )

    def _parse_regular(
        self, chunk: Chunk, names: Sequence[str], quoted: bool
    ) -> pl.DataFrame | None:
        data, last = chunk.data, next(reversed(self.columns))
        frame = self._by_polars(*chunk.for_polars(self._filler), [*names, last], quoted)
        # If every row reaches the last column, none is short or blank. If the delimiters then
        # add up, none is long either.
        filled = not frame[last].has_nulls() and str(frame[last].min()) >= "!"
        delimiters = frame.height * (len(self.columns) - 1)
        if filled and not quoted and chunk.count(self.delimiter) == delimiters:
            if b"\r" in data and _contains(chunk, r"\r(?:[^\n]|\z)"):
                return None
        elif not self._is_regular(chunk) or (not filled and _contains(chunk, self._blank_row)):
            return None
        chunk.lines = chunk.count("\n") if quoted else frame.height
        if quoted and b"\r" in data and _contains(chunk, r"\r[^\n]"):
            chunk.lines = len(chunk.data.splitlines())
        return frame_of({name: frame[name] for name in names}, frame.height)

    def _is_regular(self, chunk: Chunk) -> bool:
        record = self._regular_record
        return _contains(chunk, rf"\A(?:{record}\r?\n)*(?:{record})?\z")

    def _parse_irregular(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        records = list(self._records(chunk))
        for line, text, fields in records:
            if len(fields) != len(self.columns):
                raise RecordError(
                    f"This row has {len(fields)} fields, but the first has {len(self.columns)}.",
                    chunk.place(line, text),
                    "A field that holds the delimiter needs quotes around it.",
                )

        def frame(names: Sequence[str], rows: Sequence[_Record]) -> pl.DataFrame:
            cells = {n: [row.fields[self._positions[n]] or None for row in rows] for n in names}
            return frame_of({n: pl.Series(cells[n], dtype=pl.String) for n in names}, len(rows))

        return Batch(
            frame(names, records),
            lambda row: chunk.place(*records[row][:2]),
            lambda later, rows: frame(later, [records[row] for row in rows]),
        )

    def _locate(self, chunk: Chunk, row: int) -> Place:
        line, text, _ = next(islice(self._records(chunk), row, None))
        return chunk.place(line, text)

    def _records(self, chunk: Chunk) -> Iterator[_Record]:
        """The records that start in the chunk, without the blank and delimiter-only rows."""
        lines = chunk.data.splitlines(keepends=True)

        def decoded() -> Iterator[str]:
            for index, line in enumerate(lines):
                yield chunk.decode(index, line)
                if index + 1 == len(lines):  # `csv` asks on only when a quote is still open
                    lines.extend(chunk.take_line().splitlines(keepends=True))

        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))
        reader = csv.reader(decoded(), delimiter=self.delimiter, strict=True)
        filler = f" \t\r\n{self.delimiter}".encode()
        while (first := reader.line_num) < len(lines):
            try:
                fields = next(reader)
            except csv.Error as error:
                raise RecordError(
                    f"The quotes of this row don't pair up: {error}.",
                    chunk.place(first, lines[first]),
                    'Inside a quoted field, a quote is written twice: "".',
                ) from None
            text = b"".join(lines[first : reader.line_num])
            if text.strip(filler):
                yield _Record(first, text, fields)
            else:
                chunk.blank_rows += 1
        chunk.lines = len(lines)


def _close_quote(chunk: Chunk) -> None:
    """Lengthen a chunk that seems to end inside a quoted field, so that Polars can read it."""
    quotes, more = chunk.count('"'), list[bytes]()
    while quotes % 2 and len(more) < _LINES_TO_LOOK_AHEAD and (line := chunk.take_line()):
        quotes += line.count(b'"')
        more.append(line)
    if more:
        chunk.data = b"".join([chunk.data, *more])


def _contains(chunk: Chunk, pattern: str) -> bool:
    """Search with Polars' regex engine, which runs in linear time and outside the GIL."""
    return bool(pl.Series([chunk.data]).cast(pl.String).str.contains(pattern).item())


def _distinct_names(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, given in enumerate(header, 1):
        name = given if given.strip() else f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
