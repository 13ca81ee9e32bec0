"""Taking whole lines from a stream, many megabytes at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedReader, BytesIO
from itertools import chain

from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats.lines import LineEnds, line_breaks
from keyfold.formats.reader import Reject
from keyfold.options import KB, MB
from keyfold.storage.files import ENCODING_ADVICE

LONGEST_RECORD = 64 * MB

_SMALLEST_CHUNK = 256 * KB
_LONGEST_SAMPLE = 1 * MB
_ANY_END, _LINE_FEED = re.compile(rb"[\r\n]"), re.compile(rb"\n")


class LineStream:
    """A stream that is read up to line ends, and takes back what was read too much."""

    def __init__(self, stream: BufferedReader, ends: LineEnds) -> None:
        self._stream = stream
        self._end = _ANY_END if ends is LineEnds.ANY else _LINE_FEED
        self._returned: list[tuple[BufferedReader, int]] = []

    def take(self, size: int = 1) -> bytes:
        """So many bytes, and the rest of their last line. Less, where lines were given back."""
        while self._returned and not self._returned[-1][0].peek():
            self._returned.pop()
        stream, most = self._returned[-1] if self._returned else (self._stream, size)
        size = min(size, most)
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
        data = self._with_rest_of_line(start, self._stream, _LONGEST_SAMPLE)
        is_cut = len(data) > _LONGEST_SAMPLE and _ANY_END.search(start)
        return start[: max(map(start.rfind, (b"\n", b"\r"))) + 1] if is_cut else data

    def give_back(self, data: bytes) -> None:
        """It will be read again, in smaller chunks."""
        self._returned.append((BufferedReader(BytesIO(data)), max(len(data) // 8, _SMALLEST_CHUNK)))

    def _with_rest_of_line(self, start: bytes, stream: BufferedReader, most: int) -> bytes:
        whole = BytesIO()  # which, unlike a list or a bytearray, becomes bytes without a copy
        whole.writelines(chain([start], self._rest_of_line(stream, most)))
        return whole.getvalue()

    def _rest_of_line(self, stream: BufferedReader, most: int) -> Iterator[bytes]:
        """In pieces, until they pass `most` bytes."""
        piece, end = b"", None
        while not end and most >= 0 and (ahead := stream.peek()):
            end = self._end.search(ahead)
            yield (piece := stream.read(end.end() if end else len(ahead)))
            most -= len(piece)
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
            start = max(self.data.rfind(end, 0, size) for end in (b"\n", b"\r")) + 1
            if self.size - start > LONGEST_RECORD:
                raise self.too_long(line_breaks(self.data[:start]), self.data[start : start + KB])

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
        if half < _SMALLEST_CHUNK or not _ANY_END.search(self.data, 0, half):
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

    def decode(self, index: int, record: bytes) -> str | None:
        """None if it was rejected."""
        try:
            return record.decode()
        except UnicodeDecodeError:
            problem = f"This line is not valid {self._encoding or 'UTF-8'}."
            self.reject(BadRecord(problem, self.place(index, record), ENCODING_ADVICE))
            return None
