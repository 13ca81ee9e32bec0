"""Records of several lines: each runs from a line that matches to the next such line."""

from io import BufferedReader, BytesIO
from itertools import islice

import polars as pl

from keyfold.formats.chunks import LONGEST_RECORD, LineStream
from keyfold.formats.lines import Decoding, LineEnds, Lines, first_line_of
from keyfold.options import KB, MB
from keyfold.storage.long_records import wait_if_long

_FIRST_LOOK_AHEAD = 4 * KB


class RecordStream(LineStream):
    """A stream that is read up to the starts of records."""

    too_long_advice = "Check that --record-start matches the first line of each record."

    def __init__(self, stream: BufferedReader, ends: LineEnds, regex: str) -> None:
        super().__init__(stream, ends)
        self._line_ends, self._regex = ends, regex
        self._ahead = b""
        """Whole lines that were read to find where a record ends."""

    def take(self, size: int = 1) -> bytes:
        """So many bytes, and the rest of their last record."""
        if len(self._ahead) < size:
            data, self._ahead = self._ahead + super().take(size - len(self._ahead)), b""
        else:
            end = self._end_of_line(self._ahead, size - 1)
            data, self._ahead = self._ahead[:end], self._ahead[end:]
        return data + self.rest_of_record()

    def rest_of_record(self) -> bytes:
        """The lines before the next one that matches, until they pass the limit for a record."""
        rest, size = BytesIO(), _FIRST_LOOK_AHEAD
        while rest.tell() <= LONGEST_RECORD and (data := self._ahead or super().take(size)):
            starts = self._starts(data)
            end = self._offset(data, starts[0]) if len(starts) else len(data)
            rest.write(data[:end])
            self._ahead, size = data[end:], min(size * 4, 1 * MB)
            wait_if_long(rest.tell())
            if self._ahead:
                break
        return rest.getvalue()

    def start_of_last(self, data: bytes, size: int) -> int:
        data = data[: self._end_of_line(data, size - 1)]
        return self._offset(data, starts[-1]) if len(starts := self._starts(data)) else 0

    def _starts(self, data: bytes) -> pl.Series:
        lines = Lines(data, self._line_ends, Decoding.ESCAPED).column
        return are_starts(lines, self._regex).arg_true()

    def _offset(self, data: bytes, line: int) -> int:
        lines = data.splitlines(keepends=True) if self._line_ends is LineEnds.ANY else BytesIO(data)
        return sum(map(len, islice(lines, line)))

    def _end_of_line(self, data: bytes, at: int) -> int:
        if self._line_ends is LineEnds.ANY:
            return at + len(first_line_of(data, at))
        return data.find(b"\n", at) + 1 or len(data)


def are_starts(lines: pl.Series, regex: str) -> pl.Series:
    return lines.str.strip_suffix("\r").str.contains(regex)


def joined(lines: pl.Series, starts: pl.Series) -> tuple[pl.Series, pl.Series]:
    r"""The records, and the index of each one's first line. What precedes a start is a record too.

    >>> records, first = joined(pl.Series(["a", "B", "c"]), pl.Series([False, True, False]))
    >>> records.to_list(), first.to_list()
    (['a', 'B\nc'], [0, 1])
    """
    frame = pl.DataFrame({"line": lines, "record": starts.cum_sum().set_sorted()}).with_row_index()
    groups = frame.group_by("record", maintain_order=True).agg("line", pl.col("index").first())
    return groups["line"].list.join("\n"), groups["index"]
