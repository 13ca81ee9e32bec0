"""Plain text: one column, `line`."""

from collections.abc import Sequence

import polars as pl

from keyfold.formats.chunks import Chunk
from keyfold.formats.files import InputFile
from keyfold.formats.lines import LineReader
from keyfold.formats.reader import Batch

LINE = "line"


class TextReader(LineReader):
    def __init__(self, file: InputFile, skip_rows: int | None = None) -> None:
        super().__init__(file, skip_rows)
        self.columns = {LINE: pl.String()}

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        chunk.end_lines_with_line_feeds()
        data, added = chunk.for_polars()
        try:
            text = pl.read_lines(data, name=LINE).to_series().slice(added)
            chunk.lines = len(text)
            indexes: Sequence[int] | pl.Series = range(len(text))
        except pl.exceptions.ComputeError:
            decoded = (chunk.decode(*line) for line in enumerate(chunk.data.splitlines()))
            every = pl.Series(LINE, decoded, pl.String)
            chunk.lines, text, indexes = (
                len(every),
                every.drop_nulls(),
                every.is_not_null().arg_true(),
            )
        frame = text.to_frame() if names else pl.DataFrame(height=len(text))
        return Batch(frame, lambda row: chunk.place(indexes[row], text[row].encode()))
