"""Reading by byte range, for the formats whose records end at line ends."""

import codecs
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from keyfold.errors import KeyfoldError, Place, printable
from keyfold.formats.chunks import Chunk, Lines
from keyfold.formats.reader import Batch, Extent, Reader, Reject, Span, even_cuts
from keyfold.options import MB
from keyfold.storage.files import InputFile

CHUNK_SIZE = 16 * MB

_NO_TEXT = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save it as CSV",
    b"PAR1\x15": "Parquet. Add --from parquet",
    codecs.BOM_UTF16_LE: "not UTF-8. Name its encoding, such as --encoding utf-16",
    codecs.BOM_UTF16_BE: "not UTF-8. Name its encoding, such as --encoding utf-16",
}


class LineReader(Reader):
    verbatim = False
    """It takes any bytes, and only a line feed ends a line."""

    def __init__(self, file: InputFile, skip_rows: int | None = None) -> None:
        self.file, self.name, self.size = file, file.name, file.size
        self.body, self.lines_above = 0, 0
        """The byte at which the records start, and the lines before it."""
        with file.open() as stream:
            head = stream.read(8)
        for start, kind in _NO_TEXT.items():
            if head.startswith(start) and not self.verbatim:
                raise KeyfoldError(f"{printable(self.name)} is {kind}.")
        if head.startswith(codecs.BOM_UTF8):
            self.body = len(codecs.BOM_UTF8)
        self.skip_lines(skip_rows or 0)

    @abstractmethod
    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        """None if the chunk was given back, to come again in pieces."""

    def find_record(self, lines: Lines) -> int:
        """Guess how many bytes lie between the start of a line and the next record."""
        return 0

    def skip_lines(self, count: int) -> None:
        if count:
            with self.from_body() as lines:
                while count and (line := lines.take()):
                    self.body, self.lines_above = self.body + len(line), self.lines_above + 1
                    count -= 1

    @contextmanager
    def from_body(self) -> Iterator[Lines]:
        with self.file.open() as stream:
            stream.read(self.body)
            yield Lines(stream, self.verbatim)

    def spans(self, size: int) -> list[Span]:
        if not self.file.splittable or self.size - self.body <= size:
            return [Span()]
        (_, stop), *rest = even_cuts(self.body, self.size, size)
        return [Span(0, stop), *(Span(start, stop, guessed=True) for start, stop in rest)]

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        return filter(None, (self.parse(c, names) for c in self.chunks(span, extent, reject)))

    def chunks(self, span: Span, extent: Extent, reject: Reject) -> Iterator[Chunk]:
        """The span's lines. Each chunk must be parsed before the next is asked for."""
        with self.file.open() as stream:
            lines = Lines(stream, self.verbatim)
            extent.file, extent.start = self.name, span.start
            if span.guessed:
                extent.start = stream.seek(span.start - 1) + len(lines.take())
                extent.start += self.find_record(lines)
            if extent.start:
                extent.end, extent.lines = stream.seek(extent.start), 0
            else:
                extent.end, extent.lines = len(stream.read(self.body)), self.lines_above
            while span.stop is None or extent.end < span.stop:
                size = CHUNK_SIZE if span.stop is None else min(span.stop - extent.end, CHUNK_SIZE)
                first = Place(self.name, extent.lines + 1, "", extent.start)
                chunk = Chunk(lines, size, first, reject, self.file.encoding)
                if not chunk.data:
                    break
                yield chunk
                extent.end += chunk.size
                extent.lines += chunk.lines
                extent.blank_rows += chunk.blank_rows
                extent.bytes_done = stream.raw.tell() - extent.start
