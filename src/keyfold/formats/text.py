"""Plain text: one column, `line`."""

from collections.abc import Sequence

import polars as pl

from keyfold.errors import Place
from keyfold.formats.files import InputFile
from keyfold.formats.lines import Chunk, LineReader
from keyfold.formats.reader import Batch

LINE = "line"


class TextReader(LineReader):
    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        self.columns = {LINE: pl.String()}

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        data, added = chunk.for_polars()
        try:
            frame = pl.read_lines(data, name=LINE).slice(added)
        except pl.exceptions.ComputeError:
            for index, line in enumerate(chunk.data.split(b"\n")):
                chunk.decode(index, line)
            raise
        chunk.lines = frame.height

        def locate(row: int) -> Place:
            return chunk.place(row, frame[LINE][row].encode())

        return Batch(frame if names else frame.drop(LINE), locate)
