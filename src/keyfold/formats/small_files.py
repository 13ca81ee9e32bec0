"""Parsing several small files as one chunk, since each batch costs as much as a thousand rows."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from io import BufferedReader, BytesIO
from itertools import accumulate
from typing import NoReturn

import polars as pl

from keyfold.errors import BadRecord, KeyfoldError, Place
from keyfold.formats.chunks import Chunk, LineStream
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import line_breaks
from keyfold.formats.reader import Batch, Extent, Reader
from keyfold.formats.whole_files import WholeFileReader, batch_of
from keyfold.options import KB
from keyfold.storage.finding import for_each
from keyfold.warning import Warnings

SMALL_FILE = 256 * KB


def can_share_a_chunk(reader: Reader) -> bool:
    is_plain = isinstance(reader, ChunkReader | WholeFileReader) and reader.file.splittable
    return is_plain and bool(reader.layout) and 0 < reader.size <= SMALL_FILE


def read_together(
    parser: Reader, readers: Sequence[Reader], names: Sequence[str], extent: Extent
) -> Batch | None:
    """The files have the parser's `layout`. None unless each line is a good record, or an empty
    line at the end of its file.

    Otherwise a record might run on into the next file, so each file must be read by itself.
    """
    if isinstance(parser, WholeFileReader):
        with suppress(BadRecord):
            whole = batch_of([each for each in readers if isinstance(each, WholeFileReader)], names)
            return whole._replace(files=pl.int_range(len(readers), dtype=pl.UInt32, eager=True))
        return None
    assert isinstance(parser, ChunkReader)
    warnings = Warnings()
    with warnings.gathering(), suppress(KeyfoldError):
        chunk = _JoinedChunk([each for each in readers if isinstance(each, ChunkReader)])
        batch = parser.parse(chunk, names) if chunk.data else None
        if batch and batch.frame.height == sum(chunk.counts) and warnings == Warnings():
            numbers = pl.int_range(len(readers), dtype=pl.UInt32, eager=True)
            files = numbers.repeat_by(pl.Series(chunk.counts)).explode().drop_nulls()
            extent.blank_rows += chunk.empty_lines
            return batch._replace(files=files)
    return None


class _JoinedChunk(Chunk):
    def __init__(self, readers: Sequence[ChunkReader]) -> None:
        bodies, self.empty_lines = for_each(_lines_of, readers, not readers[0].file.is_local), 0
        if readers[0].skips_empty_lines:
            filled = [body.rstrip(b"\r\n") for body in bodies]
            ends = zip(bodies, map(len, filled), strict=True)
            self.empty_lines = sum(line_breaks(body[end:]) - bool(end) for body, end in ends)
            bodies = [own and own + b"\n" for own in filled]
        self._readers, self.counts = readers, list(map(line_breaks, bodies))
        self._first_lines = [0, *accumulate(self.counts)]
        data = b"".join(bodies)
        lines = LineStream(BufferedReader(BytesIO(data)), readers[0].ends)
        super().__init__(lines, max(len(data), 1), Place("", 1, ""), _refuse, None)

    def place(self, index: int, record: bytes) -> Place:
        number = bisect_right(self._first_lines, index, hi=len(self._readers)) - 1
        reader, text = self._readers[number], super().place(index, record).record
        return Place(reader.name, reader.lines_above + index - self._first_lines[number] + 1, text)


def _lines_of(reader: ChunkReader) -> bytes:
    """A file that has grown is read to the end of the line in which it ended."""
    with reader.open() as stream:
        data = stream.read(reader.size)
        if not data.endswith(b"\n"):
            data += LineStream(stream, reader.ends).take()
    body = data[reader.body :]
    return body if body[-1:] in b"\n" else body + b"\n"


def _refuse(error: BadRecord) -> NoReturn:
    raise error
