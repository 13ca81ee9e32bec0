"""Delimited rows one at a time: slowly, but whatever they look like."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from keyfold.errors import BadRecord
from keyfold.formats.chunks import LONGEST_RECORD, Chunk
from keyfold.formats.lines import first_line_of, line_breaks
from keyfold.formats.syntax import Syntax
from keyfold.options import KB, MB
from keyfold.storage.long_records import wait_if_long


class CsvRow(NamedTuple):
    line: int
    text: bytes


class Unfinished(Enum):
    BROKEN = auto()
    TOO_LONG = auto()


def rows_of(chunk: Chunk, syntax: Syntax) -> Iterator[CsvRow]:
    """The rows that start in the chunk, without the blank and delimiter-only ones."""
    data, at, line, filler = chunk.data, 0, 0, b" \t" + syntax.delimiter
    while at < len(data):
        if found := syntax.record.match(data, at):
            text, at = found[1], found.end()
            if not text.strip(filler):
                chunk.blank_rows += 1
            elif chunk.is_valid(line, text):
                yield CsvRow(line, text)
            line += 1 + line_breaks(text)
            continue
        first, rest = first_line_of(data, at), None
        if syntax.unfinished.match(data, at):
            rest = rest_of_record(chunk, syntax, LONGEST_RECORD - (len(data) - at))
        if rest is Unfinished.TOO_LONG:
            raise chunk.too_long(line, first, _how_to_quote(syntax, first))
        if isinstance(rest, list):
            data, at, rest = b"".join([data[at:], *rest]), 0, None
            continue
        problem = (
            "The quotes of this row don't pair up." if syntax.quote else "This row has no end."
        )
        chunk.reject(BadRecord(problem, chunk.place(line, first), _how_to_quote(syntax, first)))
        at, line = at + len(first), line + 1  # the lines that its open quote swallowed are rows
    chunk.lines = line


def rest_of_record(chunk: Chunk, syntax: Syntax, most: int) -> list[bytes] | Unfinished:
    """Take the lines that finish a record whose last field is open at the chunk's end.

    If there are none within `most` bytes, nothing is taken.
    """
    pieces, size = list[bytes](), 0
    while size <= most and (piece := chunk.take(min(size // 8 + KB, MB))):
        reopened = syntax.quote + piece
        if found := syntax.record.match(reopened):
            end = found.end() - len(syntax.quote)
            if size + end <= most:
                chunk.give_back(piece[end:])
                return [*pieces, piece[:end]]
        pieces.append(piece)
        wait_if_long(size := size + len(piece))
        if not syntax.unfinished.match(reopened):
            break
    for piece in reversed(pieces):
        chunk.give_back(piece)
    return Unfinished.TOO_LONG if size > most else Unfinished.BROKEN


def _how_to_quote(syntax: Syntax, line: bytes) -> str:
    quote, escape = syntax.quote.decode(), syntax.escape.decode()
    if not quote:
        return f"A line that ends in {escape} goes on in the next."
    rule = (
        f"A quoted field ends with a quote, and one inside it is written {escape or quote}{quote}."
    )
    return f"{rule}\n{syntax.advice_on(line)}"
