"""The line splitter: bytes to lines, for text, grep, JSON Lines, mrjob and Hadoop Streaming."""

import re
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from io import BytesIO
from itertools import islice
from typing import cast

import polars as pl

from keyfold import kernel
from keyfold.formats import escaping
from keyfold.options import KB, MB

LONG_LINE = 1 * MB
"""Polars' parsers take several times a longer line's size, so it goes around them."""

_FIRST_FEW, _START = 20_000, 256 * KB
_LINE_END = re.compile(rb"\r\n?|\n")
# Polars takes any buffer that starts like gzip, zlib or zstd for compressed, as a line that
# starts with `x^` does, and it drops a leading byte-order mark.
_MISTAKEN_START = re.compile(rb"x[\x01\x5e\x9c\xda]|\x1f\x8b|\x28\xb5|\xef\xbb\xbf")


class LineEnds(Enum):
    ANY = auto()
    """LF, CRLF or a lone CR, as for Hadoop."""
    LF_OR_CRLF = auto()
    """For data that has been through `without_lone_returns`, which saves searching it again."""
    LINE_FEED = auto()
    """A carriage return is part of its line, as for grep."""


class Decoding(Enum):
    UTF_8 = auto()
    """A line that isn't valid is null."""
    ESCAPED = auto()
    """UTF-8, in which a stray byte has a stand-in from `formats.escaping`."""
    LATIN_1 = auto()
    """A character for each byte. That is always valid, and sorts as the bytes do."""


class Lines:
    r"""Whole lines, which are split only once they are needed. The last may lack its end.

    >>> Lines(b"a\rb\r\n\xff").column.to_list()
    ['a', 'b', None]
    """

    def __init__(
        self, data: bytes, ends: LineEnds = LineEnds.ANY, decoding: Decoding = Decoding.UTF_8
    ) -> None:
        self.data, self._ends, self._decoding = data, ends, decoding
        if ends is LineEnds.ANY and self.has_returns:
            self.data = without_lone_returns(data)
            vars(self).pop("_counted")

    def __len__(self) -> int:
        if self._counted:
            return self._counted[0]
        return count(self.data, "\n") + (self.data[-1:] not in b"\n")

    @property
    def has_returns(self) -> bool:
        return self._counted[1] if self._counted else b"\r" in self.data

    @property
    def are_surely_utf_8(self) -> bool:
        """Without the kernel, only ASCII is quick to tell."""
        return bool(self._counted) or self.data.isascii()

    @cached_property
    def _counted(self) -> tuple[int, bool] | None:
        if not kernel.is_on():
            return None
        from keyfold._kernel import count_lines

        return count_lines(self.data)

    @cached_property
    def column(self) -> pl.Series:
        if not self.data or self._polars_agrees():
            with suppress(pl.exceptions.PolarsError):  # it isn't UTF-8
                if are_long_lines(self.data):
                    return pl.Series("line", self.data.splitlines()).cast(pl.String)
                data, added = for_polars(self.data)
                return pl.read_lines(data).to_series().slice(added)
        if self._decoding is Decoding.UTF_8:
            return pl.Series("line", map(_if_valid, self.as_bytes()), pl.String)
        data, is_escaped = self.with_line_feeds(), self._decoding is Decoding.ESCAPED
        text = escaping.escaped(data) if is_escaped else data.decode("latin-1")
        return pl.Series("line", [text]).str.split("\n").explode().head(-1)

    def take(self, rows: pl.Series) -> pl.Series:
        """These rows, which ascend. For a sample or a header, only the first lines are split."""
        if "column" not in vars(self) and (last := cast(int, rows.max() or 0)) < _FIRST_FEW:
            size = sum(map(len, islice(BytesIO(self.data), last + 1)))
            if size < len(self.data):
                return Lines(self.data[:size], self._ends, self._decoding).column.gather(rows)
        return self.column if len(rows) == len(self.column) else self.column.gather(rows)

    def as_bytes(self) -> list[bytes]:
        return self.with_line_feeds().split(b"\n")[:-1]

    def with_line_feeds(self) -> bytes:
        """The data, with one line feed as the end of every line."""
        has_pairs = self._ends is not LineEnds.LINE_FEED and b"\r" in self.data
        data = self.data.replace(b"\r\n", b"\n") if has_pairs else self.data
        return data if data[-1:] in b"\n" else data + b"\n"

    def _polars_agrees(self) -> bool:
        """It drops the carriage return at a line's end, and knows only UTF-8."""
        if self._ends is LineEnds.LINE_FEED and b"\r" in self.data:
            return False
        if self._decoding is Decoding.ESCAPED:
            return escaping.LEAD_BYTE not in self.data
        return self._decoding is Decoding.UTF_8 or self.data.isascii()


def _if_valid(line: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return line.decode()
    return None


def are_long_lines(data: bytes) -> bool:
    """Whether it is just a long line, or that and the one before it."""
    return len(data) > LONG_LINE and len(list(islice(_LINE_END.finditer(data), 3))) < 3


def first_line_of(data: bytes, start: int = 0) -> bytes:
    """With its end."""
    end = _LINE_END.search(data, start)
    return data[start : end.end() if end else None]


def line_breaks(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def without_lone_returns(data: bytes) -> bytes:
    """Polars doesn't take one for a line end, so it becomes a line feed. No byte moves."""
    with suppress(pl.exceptions.PolarsError):  # it isn't UTF-8
        if b"\r" not in data or not contains(data, r"\r(?:[^\n]|\z)"):
            return data
    return re.sub(rb"\r(?!\n)", b"\n", data)


def for_polars(data: bytes, filler: bytes = b"\n") -> tuple[bytes, int]:
    """The data as Polars will take it literally, and how many lines were put before it."""
    return (filler + data, 1) if _MISTAKEN_START.match(data) else (data, 0)


def contains(data: bytes, pattern: str) -> bool:
    """Search with Polars' regex engine, which runs in linear time and outside the GIL."""
    return bool(pl.Series([data]).cast(pl.String).str.contains(pattern).item())


def count(data: bytes, character: str) -> int:
    near_start = data.count(character.encode(), 0, _START)
    # Whatever the separator, Polars takes 200 bytes for each comma in its first 100 "lines".
    if len(data) <= _START or near_start < 128 or _MISTAKEN_START.match(data):
        return near_start + data.count(character.encode(), _START)
    # Polars counts "lines" that end in any byte ten times as fast, and outside the GIL.
    parts = pl.scan_csv(
        data,
        eol_char=character,
        separator="\0",
        quote_char=None,
        has_header=False,
        schema={"part": pl.String},
        extra_columns="ignore",
    )
    return int(parts.select(pl.len()).collect().item()) - (not data.endswith(character.encode()))
