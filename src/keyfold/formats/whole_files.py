"""Whole files as records: a row of `path` and `content` for each."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.formats.reader import Batch, Extent, Reader, Reject, Span
from keyfold.options import GB, KB, MB
from keyfold.storage import signatures
from keyfold.storage.files import ENCODING_ADVICE, InputFile
from keyfold.storage.finding import for_each
from keyfold.storage.long_records import wait_if_long
from keyfold.types.views import frame_of

PATH, CONTENT = "path", "content"

_LARGEST = 2 * GB - 1
"""Arrow keeps a value's length in 32 bits."""
_COST_OF_OPENING = 4 * KB
_LENIENCE = 4
"""A file is copied less often than a line that is parsed, so only larger ones take turns."""
_AS_BYTES = "To read its bytes, use --from binary."


class WholeFileReader(Reader):
    def __init__(self, file: InputFile) -> None:
        self.file, self.name, self.layout = file, file.name, file.format
        self.size = file.size + _COST_OF_OPENING  # so that even empty files are shared out
        self.is_text = file.format == "file"
        self.columns = {PATH: pl.String(), CONTENT: pl.String() if self.is_text else pl.Binary()}

    def spans(self, size: int) -> list[Span]:
        return [Span()]

    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        try:
            batch = batch_of([self], names)
        except BadRecord as error:
            reject(error)
        else:
            extent.bytes_done = self.size
            yield batch

    def content(self, is_wanted: bool) -> str | bytes:
        """Text is always read, so that the same files are bad whichever columns a job uses."""
        if not self.is_text:
            return self._bytes() if is_wanted else b""
        if kind := self.file.not_text:
            advice = f"{kind.advice}. " * (kind is signatures.UTF_16) + _AS_BYTES
            raise BadRecord(f"This file is {kind.what}.", self.place, advice)
        return decoded(self._bytes(), self.file, "file", _AS_BYTES)

    @property
    def place(self) -> Place:
        return Place(self.name, 1, "")

    def _bytes(self) -> bytes:
        """Without what was added to the file after the run found it."""
        size, data = self.file.size * self.file.splittable, BytesIO()
        if size <= _LARGEST:
            with self.file.open() as stream:
                if size:
                    wait_if_long(size // _LENIENCE)
                    return stream.read(size)
                while data.tell() <= _LARGEST and data.write(stream.read(1 * MB)):
                    wait_if_long(data.tell() // _LENIENCE)
        if max(size, data.tell()) > _LARGEST:
            advice = "Read it by lines, or give its path to a mapper with kf.from_data."
            raise BadRecord(
                "This file has 2 GB or more, too much for a record.", self.place, advice
            )
        return data.getvalue()


def batch_of(readers: Sequence[WholeFileReader], names: Sequence[str]) -> Batch:
    """A row for each file. A bad one raises `BadRecord`."""
    are_remote = len(readers) > 1 and not readers[0].file.is_local
    values: dict[str, Sequence[str | bytes]] = {
        PATH: [reader.name.encode(errors="backslashreplace").decode() for reader in readers],
        CONTENT: for_each(lambda reader: reader.content(CONTENT in names), readers, are_remote),
    }
    columns = {name: pl.Series(values[name], dtype=readers[0].columns[name]) for name in names}
    return Batch(frame_of(columns, len(readers)), lambda row: readers[row].place)


def decoded(data: bytes, file: InputFile, noun: str, advice: str) -> str:
    """Without a byte-order mark. Raises `BadRecord`, with the line that isn't valid."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        data = error.object  # which lacks the mark, as do the error's positions
        line = data.count(b"\n", 0, error.start) + 1
        start = data.rfind(b"\n", 0, error.start) + 1
        content = data[start : error.end + 80].partition(b"\n")[0].decode(errors="backslashreplace")
        raise BadRecord(
            f"This {noun} is not valid {file.encoding or 'UTF-8'}.",
            Place(file.name, line, content),
            f"{ENCODING_ADVICE} {advice}",
        ) from None
