"""Plain text: one column, `line`."""

from collections.abc import Sequence
from functools import cache
from io import BytesIO
from itertools import islice

import polars as pl

from keyfold.errors import Place
from keyfold.formats.chunks import Chunk
from keyfold.formats.lines import LineReader
from keyfold.formats.reader import Batch
from keyfold.storage.files import InputFile

LINE = "line"
FIRST_FEW = 1000


def first_lines(data: bytes) -> bytes:
    """Enough for a sample, or a header."""
    return b"".join(islice(BytesIO(data), FIRST_FEW))


class TextReader(LineReader):
    def __init__(self, file: InputFile, skip_rows: int | None = None) -> None:
        super().__init__(file, skip_rows)
        self.columns = {LINE: pl.String()}

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        """If no column is asked for, the lines are made only once they are fetched."""
        chunk.end_lines_with_line_feeds()
        data, added = chunk.for_polars()
        text = cache(lambda: pl.read_lines(data, name=LINE).to_series().slice(added))
        try:
            unended = not data.endswith(b"\n")
            chunk.lines = (
                chunk.count("\n") + unended if not names and data.isascii() else len(text())
            )
            height, verbatim = chunk.lines, not added
            indexes: Sequence[int] | pl.Series = range(height)
        except pl.exceptions.ComputeError:
            decoded = (chunk.decode(*line) for line in enumerate(chunk.data.splitlines()))
            every = pl.Series(LINE, decoded, pl.String)
            text, indexes = cache(every.drop_nulls), every.is_not_null().arg_true()
            chunk.lines, height, verbatim = len(every), len(indexes), False

        def locate(row: int) -> Place:
            return chunk.place(indexes[row], text()[row].encode())

        def fetch(later: Sequence[str], rows: pl.Series) -> pl.DataFrame:
            if len(rows) == height:
                return text().to_frame()
            if verbatim and (rows < FIRST_FEW).all():
                return pl.read_lines(first_lines(data), name=LINE)[rows]
            return text().gather(rows).to_frame()

        frame = text().to_frame() if names else pl.DataFrame(height=height)
        return Batch(frame, locate, fetch, data if verbatim else None)
