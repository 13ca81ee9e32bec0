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
from keyfold.formats.reader import Batch, BlockSpan, Extent, Reader, Reject, Span, even_cuts
from keyfold.options import KB
from keyfold.storage import bzip2_blocks
from keyfold.storage.files import SMALLEST_BZIP2_SPLIT, InputFile

_BZIP2_RATIO = 2
"""Its splits are smaller, but each decompresses one block of the next too."""
_SHORT_LINE = 32
"""A record takes about as much memory as one of this length, however short its line."""


def block_span(start: int, stop: int | None) -> BlockSpan:
    """For the blocks of a bzip2 file that start in this range of its bytes."""
    end = stop and bzip2_blocks.position_of(stop)
    return BlockSpan(bzip2_blocks.position_of(start), end, guessed=bool(start))


def _usual_line(stream: BufferedReader) -> int:
    """The length of those that come next."""
    ahead = stream.peek()[: 4 * KB]
    ends = max(ahead.count(b"\n"), ahead.count(b"\r"))
    return max(len(ahead) // ends, _SHORT_LINE // 8) if ends else _SHORT_LINE


class LineFile:
    """A file that is read in chunks of whole lines, from any byte on."""

    record_start: str | None = None
    """If a record has several lines, what its first one matches. Chunks are then whole records."""
    up_to_damage = False
    """Whether the lines before any damage are given, before the reading fails."""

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
        return self.file.open(self.up_to_damage)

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
        read = self._chunks_of_blocks if isinstance(span, BlockSpan) else self._chunks
        return read(span, extent, reject, span.chunk_size // parts)

    def _chunks(self, span: Span, extent: Extent, reject: Reject, most: int) -> Iterator[Chunk]:
        stop = span.stop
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
            if not self.file.is_small:
                most = min(most, span.chunk_size // _SHORT_LINE * _usual_line(stream))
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

    def _chunks_of_blocks(
        self, span: Span, extent: Extent, reject: Reject, most: int
    ) -> Iterator[Chunk]:
        """As in Hadoop, a line that starts right at a cut belongs to the span before it."""
        extent.file, extent.start = self.name, span.start
        offset = bzip2_blocks.offset_in_block(span.start) if span.start else self.body
        with self.file.open_blocks(span.start, span.stop, self.up_to_damage) as content:
            if span.guessed:
                stream: BufferedReader = BufferedReader(content)
                offset = len(LineStream(stream, self.ends).take())
                offset += self.find_record(self._records(stream))
                extent.start = content.position(offset)
                stream.detach()
            content.rewind()
            stream = BufferedReader(content)
            offset, lines = len(stream.read(offset)), self._records(stream)
            extent.end = content.position(offset)
            extent.lines = 0 if extent.start else self.lines_above
            while size := content.left(offset, most):
                first = Place(self.name, extent.lines + 1, "", extent.start)
                if not (chunk := Chunk(lines, size, first, reject, None)).data:
                    break
                yield chunk
                extent.end = content.position(offset := offset + chunk.size)
                extent.lines += chunk.lines
                extent.blank_rows += chunk.blank_rows
                extent.bytes_done = bzip2_blocks.byte_at(extent.end - extent.start)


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
        if self.file.has_blocks:
            cuts = even_cuts(0, self.size, max(size // _BZIP2_RATIO, SMALLEST_BZIP2_SPLIT))
            if len(cuts) > 1:
                return [block_span(a, b if b < self.size else None) for a, b in cuts]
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
