"""CSV and TSV. `Syntax` defines what a file means; the kernel or Polars reads the regular parts.

Polars pads a short row, overlooks a long one, and misreads a quote inside a field. So a chunk
keeps Polars' reading only once it is proved regular, and otherwise is read row by row.
"""

import codecs
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from copy import copy
from functools import cache, partial
from itertools import accumulate
from typing import NoReturn

import polars as pl

from keyfold import kernel
from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats import dialect
from keyfold.formats.chunks import Chunk, LineStream
from keyfold.formats.headers import Header
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import (
    LONG_LINE,
    LineEnds,
    Lines,
    are_long_lines,
    contains,
    count,
    first_line_of,
    for_polars,
    line_breaks,
    without_lone_returns,
)
from keyfold.formats.reader import Batch, ScanFold
from keyfold.formats.rows import CsvRow, rest_of_record, rows_of
from keyfold.options import KB, ReadOptions
from keyfold.storage.files import InputFile
from keyfold.types.numerals import Notation
from keyfold.types.views import frame_of
from keyfold.warning import warn
from keyfold.wording import counted, excerpt, printable

_SAMPLE_SIZE = 32 * KB
_LINES_TO_LOOK_AHEAD = 200
_IN_PROSE = ",; "
_LINE = re.compile(rb"[^\r\n]+")


class DelimitedReader(ChunkReader):
    fetches = True

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        super().__init__(file, options.skip_rows)
        with self.from_body() as lines:
            head = lines.sample(_SAMPLE_SIZE)
            is_all = not lines.sample(1)
        self.dialect, mark = dialect.sniff(head, file, options), codecs.BOM_UTF8 * bool(self.body)
        self.delimiter, self.notation = self.dialect.delimiter, self.dialect.notation
        self.syntax = self.dialect.syntax
        self.skip_lines(self.dialect.lines_above)
        self._first_line = self.lines_above + 1
        self._titles = titles = self._read_titles() if options.header else []
        self._header = Header(self._read_header(options.header), has_titles=bool(titles))
        self.columns = dict.fromkeys(self._header.names, pl.String())
        self._header_line = (mark + head)[: self.body] * self._starts_with_a_plain_header()
        self._header_key = *self._header.cells, *self.columns, *titles
        self.untyped = frozenset(self.columns)
        self._numbers: Set[str] = frozenset()
        self._fold: ScanFold | None = None
        self._filler = f"{self.delimiter * (len(self.columns) - 1)}\n".encode()
        self._positions = {name: position for position, name in enumerate(self.columns)}
        self._regular_record = self.syntax.regular_record(len(self.columns))
        delimiter = rf"\x{ord(self.delimiter):02x}"
        for_excel = rf'"?[Ss][Ee][Pp]={delimiter}"?{delimiter}*'
        title = "(?:\ufeff)?(?:" + "|".join([for_excel, *map(pl.escape_regex, titles)]) + ")"
        self._title = re.compile(title.encode())
        """A line above the header of a file that `cat` has appended."""
        blank = rf"[ \t{delimiter}]"
        self._no_record = rf"(?:\A|\n)(?:\r?\n|(?:{blank}+|{title})(?:\r?\n|\z))"
        if self.dialect.doubtful_header:
            warn(
                f"The header of {printable(self.name)} was taken from line {self._first_line}, and "
                "the lines above it are left out.\nTo settle it, use --skip-rows.",
                kind="doubtful header",
                file=self.name,
            )
        self._header.warn_if_a_record(self.name)
        self._warn_of_totals(head if is_all else file.tail(4 * KB))

    def for_another(self, file: InputFile) -> "DelimitedReader | None":
        """For a file with the very same header line, which tells how its fields are separated."""
        is_alike = file.format == self.file.format and file.encoding == self.file.encoding
        if not (is_alike and self._header_line.endswith(b"\n")):
            return None
        file.require_text()
        with file.open() as stream:
            start, lines = stream.read(self.body), LineStream(stream, self.ends)
            head, is_all = lines.sample(_SAMPLE_SIZE), not lines.sample(1)
        if start != self._header_line:
            return None
        reader = copy(self)
        reader.file, reader.name, reader.size = file, file.name, file.size
        reader.notation = dialect.notation_of(start + head, self.syntax)
        reader.dialect = self.dialect._replace(notation=reader.notation)
        reader._warn_of_totals(start + head if is_all else file.tail(4 * KB))
        return reader

    def _starts_with_a_plain_header(self) -> bool:
        """Whether line 1 is the header and has no empty names, as a title would."""
        others = self._header.cells[1:]
        return bool(self.lines_above == 1 and self._header.word_column and others and all(others))

    @property
    def layout(self) -> Hashable:  # type: ignore[override]
        return self.syntax.__fingerprint__(), self.notation, self._header_key

    def inferred(self) -> list[str]:
        start = [f"the table starts at line {self._first_line}"] * (self._first_line > 1)
        return self.dialect.inferred() + start

    def with_numbers(self, names: Set[str], fold: ScanFold | None = None) -> "DelimitedReader":
        reader = copy(self)
        if not names or self.notation in (Notation.PLAIN, Notation.EITHER):
            reader._numbers, reader._fold = names, fold
        return reader

    def _read_titles(self) -> list[str]:
        """The first lines above the header, without blank ones and `sep=`."""
        with self.open() as stream:
            above = stream.read(min(self.body, 4 * KB)).removeprefix(codecs.BOM_UTF8)
        lines = (line.decode(errors="replace") for line in above.splitlines())
        filler = f" \t{self.delimiter}"
        return [
            line for line in lines if line.strip(filler) and not dialect.FOR_EXCEL.fullmatch(line)
        ]

    def _read_header(self, named: bool) -> list[bytes]:
        def refuse(error: BadRecord) -> NoReturn:
            raise RecordError(*error.args)  # without its header, no row can be read

        with self.from_body() as lines:
            while True:
                first = Place(self.name, self.lines_above + 1, "")
                chunk = Chunk(lines, 1, first, refuse, self.file.encoding)
                rows = [self.syntax.fields(row.text) for row in rows_of(chunk, self.syntax)]
                if rows and not named:
                    return [b""] * len(rows[0])
                self.body, self.lines_above = self.body + chunk.size, self.lines_above + chunk.lines
                if rows or not chunk.data:
                    return rows[0] if rows else []

    def _warn_of_totals(self, end: bytes) -> None:
        end = end.rstrip(f" \t\r\n{self.delimiter}".encode())
        for last in end[max(end.rfind(b"\n"), 0) :].splitlines()[1:][-1:]:
            if self.dialect.looks_like_totals(line := last.decode(errors="replace")):
                warn(
                    f"The last row of {printable(self.name)} looks like totals, but counts as a "
                    f"record: {excerpt(line)}\nTo leave it out, use --where.",
                    kind="totals",
                    file=self.name,
                )

    def find_record(self, lines: LineStream) -> int:
        """The first line that starts a regular record, which a line inside quotes seldom does."""
        ahead = lines.sample(_SAMPLE_SIZE)
        if not self.syntax.quote or self.syntax.is_plain(ahead):
            return 0
        record = re.compile(rf"{self._regular_record}(?:\r|\n|\Z)".encode())
        lengths = map(len, ahead.splitlines(keepends=True)[:_LINES_TO_LOOK_AHEAD])
        starts = accumulate(lengths, initial=0)
        return next((at for at in starts if at < len(ahead) and record.match(ahead, at)), 0)

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        with suppress(pl.exceptions.PolarsError):
            if batch := self._by_kernel(chunk, names):
                return batch
            if not are_long_lines(chunk.data) and (batch := self._by_polars(chunk, names)):
                return batch
        return None if chunk.retry_smaller() else self._parse_irregular(chunk, names)

    def _by_kernel(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        syntax, data = self.syntax, chunk.data
        if not kernel.is_on() or syntax.spaced or (syntax.escape and syntax.escape in data):
            return None
        from keyfold.formats.delimited_kernel import KernelParser

        def locate(row: int) -> Place:
            return chunk.place(*records()[row])

        records = cache(lambda: self._records_of(data[: scanned.size]))
        parser = KernelParser(syntax, self._header, self._titles, self._positions)
        found = parser.fold(data, self._fold, locate) if self._fold else None
        if not (found := found or parser.scan(data, names, self._numbers, locate)):
            return None
        scanned, batch = found
        chunk.lines = scanned.lines
        if scanned.size < len(data):  # its last record goes on
            chunk.give_back(data[scanned.size :])
        self._warn_of_swallowed_rows(chunk, scanned.rows, records)
        return batch

    def _frame(self, data: bytes, skip: int, names: Iterable[str], quoted: bool) -> pl.DataFrame:
        positions = {name: str(self._positions[name]) for name in names}
        columns = pl.col(list(positions.values()))
        if self.syntax.spaced:
            columns = columns.str.strip_chars_start(" ").replace("", None)
        frame = (
            pl.scan_csv(
                data,
                has_header=False,
                schema={str(position): pl.String for position in self._positions.values()},
                separator=self.delimiter,
                quote_char=self.syntax.quote.decode() if quoted else None,
                null_values=[""] if quoted else None,
            )
            .select(columns)
            .collect()
            .slice(skip)
        )
        return pl.DataFrame({name: frame[position] for name, position in positions.items()})

    def _fetch(
        self, data: bytes, height: int, quoted: bool, names: Sequence[str], rows: pl.Series
    ) -> pl.DataFrame:
        if rows.is_empty():
            return pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        if quoted or len(rows) > height // 3:
            return self._frame(*for_polars(data, self._filler), names, quoted)[rows]
        lines = Lines(data, LineEnds.LF_OR_CRLF).take(rows).str.join("\n").item()
        return self._frame(self._filler + lines.encode(), 1, names, quoted)

    def _by_polars(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        if not (quoted := not self.syntax.is_plain(chunk.data)):
            chunk.data = without_lone_returns(chunk.data)
        elif not self.syntax.quote or self.syntax.spaced:
            return None
        elif self.syntax.ends_in_quotes(chunk.data):
            if not isinstance(rest := rest_of_record(chunk, self.syntax, _SAMPLE_SIZE), list):
                return None
            chunk.data = b"".join([chunk.data, *rest])
        data = self.syntax.without_escapes(chunk.data) if quoted else chunk.data
        last, word_column = next(reversed(self.columns)), self._header.word_column
        frame = self._frame(
            *for_polars(data, self._filler), [*names, word_column or last, last], quoted
        )
        # If every row reaches the last column, none is short or blank. If the delimiters then
        # add up, none is long either.
        filled = not frame[last].has_nulls() and str(frame[last].min()) >= "!"
        delimiters = frame.height * (len(self.columns) - 1)
        proved = filled and not quoted and count(chunk.data, self.delimiter) == delimiters
        if not (proved or self._is_regular(chunk)):
            return None
        if (self._titles or not filled) and contains(chunk.data, self._no_record):
            return None
        chunk.lines = count(chunk.data, "\n") if quoted else frame.height
        if quoted and b"\r" in data and contains(chunk.data, r"\r[^\n]"):
            chunk.lines = line_breaks(data)
        records = cache(partial(self._records_of, chunk.data))
        self._warn_of_swallowed_rows(chunk, frame.height, records)
        batch = Batch(
            frame_of({name: frame[name] for name in names}, frame.height),
            lambda row: chunk.place(*records()[row]),
            partial(self._fetch, data, frame.height, quoted),
        )
        return self._without_repeats(batch, frame)

    def _without_repeats(self, batch: Batch, parsed: pl.DataFrame) -> Batch:
        """Without the rows that repeat the header. One column tells which need a closer look."""
        header, fetch = self._header, batch.fetch
        if not (header.word_column and fetch):
            return batch
        if not len(suspects := header.suspects_in(parsed[header.word_column])):
            return batch
        rows, repeats = fetch(header.names, suspects), []
        close = header.has_only_names(rows)
        for row, cells in zip(suspects.filter(close), rows.filter(close).rows(), strict=True):
            fields = [(cell or "").encode() for cell in cells]
            if header.is_repeated_by(fields) and header.skips(fields, batch.locate(row)):
                repeats.append(row)
        if not repeats:
            return batch
        kept = pl.repeat(True, parsed.height, eager=True).scatter(repeats, False).arg_true()
        return Batch(
            frame_of({column.name: column.gather(kept) for column in batch.frame}, len(kept)),
            lambda row: batch.locate(kept[row]),
            lambda names, rows: fetch(names, kept.gather(rows)),
        )

    def _records_of(self, regular: bytes) -> list[tuple[int, bytes]]:
        """Each with the number of its first line."""
        if self.syntax.is_plain(regular):
            return list(enumerate(regular.splitlines()))
        texts = self.syntax.record.findall(regular)
        lines = accumulate((1 + line_breaks(text) for text in texts), initial=0)
        return list(zip(lines, texts, strict=False))

    def _warn_of_swallowed_rows(
        self, chunk: Chunk, rows: int, records: Callable[[], list[tuple[int, bytes]]]
    ) -> None:
        may_swallow = chunk.lines > rows and self.delimiter not in _IN_PROSE
        if may_swallow and count(chunk.data, self.delimiter) > rows * (len(self.columns) - 1):
            for line, text in records():
                self._warn_if_swallowing(chunk, line, text)

    def _warn_if_swallowing(self, chunk: Chunk, line: int, record: bytes) -> None:
        """Many programs write TSV without quoting, and then two stray quotes pair up."""
        delimiter, usual = self.syntax.delimiter, len(self.columns) - 1
        if self.delimiter in _IN_PROSE or not 0 < 2 * usual <= record.count(delimiter):
            return
        like_rows = (found[0].count(delimiter) == usual for found in _LINE.finditer(record))
        if self.syntax.quote and sum(like_rows) > 1:
            warn(
                "A quoted field spans lines that look like rows of their own, so they count as "
                "one.\nIf a quote is only a character in this file, add --quote none.",
                place=chunk.place(line, first_line_of(record)),
                lines=1,
            )

    def _is_regular(self, chunk: Chunk) -> bool:
        record = self._regular_record
        return contains(chunk.data, rf"\A(?:{record}\r?\n)*(?:{record})?\z")

    def _parse_irregular(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        rows, cells = list[CsvRow](), {name: list[bytes | None]() for name in names}
        wanted = [(self._positions[name], column) for name, column in cells.items()]
        for row, fields in self._good_rows(chunk):
            rows.append(row)
            for position, column in wanted:
                column.append(fields[position] or None)

        def fetch(names: Sequence[str], some: pl.Series) -> pl.DataFrame:
            found = [self.syntax.fields(rows[row].text) for row in some]
            cells = {name: [row[self._positions[name]] or None for row in found] for name in names}
            return _as_text(cells, len(some))

        return Batch(_as_text(cells, len(rows)), lambda row: chunk.place(*rows[row]), fetch)

    def _good_rows(self, chunk: Chunk) -> Iterator[tuple[CsvRow, list[bytes]]]:
        header, width = self._header, len(self.columns)
        for row in rows_of(chunk, self.syntax):
            is_hopeless = len(row.text) > LONG_LINE and self.syntax.width(row.text) != width
            if self._title.fullmatch(row.text) and header.word_column and width > 1:
                message = "A title or sep= line of another file, as after `cat`, is left out."
                warn(message, place=chunk.place(*row), lines=1)
            elif is_hopeless or len(fields := self.syntax.fields(row.text)) != width:
                chunk.reject(self._of_another_width(row.text, chunk.place(*row)))
            elif not (header.is_repeated_by(fields) and header.skips(fields, chunk.place(*row))):
                self._warn_if_swallowing(chunk, *row)
                yield row, fields

    def _of_another_width(self, record: bytes, place: Place) -> BadRecord:
        advice = "A field that holds the delimiter needs quotes around it."
        if place.line < self._first_line + 10 and not place.after:
            advice += " If the header isn't the first row, use --skip-rows."
        if len(self.columns) == 1:
            advice += " For a file of one column, name another delimiter: --delimiter ';'."
        width = counted(self.syntax.width(record), "field")
        problem = f"This row has {width}, but the first has {len(self.columns)}."
        return BadRecord(problem, place, f"{advice}\n{self.syntax.advice_on(record)}")


def _as_text(cells: Mapping[str, list[bytes | None]], height: int) -> pl.DataFrame:
    columns = {name: pl.Series(own, dtype=pl.Binary).cast(pl.String) for name, own in cells.items()}
    return frame_of(columns, height)
