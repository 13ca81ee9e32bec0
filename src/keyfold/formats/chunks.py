"""Taking whole lines from a stream, many megabytes at a time."""

import re
from dataclasses import replace
from io import BufferedReader, BytesIO

from keyfold.errors import BadRecord, Place, RecordError
from keyfold.formats.lines import LineEnds
from keyfold.formats.reader import Reject
from keyfold.options import KB, MB
from keyfold.storage.files import ENCODING_ADVICE

LONGEST_RECORD = 64 * MB

_SMALLEST_CHUNK = 256 * KB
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
            return stream.read(size - 1) + self._rest_of_line(stream)
        start = stream.tell()  # looking ahead for the line end saves copying the chunk
        stream.seek(start + size - 1)
        size += len(self._rest_of_line(stream)) - 1
        stream.seek(start)
        return stream.read(size)

    def give_back(self, data: bytes) -> None:
        """It will be read again, in smaller chunks."""
        self._returned.append((BufferedReader(BytesIO(data)), max(len(data) // 8, _SMALLEST_CHUNK)))

    def _rest_of_line(self, stream: BufferedReader) -> bytes:
        line, end = bytearray(), None
        while not end and len(line) <= LONGEST_RECORD and (ahead := stream.peek()):
            end = self._end.search(ahead)
            line += stream.read(end.end() if end else len(ahead))
        if line.endswith(b"\r") and stream.peek().startswith(b"\n"):
            line += stream.read(1)
        return bytes(line)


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
                raise self.too_long(len(self.data[:start].splitlines()), self.data[start:])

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
