"""Plain text: one column, `line`."""

from collections.abc import Sequence

import polars as pl

from keyfold.formats import escaping
from keyfold.formats.chunks import Chunk
from keyfold.formats.line_reader import ChunkReader
from keyfold.formats.lines import Decoding, Lines
from keyfold.formats.multiline import are_starts, joined
from keyfold.formats.reader import Batch
from keyfold.storage.files import InputFile

LINE = "line"


class TextReader(ChunkReader):
    skips_empty_lines = False

    def __init__(
        self, file: InputFile, skip_rows: int | None = None, record_start: str | None = None
    ) -> None:
        super().__init__(file, skip_rows)
        self.columns = {LINE: pl.String()}
        self.record_start = record_start
        self.layout = "text" if record_start is None else None  # a record ends with its file

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        """If no column is asked for, the lines are split only once they are fetched."""
        if self.record_start is not None:
            return _of_several_lines(chunk, names, self.record_start)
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


def _of_several_lines(chunk: Chunk, names: Sequence[str], record_start: str) -> Batch:
    """A line that isn't valid makes its whole record a bad one."""
    lines = Lines(chunk.data)
    text = matched = lines.column
    if text.has_nulls() or escaping.LEAD_BYTE in chunk.data:  # as the stream matched them
        matched = Lines(chunk.data, decoding=Decoding.ESCAPED).column
    records, firsts = joined(text, are_starts(matched, record_start))
    chunk.lines = len(text)
    if text.has_nulls():
        undecoded, bounds = lines.as_bytes(), [*firsts, len(text)]
        bad = (firsts.search_sorted(text.is_null().arg_true(), "right") - 1).unique().sort()
        for row in bad:
            start, stop = bounds[row : row + 2]
            invalid = start + text[start:stop].is_null().arg_true()[0]
            chunk.decode(invalid, b"\n".join(undecoded[start:stop]))  # which rejects it
        good = pl.repeat(True, len(records), eager=True).scatter(bad, False)
        records, firsts = records.filter(good), firsts.filter(good)
    return Batch(
        records.to_frame(LINE) if names else pl.DataFrame(height=len(records)),
        lambda row: chunk.place(firsts[row], records[row].encode()),
        lambda _, rows: records.gather(rows).to_frame(LINE),
    )
