"""Plain text: one column, `line`."""

from collections.abc import Sequence

import polars as pl

from keyfold.formats.chunks import Chunk
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import Lines
from keyfold.formats.reader import Batch
from keyfold.storage.files import InputFile

LINE = "line"


class TextReader(ChunkReader):
    skips_empty_lines = False

    def __init__(self, file: InputFile, skip_rows: int | None = None) -> None:
        super().__init__(file, skip_rows)
        self.columns = {LINE: pl.String()}
        self.layout = "text"

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        """If no column is asked for, the lines are split only once they are fetched."""
        lines, valid = Lines(chunk.data), None
        is_put_off = not names and lines.are_surely_utf_8
        height = chunk.lines = len(lines if is_put_off else lines.column)
        if not is_put_off and lines.column.has_nulls():
            undecoded = lines.as_bytes()
            for index in lines.column.is_null().arg_true():
                chunk.decode(index, undecoded[index])  # which rejects it
            height = len(valid := lines.column.is_not_null().arg_true())
        indexes = range(height) if valid is None else valid
        frame = lines.column.to_frame() if names else pl.DataFrame(height=height)
        return Batch(
            frame.drop_nulls() if names and valid is not None else frame,
            lambda row: chunk.place(indexes[row], lines.column[indexes[row]].encode()),
            lambda _, rows: lines.take(rows if valid is None else valid.gather(rows)).to_frame(),
            lines.data if valid is None else None,
        )
