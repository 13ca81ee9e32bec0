"""Reading by byte range, for the formats whose records end at line ends."""

import codecs
import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.formats.files import ENCODING_ADVICE, InputFile
from keyfold.formats.reader import Batch, Extent, Reader, Span, even_cuts
from keyfold.options import KB, MB

CHUNK_SIZE = 16 * MB

# Polars takes any buffer that starts like gzip, zlib or zstd for compressed, as a line that
# starts with `x^` does, and it drops a leading byte-order mark.
_MISTAKEN_START = re.compile(rb"x[\x01\x5e\x9c\xda]|\x1f\x8b|\x28\xb5|\xef\xbb\xbf")


class Chunk:
    """Whole lines of a file. A parser whose last record goes on takes more from the stream."""

    def __init__(self, data: bytes, stream: BinaryIO, first: Place) -> None:
        self.data, self._stream, self._first = data, stream, first
        self.size = len(data)
        self.lines = 0
        """The parser counts them, and the blank rows that it skips."""
        self.blank_rows = 0

    def take_line(self) -> bytes:
        line = self._stream.readline()
        self.size += len(line)
        return line

    def place(self, index: int, record: bytes) -> Place:
        text = record.rstrip(b"\r\n").decode(errors="backslashreplace")
        return replace(self._first, line=self._first.line + index, record=text)

    def decode(self, index: int, line: bytes) -> str:
        try:
            return line.decode()
        except UnicodeDecodeError:
            place = self.place(index, line)
            raise RecordError("This line is not valid UTF-8.", place, ENCODING_ADVICE) from None

    def for_polars(self, filler: bytes = b"\n") -> tuple[bytes, int]:
        """The data as Polars will take it literally, and how many lines were put before it."""
        return (filler + self.data, 1) if _MISTAKEN_START.match(self.data) else (self.data, 0)

    def count(self, character: str) -> int:
        if len(self.data) < 256 * KB or _MISTAKEN_START.match(self.data):
            return self.data.count(character.encode())
        # Polars counts "lines" that end in any byte ten times as fast, and outside the GIL.
        pieces = pl.scan_csv(
            self.data,
            eol_char=character,
            separator="\0",
            quote_char=None,
            has_header=False,
            schema={"piece": pl.String},
            extra_columns="ignore",
        )
        unended = not self.data.endswith(character.encode())
        return int(pieces.select(pl.len()).collect().item()) - unended


class LineReader(Reader):
    def __init__(self, file: InputFile) -> None:
        self.file, self.name, self.size = file, file.name, file.size
        with file.open() as stream:
            head = stream.read(len(codecs.BOM_UTF8))
        self.body = len(head) if head == codecs.BOM_UTF8 else 0
        """The byte at which the records start."""
        self.lines_above = 0

    @abstractmethod
    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch: ...

    def find_record(self, stream: BinaryIO) -> int:
        """Guess the offset of the next record, from the start of a line."""
        return stream.tell()

    def spans(self, size: int) -> list[Span]:
        if not self.file.splittable or self.size - self.body <= size:
            return [Span()]
        (_, stop), *rest = even_cuts(self.body, self.size, size)
        return [Span(0, stop), *(Span(start, stop, guessed=True) for start, stop in rest)]

    def read(self, names: Sequence[str], span: Span, extent: Extent) -> Iterator[Batch]:
        for chunk in self.chunks(span, extent):
            yield self.parse(chunk, names)

    def chunks(self, span: Span, extent: Extent) -> Iterator[Chunk]:
        """The span's lines. Each chunk must be parsed before the next is asked for."""
        with self.file.open() as stream:
            extent.file, extent.start = self.name, span.start
            if span.guessed:
                stream.seek(span.start - 1)
                stream.readline()
                extent.start = self.find_record(stream)
            if extent.start:
                extent.end, extent.lines = stream.seek(extent.start), 0
            else:
                extent.end, extent.lines = len(stream.read(self.body)), self.lines_above
            read = _read_in_one_piece if self.file.splittable else _read_from_stream
            while span.stop is None or extent.end < span.stop:
                size = CHUNK_SIZE if span.stop is None else min(span.stop - extent.end, CHUNK_SIZE)
                if not (data := read(stream, size)):
                    break
                chunk = Chunk(data, stream, Place(self.name, extent.lines + 1, "", extent.start))
                yield chunk
                extent.end += chunk.size
                extent.lines += chunk.lines
                extent.blank_rows += chunk.blank_rows
                extent.bytes_done = os.lseek(stream.fileno(), 0, os.SEEK_CUR) - extent.start


def _read_from_stream(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(size)
    return data if data.endswith(b"\n") else data + stream.readline()


def _read_in_one_piece(stream: BinaryIO, size: int) -> bytes:
    """As `_read_from_stream`, but looks ahead for the line end, to save copying the chunk."""
    start = stream.tell()
    stream.seek(start + size - 1)
    size += len(stream.readline()) - 1
    stream.seek(start)
    return stream.read(size)
