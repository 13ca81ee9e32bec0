"""Lines exactly as they are in a file, whether or not it is UTF-8.

Polars searches only valid text. So each stray byte stands in as a private-use character, and so
do the bytes of any real such character, which makes the way back exact.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from keyfold.errors import printable
from keyfold.formats.chunks import Chunk
from keyfold.formats.lines import LineReader
from keyfold.formats.reader import Batch
from keyfold.formats.text import LINE
from keyfold.storage.files import InputFile

FILE = "file"

_STAND_INS = 0x10FF00
_THEIR_START = chr(_STAND_INS).encode()[:2]
_NEEDS_ONE = re.compile("[\udc80-\udcff\U0010ff00-\U0010ffff]")
_IS_ONE = re.compile("[\U0010ff00-\U0010ffff]")


def escaped(data: bytes) -> str:
    def stand_ins(found: re.Match[str]) -> str:
        return "".join(chr(_STAND_INS + byte) for byte in found[0].encode(errors="surrogateescape"))

    return _NEEDS_ONE.sub(stand_ins, data.decode(errors="surrogateescape"))


def restored(data: bytes) -> bytes:
    if _THEIR_START not in data:
        return data
    text = _IS_ONE.sub(lambda found: chr(0xDC00 + ord(found[0]) - _STAND_INS), data.decode())
    return text.encode(errors="surrogateescape")


def for_terminal(data: bytes) -> bytes:
    """Lines whose control characters and stray bytes are spelled out."""
    text = data.decode(errors="backslashreplace").replace("\r\n", "\n")
    return re.sub(r"[^\t\n]+", lambda found: printable(found[0]), text).encode()


class RawReader(LineReader):
    """Its lines keep their carriage returns. `file` is the number that it was given."""

    verbatim = True

    def __init__(self, file: InputFile, number: int) -> None:
        super().__init__(file)
        self.number, self.columns = number, {FILE: pl.UInt32(), LINE: pl.String()}

    def parse(self, chunk: Chunk, names: Sequence[str]) -> Batch:
        lines = _lines(chunk)
        chunk.lines = len(lines)
        frame = lines.to_frame(LINE).with_columns(pl.lit(self.number, pl.UInt32).alias(FILE))
        return Batch(frame, lambda row: chunk.place(row, lines[row].encode()))


def _lines(chunk: Chunk) -> pl.Series:
    if b"\r" not in chunk.data and _THEIR_START[:1] not in chunk.data:
        with suppress(pl.exceptions.ComputeError):  # it isn't UTF-8
            data, added = chunk.for_polars()
            return pl.read_lines(data).to_series().slice(added)
    text = escaped(chunk.data.removesuffix(b"\n"))
    return pl.Series([text]).str.split("\n").explode()
