"""Reading by byte range, for the formats whose records end at line ends."""

import codecs
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from io import BufferedReader

from keyfold.errors import Place
from keyfold.formats.chunks import Chunk, LineStream
from keyfold.formats.lines import LineEnds
from keyfold.formats.multiline import RecordStream
from keyfold.formats.reader import Batch, Extent, Reader, Reject, Span, even_cuts
from keyfold.storage.files import InputFile


class LineFile:
    """A file that is read in chunks of whole lines, from any byte on."""

    record_start: str | None = None
    """If a record has several lines, what its first one matches. Chunks are then whole records."""

    def __init__(self, file: InputFile, ends: LineEnds, keeps_mark: bool = False) -> None:
        """A byte-order mark is left out, unless it `keeps_mark`."""
        self.file, self.name, self.ends = file, file.name, ends
        if (has_mark := file.has_mark) is None:
            with file.open() as stream:
                has_mark = stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
        skips_mark = has_mark and not keeps_mark
        self.body, self.lines_above = len(codecs.BOM_UTF8) * skips_mark, 0
        """The byte at which the records start, and the lines before it."""

    def open(self) -> AbstractContextManager[BufferedReader]:
        self.file.require_text()
        return self.file.open()

    def find_record(self, lines: LineStream) -> int:
        """Guess how many bytes lie between the start of a line and the next record."""
        return len(lines.rest_of_record()) if isinstance(lines, RecordStream) else 0

    def _records(self, stream: BufferedReader) -> LineStream:
        if self.record_start is None:
            return LineStream(stream, self.ends)
        return RecordStream(stream, self.ends, self.record_start)

    def chunks(self, span: Span, extent: Extent, reject: Reject, parts: int = 1) -> Iterator[Chunk]:
        """The span's lines. Each chunk must be parsed before the next is asked for.

        A reader that makes much of a chunk takes that in several `parts`.
        """
        stop, most = span.stop, span.chunk_size // parts
        if stop is None and self.file.splittable:  # lines that were added since are left out
            stop = self.file.size or None  # the files of /proc have no size
        with self.open() as stream:
            extent.file, extent.start = self.name, span.start
            if span.guessed:
                extent.start = stream.seek(span.start - 1)
                extent.start += len(LineStream(stream, self.ends).take())
                extent.start += self.find_record(self._records(stream))
            if extent.start:
                extent.end, extent.lines = stream.seek(extent.start), 0
            else:
                extent.end, extent.lines = len(stream.read(self.body)), self.lines_above
            lines = self._records(stream)
            while stop is None or extent.end < stop:
                size = most if stop is None else min(stop - extent.end, most)
                first = Place(self.name, extent.lines + 1, "", extent.start)
                chunk = Chunk(lines, size, first, reject, self.file.encoding)
                if not chunk.data:
                    break
                yield chunk
                extent.end += chunk.size
                extent.lines += chunk.lines
                extent.blank_rows += chunk.blank_rows
                extent.bytes_done = stream.raw.tell() - extent.start


class LineReader(LineFile, Reader):
    def __init__(
        self,
        file: InputFile,
        skip_rows: int | None = None,
        ends: LineEnds = LineEnds.ANY,
    ) -> None:
        super().__init__(file, ends)
        self.size = file.size
        self.skip_lines(skip_rows or 0)

    def skip_lines(self, count: int) -> None:
        if count:
            with self.from_body() as lines:
                while count and (line := lines.take()):
                    self.body, self.lines_above = self.body + len(line), self.lines_above + 1
                    count -= 1

    @contextmanager
    def from_body(self) -> Iterator[LineStream]:
        with self.open() as stream:
            stream.read(self.body)
            yield LineStream(stream, self.ends)

    def spans(self, size: int) -> list[Span]:
        self.file.require_text()  # before any task starts
        if not self.file.splittable or self.size - self.body <= size:
            return [Span()]
        (_, stop), *rest = even_cuts(self.body, self.size, size)
        return [Span(0, stop), *(Span(start, stop, guessed=True) for start, stop in rest)]


class ChunkReader(LineReader):
    """It makes one batch of each chunk."""

    skips_empty_lines = True

    @abstractmethod
    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch | None:
        """None if the chunk was given back, to come again in smaller ones."""

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        parts = 2 if len(names) > 3 else 1  # a field takes 16 bytes
        chunks = self.chunks(span, extent, reject, parts)
        return filter(None, (self.parse(chunk, names) for chunk in chunks))
