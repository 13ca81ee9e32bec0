"""Lines of any bytes, and their way through the shuffle, where a byte is a Latin-1 character."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from keyfold.errors import Place
from keyfold.formats.lines import Decoding, LineEnds, Lines
from keyfold.formats.writers import with_line_ends
from keyfold.options import MB
from keyfold.runtime.aggregation import aggregated
from keyfold.runtime.context import Context
from keyfold.storage.files import InputFile
from keyfold.udf.columnar import KEY

LINES = "lines"
"""The shuffle's column of one or more lines of a key."""


@dataclass(frozen=True)
class InputSplit:
    """The part of a file that one map task reads."""

    file: InputFile
    start: int
    length: int
    number: int = 0


@dataclass(frozen=True)
class LineBatch:
    """Whole lines, each with its line feed."""

    data: bytes
    split: InputSplit | None = None
    first: Place | None = None
    count: int | None = None
    """Of its lines, if that is known."""
    is_plain: bool = False
    """It is known to be UTF-8, and to hold no carriage return."""

    @property
    def lines(self) -> Lines:
        return Lines(self.data, LineEnds.LINE_FEED)

    def __len__(self) -> int:
        return len(self.lines) if self.count is None else self.count

    def take(self, rows: Sequence[int]) -> "LineBatch":
        lines = self.data.split(b"\n", max(rows, default=0) + 1)
        return LineBatch(b"".join(lines[row] + b"\n" for row in rows), self.split)

    def locate(self, index: int) -> Place | None:
        if not self.first:
            return None
        line = self.data.split(b"\n", index + 1)[index].decode(errors="backslashreplace")
        return replace(self.first, line=self.first.line + index, record=line)


def batch_size(context: Context) -> int:
    """A short line takes many times its length in a frame."""
    return min(context.settings.memory_budget // 8 + 1, 8 * MB)


def as_column(data: bytes, ends: LineEnds = LineEnds.LINE_FEED) -> pl.Series:
    return Lines(data, ends, Decoding.LATIN_1).column.alias(LINES)


def as_bytes(lines: pl.Series) -> Iterator[bytes]:
    if len(lines):
        data = with_line_ends(lines)
        yield data if data.isascii() else data.decode().encode("latin-1")


def by_key(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each key, with its lines in their order. That leaves far less to sort."""
    if rows.height == 1:  # Polars would copy a long line many times
        return rows
    return aggregated(rows, [KEY], [pl.col(LINES).str.join("\n")], ordered=True)
