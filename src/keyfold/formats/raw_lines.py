"""Lines of any bytes, with their carriage returns, as grep searches them."""

from collections.abc import Iterator, Sequence

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.formats.chunks import Chunk
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import Decoding, LineEnds, Lines
from keyfold.formats.multiline import are_starts, joined
from keyfold.formats.reader import Batch, BlockSpan, Extent, Reject, Span
from keyfold.storage.bzip2_blocks import byte_at
from keyfold.storage.files import InputFile, UnreadableFile
from keyfold.wording import printable

FILE, LINE, PROBLEM = "file", "line", "problem"
COLUMNS: dict[str, pl.DataType] = {FILE: pl.UInt32(), LINE: pl.String(), PROBLEM: pl.String()}


class RawLineReader(ChunkReader):
    """`file` is the number that it was given. A damaged file doesn't fail the task: after the lines
    that could be read comes a batch of one row, whose `problem` is the message."""

    up_to_damage = True

    def __init__(self, file: InputFile, number: int, record_start: str | None = None) -> None:
        file.require_text()
        super().__init__(file, ends=LineEnds.LINE_FEED)
        self.number, self.columns = number, COLUMNS
        self.record_start = record_start

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        try:
            yield from super().read(names, span, extent, reject)
        except UnreadableFile as error:
            yield self._failure(str(error))
        except RecordError as error:  # a task doesn't know the numbers of its lines
            byte = byte_at(extent.end) if isinstance(span, BlockSpan) else extent.end
            yield self._failure(f"{printable(self.name)}, after byte {byte}: {error.problem}")

    def _failure(self, problem: str) -> Batch:
        frame = pl.DataFrame([(self.number, "", problem)], COLUMNS, orient="row")
        return Batch(frame, lambda row: Place(self.name, 0, ""))

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        lines = Lines(chunk.data, self.ends, Decoding.ESCAPED).column
        chunk.lines = len(lines)
        firsts: range | pl.Series = range(len(lines))
        if self.record_start is not None:
            lines, firsts = joined(lines, are_starts(lines, self.record_start))
        files = pl.repeat(self.number, len(lines), dtype=pl.UInt32, eager=True)
        frame = pl.DataFrame({FILE: files, LINE: lines, PROBLEM: lines.clear(len(lines))})
        return Batch(frame, lambda row: chunk.place(firsts[row], lines[row].encode()))
