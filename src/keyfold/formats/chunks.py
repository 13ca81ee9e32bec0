"""Taking whole lines from a stream, many megabytes at a time."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader, BytesIO
from itertools import chain

from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats.lines import LONG_LINE, LineEnds, line_breaks
from keyfold.formats.reader import Reject
from keyfold.options import KB, MB
from keyfold.storage.files import ENCODING_ADVICE
from keyfold.storage.long_records import wait_if_long

LONGEST_RECORD = 64 * MB

_SMALLEST_CHUNK = 256 * KB


class LineStream:
    """A stream that is read up to line ends, and takes back what was read too much."""

    too_long_advice = ""

    def __init__(self, stream: BufferedReader, ends: LineEnds) -> None:
        self._stream = stream
        self._ends = b"\r\n" if ends is LineEnds.ANY else b"\n"
        self._returned: list[tuple[BufferedReader, int]] = []

    def take(self, size: int = 1) -> bytes:
        """So many bytes, and the rest of their last line.

        Less where many lines were given back, and before a long line. That comes with only the line
        before it: in a frame of one row, Polars would copy it in every operation.
        """
        data = self._take(size)
        if len(data) > size + LONG_LINE:
            long = self.after_last_end(data, size - 1)
            if other := self.after_last_end(data, max(long - len(b"\r\n"), 0)):
                self.give_back(data[other:])
                return data[:other]
        return data

    def start_of_last(self, data: bytes, size: int) -> int:
        """Where the last record starts, in what `take(size)` gave."""
        return self.after_last_end(data, size - 1)

    def after_last_end(self, data: bytes, stop: int) -> int:
        return max(data.rfind(end, 0, stop) for end in self._ends) + 1

    def _take(self, size: int) -> bytes:
        while self._returned and not self._returned[-1][0].peek():
            self._returned.pop()
        stream, most = self._returned[-1] if self._returned else (self._stream, size)
        data = self._read(stream, min(size, most))
        # Alone, a short rest would end within a record again, and so might every chunk after it.
        if self._returned and len(data) < min(size, _SMALLEST_CHUNK):
            return data + self._take(size - len(data))
        return data

    def _read(self, stream: BufferedReader, size: int) -> bytes:
        if size < _SMALLEST_CHUNK or not stream.seekable():
            return self._with_rest_of_line(stream.read(size - 1), stream, LONGEST_RECORD)
        start = stream.tell()  # looking ahead for the line end saves copying the chunk
        stream.seek(start + size - 1)
        size += sum(map(len, self._rest_of_line(stream, LONGEST_RECORD))) - 1
        stream.seek(start)
        return stream.read(size)

    def sample(self, size: int) -> bytes:
        """Like `take`, but a very long line is left out, or cut short if it is the first."""
        start = self._stream.read(size - 1)
        data = self._with_rest_of_line(start, self._stream, LONG_LINE)
        end = self.after_last_end(data, size - 1) if len(data) > LONG_LINE else None
        return data[: end or None]

    def give_back(self, data: bytes) -> None:
        """It will be read again, in smaller chunks."""
        self._returned.append((BufferedReader(BytesIO(data)), max(len(data) // 8, _SMALLEST_CHUNK)))

    def _with_rest_of_line(self, start: bytes, stream: BufferedReader, most: int) -> bytes:
        whole = BytesIO()  # which, unlike a list or a bytearray, becomes bytes without a copy
        whole.writelines(chain([start], self._rest_of_line(stream, most)))
        return whole.getvalue()

    def _rest_of_line(self, stream: BufferedReader, most: int) -> Iterator[bytes]:
        """In pieces, until they pass `most` bytes."""
        piece, ends, size = b"", list[int](), 0
        while not ends and size <= most and (ahead := stream.peek()):
            ends = [at + 1 for at in map(ahead.find, self._ends) if at >= 0]
            yield (piece := stream.read(min(ends, default=len(ahead))))
            wait_if_long(size := size + len(piece))
        if piece.endswith(b"\r") and stream.peek().startswith(b"\n"):
            yield stream.read(1)


class Chunk:
    """Whole lines of a file. A parser whose last record goes on takes more."""

    def __init__(
        self, source: LineStream, size: int, first: Place, reject: Reject, encoding: str | None
    ) -> None:
        self._source, self._first, self.reject, self._encoding = source, first, reject, encoding
        self.size = 0
        self.data = self.take(size)
        self.lines = 0
        """The parser counts them, and the blank rows that it skips."""
        self.blank_rows = 0
        if self.size > LONGEST_RECORD:
            start = source.start_of_last(self.data, size)
            if self.size - start > LONGEST_RECORD:
                index, record = line_breaks(self.data[:start]), self.data[start : start + KB]
                raise self.too_long(index, record, source.too_long_advice)

    def take(self, size: int = 1) -> bytes:
        more = self._source.take(size)
        self.size += len(more)
        return more

    def give_back(self, last_lines: bytes) -> None:
        self.size -= len(last_lines)
        self._source.give_back(last_lines)

    def retry_smaller(self) -> bool:
        """Give a large chunk back, so that only its irregular parts need the slow parser."""
        half = len(self.data) // 2
        # Without a line end in its third quarter, the same lines might come again.
        if half < _SMALLEST_CHUNK or self._source.after_last_end(self.data, half * 3 // 2) <= half:
            return False
        self.give_back(self.data)
        self.lines = 0
        return True

    def place(self, index: int, record: bytes) -> Place:
        text = record.rstrip(b"\r\n").decode(errors="backslashreplace")
        return replace(self._first, line=self._first.line + index, record=text)

    def too_long(self, index: int, record: bytes, advice: str = "") -> RecordError:
        problem = f"This record is longer than {LONGEST_RECORD // MB} MB, which is the limit."
        return RecordError(problem, self.place(index, record[:KB]), advice)

    def is_valid(self, index: int, record: bytes) -> bool:
        """Whether it is UTF-8. If not, it is rejected."""
        if len(record) > LONG_LINE:  # as one string, it could take four times its size
            pieces = (record[at : at + LONG_LINE] for at in range(0, len(record), LONG_LINE))
            with suppress(UnicodeDecodeError):
                return all(map(len, codecs.iterdecode(pieces, "utf-8")))
        return record.isascii() or self.decode(index, record) is not None

    def decode(self, index: int, record: bytes) -> str | None:
        """None if it was rejected."""
        try:
            return record.decode()
        except UnicodeDecodeError:
            problem = f"This line is not valid {self._encoding or 'UTF-8'}."
            self.reject(BadRecord(problem, self.place(index, record), ENCODING_ADVICE))
            return None
