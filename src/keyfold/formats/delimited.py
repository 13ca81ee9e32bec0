"""CSV and TSV. Python's `csv` module defines what a file means; Polars reads the regular parts.

Polars pads a short row, overlooks a long one, and misreads a quote inside a field. So a chunk
keeps Polars' reading only once it is proved regular, and otherwise goes through `csv`.
"""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from contextlib import suppress
from copy import copy
from functools import cache, partial
from itertools import accumulate
from typing import NoReturn

import polars as pl

from keyfold.errors import BadRecord, KeyfoldWarning, Place, RecordError, excerpt, printable
from keyfold.formats import dialect
from keyfold.formats.chunks import Chunk, LineStream
from keyfold.formats.line_reader import LineReader
from keyfold.formats.lines import LineEnds, Lines, contains, count, for_polars, without_lone_returns
from keyfold.formats.reader import Batch
from keyfold.formats.rows import CsvRow, rows_of
from keyfold.options import KB, ReadOptions
from keyfold.storage.files import InputFile
from keyfold.types.numerals import Notation
from keyfold.types.views import frame_of

_SAMPLE_SIZE = 32 * KB
_LINES_TO_LOOK_AHEAD = 200
_WORTH_A_TRY = 64 * KB
_FRACTIONS = re.compile(rb"[-\d ]*\.[-+.\deE ]*")


class DelimitedReader(LineReader):
    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        super().__init__(file, options.skip_rows)
        with self.from_body() as lines:
            head = lines.take(_SAMPLE_SIZE)
            is_all = not lines.take()
        sample = [line.decode(errors="replace") for line in head.splitlines(keepends=True)]
        self.dialect = dialect.sniff(sample, file, options)
        self.delimiter, self.notation = self.dialect.delimiter, self.dialect.notation
        self.skip_lines(self.dialect.lines_above)
        self._first_line = self.lines_above + 1
        self.columns = dict.fromkeys(self._read_header(options.header), pl.String())
        self.untyped = frozenset(self.columns)
        self._has_quotes = b'"' in b"".join(head.splitlines()[self.dialect.lines_above + 1 :])
        self._floats: Set[str] = frozenset()
        self._filler = f"{self.delimiter * (len(self.columns) - 1)}\n".encode()
        self._positions = {name: position for position, name in enumerate(self.columns)}
        delimiter = rf"\x{ord(self.delimiter):02x}"
        field = rf'(?:"[^"]*(?:""[^"]*)*"|[^"\r\n{delimiter}]*)'
        self._regular_record = rf"{field}(?:{delimiter}{field}){{{len(self.columns) - 1}}}"
        self._blank_row = rf"(?:\A|\n)[ \t{delimiter}]*\r?\n|(?:\A|\n)[ \t{delimiter}]+\z"
        if self.dialect.doubtful_header:
            warnings.warn(
                f"The header of {printable(self.name)} was taken from line {self._first_line}, and "
                "the lines above it are left out. To settle it, use --skip-rows.",
                KeyfoldWarning,
                stacklevel=1,
            )
        self._warn_of_totals(head if is_all else file.tail(4 * KB))

    def inferred(self) -> list[str]:
        start = [f"the table starts at line {self._first_line}"] * (self._first_line > 1)
        return self.dialect.inferred() + start

    def fetches_cheaply(self) -> bool:
        """Where there are quotes, a row can't be found by its line."""
        return not self._has_quotes

    def with_floats(self, names: Set[str]) -> "DelimitedReader":
        """Going by way of text takes a fifth of a summary's time."""
        reader = copy(self)
        if self.notation in (Notation.PLAIN, Notation.EITHER) and not self.dialect.spaced:
            reader._floats = names
        return reader

    def _read_header(self, named: bool) -> list[str]:
        def refuse(error: BadRecord) -> NoReturn:
            raise RecordError(*error.args)  # without its header, no row can be read

        with self.from_body() as lines:
            while True:
                first = Place(self.name, self.lines_above + 1, "")
                chunk = Chunk(lines, 1, first, refuse, self.file.encoding)
                rows = list(rows_of(chunk, self.dialect))
                if rows and not named:
                    return _distinct_names([""] * len(rows[0].fields))
                self.body, self.lines_above = self.body + chunk.size, self.lines_above + chunk.lines
                if rows or not chunk.data:
                    return _distinct_names(rows[0].fields if rows else [])

    def _warn_of_totals(self, end: bytes) -> None:
        for last in end.rstrip(f" \t\r\n{self.delimiter}".encode()).splitlines()[1:][-1:]:
            if self.dialect.looks_like_totals(line := last.decode(errors="replace")):
                warnings.warn(
                    f"The last row of {printable(self.name)} looks like totals, but counts as a "
                    f"record: {excerpt(line)}\nTo leave it out, use --where.",
                    KeyfoldWarning,
                    stacklevel=1,
                )

    def find_record(self, lines: LineStream) -> int:
        """The first line that starts a regular record, which a line inside quotes seldom does."""
        ahead = lines.take(_SAMPLE_SIZE)
        if b'"' not in ahead:
            return 0
        record = re.compile(rf"{self._regular_record}(?:\r|\n|\Z)".encode())
        lengths = map(len, ahead.splitlines(keepends=True)[:_LINES_TO_LOOK_AHEAD])
        starts = accumulate(lengths, initial=0)
        return next((at for at in starts if at < len(ahead) and record.match(ahead, at)), 0)

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        if quoted := b'"' in chunk.data:
            _close_quote(chunk)
        else:
            chunk.data = without_lone_returns(chunk.data)
        with suppress(pl.exceptions.PolarsError):
            if (frame := self._parse_regular(chunk, names, quoted)) is not None:
                listed = cache(partial(_lines_of_rows, chunk))
                fetch = partial(self._fetch, chunk, quoted)
                return Batch(frame, lambda row: chunk.place(*listed()[row]), fetch)
        return None if chunk.retry_smaller() else self._parse_irregular(chunk, names)

    def _by_polars(
        self,
        data: bytes,
        skip: int,
        names: Iterable[str],
        quoted: bool,
        floats: Set[str] = frozenset(),
    ) -> pl.DataFrame:
        positions = {name: str(self._positions[name]) for name in names}
        columns = pl.col(list(positions.values()))
        if self.dialect.spaced:
            columns = columns.str.strip_chars_start(" ").replace("", None)
        frame = (
            pl.scan_csv(
                data,
                has_header=False,
                schema={
                    str(n): pl.Float64 if name in floats else pl.String
                    for name, n in self._positions.items()
                },
                separator=self.delimiter,
                quote_char='"' if quoted else None,
                null_values=[""] if quoted else None,
            )
            .select(columns)
            .collect()
            .slice(skip)
        )
        return pl.DataFrame({name: frame[position] for name, position in positions.items()})

    def _fetch(
        self, chunk: Chunk, quoted: bool, names: Sequence[str], rows: pl.Series
    ) -> pl.DataFrame:
        if rows.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        if quoted or len(rows) > chunk.lines // 3:
            return self._by_polars(*for_polars(chunk.data, self._filler), names, quoted)[rows]
        lines = Lines(chunk.data, LineEnds.LF_OR_CRLF).take(rows).str.join("\n").item()
        return self._by_polars(self._filler + lines.encode(), 1, names, quoted)

    def _parse_regular(
        self, chunk: Chunk, names: Sequence[str], quoted: bool
    ) -> pl.DataFrame | None:
        if quoted and self.dialect.spaced:
            return None
        data, last = chunk.data, next(reversed(self.columns))
        parse = partial(
            self._by_polars, *for_polars(chunk.data, self._filler), [*names, last], quoted
        )
        frame = self._as_floats(chunk, parse) if len(data) > _WORTH_A_TRY else None
        frame = parse() if frame is None else frame
        # If every row reaches the last column, none is short or blank. If the delimiters then
        # add up, none is long either.
        has_numbers = any(column.dtype.is_float() and not column.has_nulls() for column in frame)
        filled = not frame[last].has_nulls() and (has_numbers or str(frame[last].min()) >= "!")
        delimiters = frame.height * (len(self.columns) - 1)
        proved = filled and not quoted and count(chunk.data, self.delimiter) == delimiters
        if not (proved or self._is_regular(chunk)) or (
            not filled and contains(chunk.data, self._blank_row)
        ):
            return None
        chunk.lines = count(chunk.data, "\n") if quoted else frame.height
        if quoted and b"\r" in data and contains(chunk.data, r"\r[^\n]"):
            chunk.lines = len(chunk.data.splitlines())
        return frame_of({name: frame[name] for name in names}, frame.height)

    def _as_floats(self, chunk: Chunk, parse: Callable[..., pl.DataFrame]) -> pl.DataFrame | None:
        """The first rows tell where it is worth trying. The parser raises at any other text."""
        lines = chunk.data[: 2 * KB].replace(b'"', b"").splitlines()[:-1] if self._floats else []
        rows = (line.split(self.delimiter.encode()) for line in lines)
        cells = dict(zip(self.columns, zip(*rows, strict=False), strict=False))
        hopeful = {
            name for name in self._floats if _FRACTIONS.fullmatch(b" ".join(cells.get(name, ())))
        }
        if hopeful:
            with suppress(pl.exceptions.PolarsError):
                frame = parse(hopeful)
                if all(_has_a_fraction(frame[name]) for name in hopeful):
                    return frame
        return None

    def _is_regular(self, chunk: Chunk) -> bool:
        record = self._regular_record
        return contains(chunk.data, rf"\A(?:{record}\r?\n)*(?:{record})?\z")

    def _parse_irregular(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        rows = list(self._as_wide_as_the_header(chunk))

        def frame(names: Sequence[str], rows: Sequence[CsvRow]) -> pl.DataFrame:
            cells = {n: [row.fields[self._positions[n]] or None for row in rows] for n in names}
            return frame_of({n: pl.Series(cells[n], dtype=pl.String) for n in names}, len(rows))

        return Batch(
            frame(names, rows),
            lambda row: chunk.place(rows[row].line, rows[row].text),
            lambda later, some: frame(later, [rows[row] for row in some]),
        )

    def _as_wide_as_the_header(self, chunk: Chunk) -> Iterator[CsvRow]:
        for row in rows_of(chunk, self.dialect):
            if len(row.fields) == len(self.columns):
                yield row
                continue
            advice = "A field that holds the delimiter needs quotes around it."
            if (place := chunk.place(row.line, row.text)).line < self._first_line + 10:
                advice += " If the header isn't the first row, use --skip-rows." * (not place.after)
            if len(self.columns) == 1:
                advice += " For a file of one column, name another delimiter: --delimiter ';'."
            width = f"{len(row.fields)} field{'s' * (len(row.fields) > 1)}"
            problem = f"This row has {width}, but the first has {len(self.columns)}."
            chunk.reject(BadRecord(problem, place, advice))


def _has_a_fraction(column: pl.Series) -> bool:
    """And nothing but finite numbers."""
    first = column.head(100).drop_nulls()
    return math.isfinite(column.sum()) and not all(map(float.is_integer, first))


def _lines_of_rows(chunk: Chunk) -> list[tuple[int, bytes]]:
    """For a regular chunk, in which a row goes on just as long as a quote is open."""
    lines, found = chunk.data.splitlines(keepends=True), []
    first = quotes = 0
    for end, line in enumerate(lines, 1):
        quotes += line.count(b'"')
        if not quotes % 2:
            found.append((first, b"".join(lines[first:end])))
            first = end
    return found


def _close_quote(chunk: Chunk) -> None:
    """Lengthen a chunk that seems to end inside a quoted field, so that Polars can read it."""
    quotes, more = count(chunk.data, '"'), list[bytes]()
    while quotes % 2 and len(more) < _LINES_TO_LOOK_AHEAD and (line := chunk.take()):
        quotes += line.count(b'"')
        more.append(line)
    if more and quotes % 2:
        chunk.give_back(b"".join(more))
    elif more:
        chunk.data = b"".join([chunk.data, *more])


def _distinct_names(header: list[str]) -> list[str]:
    bare = [given.strip() for given in header]
    names: dict[str, None] = {}
    for position, (given, name) in enumerate(zip(header, bare, strict=True), 1):
        if not name:
            name = f"column_{position}"
        elif name != given and bare.count(name) > 1:
            name = given
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
