"""Delimited rows as Python's `csv` module reads them: slowly, but whatever they look like."""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from keyfold.errors import BadRecord
from keyfold.formats.chunks import LONGEST_RECORD, Chunk
from keyfold.formats.dialect import Dialect
from keyfold.options import KB

_HOW_TO_QUOTE = 'A quoted field ends with a quote, and one inside it is written twice: "".'


class CsvRow(NamedTuple):
    line: int
    text: bytes
    fields: list[str]


class _Cursor:
    """The chunk's lines, and those after it for as long as a quote is open."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk, self.lines = chunk, chunk.data.splitlines(keepends=True)
        self.first = self.next = 0
        """The line that started this row, and the one to come."""

    def __iter__(self) -> "_Cursor":
        return self

    def __next__(self) -> str:
        if self.next == len(self.lines) and not self._reach_a_quote():
            raise StopIteration
        self.next += 1
        return self.lines[self.next - 1].decode(errors="replace")

    def _reach_a_quote(self) -> bool:
        size, more = sum(map(len, self.lines[self.first :])), list[bytes]()
        while not (more and b'"' in more[-1]) and (lines := self.chunk.take(size // 8 + KB)):
            if size > LONGEST_RECORD:
                raise self.chunk.too_long(self.first, self.lines[self.first], _HOW_TO_QUOTE)
            size += len(lines)
            more.append(lines)
        self.lines += b"".join(more).splitlines(keepends=True)
        return bool(more)


def rows_of(chunk: Chunk, dialect: Dialect) -> Iterator[CsvRow]:
    """The rows that start in the chunk, without the blank and delimiter-only ones."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_RECORD))
    cursor = _Cursor(chunk)
    reader = csv.reader(
        cursor, delimiter=dialect.delimiter, skipinitialspace=dialect.spaced, strict=True
    )
    lines, own, filler = cursor.lines, len(cursor.lines), f" \t\r\n{dialect.delimiter}".encode()
    while (first := cursor.next) < own:
        cursor.first = first
        try:
            fields = next(reader)
        except csv.Error as error:
            problem = f"The quotes of this row don't pair up: {error}."
            chunk.reject(BadRecord(problem, chunk.place(first, lines[first]), _HOW_TO_QUOTE))
            cursor.next = first + 1  # the lines that its open quote swallowed are rows
            continue
        text = b"".join(lines[first : cursor.next])
        if not text.strip(filler):
            chunk.blank_rows += 1
        elif text.isascii() or chunk.decode(first, text):
            yield CsvRow(first, text, fields)
    chunk.lines = cursor.next
    chunk.give_back(b"".join(lines[cursor.next :]))
