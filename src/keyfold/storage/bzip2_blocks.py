"""Reading bzip2 from any of its blocks, as Hadoop does, so that several tasks can share a file.

A block starts with a magic number, at any bit, and holds its own checksum. So it can be cut out,
and handed to the standard library as a stream of one block. indexed_bzip2 can seek too, but only
with an index for which it must first decompress the whole file.
"""

import bz2
import io
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from keyfold.errors import KeyfoldError
from keyfold.options import KB, MB

_BLOCK, _END = 0x314159265359, 0x177245385090
_MAGIC_BITS, _CHECKSUM_BITS = 48, 32
_OFFSET_BITS = 26
"""A block holds less than 46 MB. A position is its first bit, and then so many for an offset."""
_READ, _LARGEST_BLOCK = 256 * KB, 4 * MB
_MOST_FALSE_MARKS = 3
"""Compressed data may hold a magic number by chance, about once in 16 TB."""
_DAMAGED, _CUT_OFF = "its bzip2 data is damaged", "its bzip2 data is cut off"


def position_of(byte: int) -> int:
    """One that lies before all blocks from this byte of the file on."""
    return byte * 8 << _OFFSET_BITS


def byte_at(position: int) -> int:
    return (position >> _OFFSET_BITS) // 8


def offset_in_block(position: int) -> int:
    return position % (1 << _OFFSET_BITS)


class Bzip2Content(io.RawIOBase):
    """The content from the block of `start` on. It goes on past `stop`, as a last record may."""

    def __init__(
        self,
        stored: BinaryIO,
        start: int,
        stop: int | None,
        naming_errors: Callable[[], AbstractContextManager[None]],
        ends_at_damage: bool,
    ) -> None:
        self._blocks, self._start, self._stop = _blocks(stored, start >> _OFFSET_BITS), start, stop
        self._naming_errors, self._ends_at_damage = naming_errors, ends_at_damage
        self._ready, self._size, self._cut = deque[memoryview](), 0, -1
        self._offsets, self._bits = list[int](), list[int]()
        self._since_start: list[bytes] | None = []
        self._ahead: KeyfoldError | None = None
        self.damage: KeyfoldError | None = None

    def position(self, offset: int) -> int:
        """That after so many bytes of this. It is the same wherever the reading began."""
        if not offset:
            return self._start
        block = bisect_left(self._offsets, offset) - 1
        return (self._bits[block] << _OFFSET_BITS) + offset - self._offsets[block]

    def rewind(self) -> None:
        """It can be done once, and must be: until then all blocks are kept."""
        assert self._since_start is not None
        self._ready = deque(memoryview(content) for content in self._since_start)
        self._since_start = self.damage = None

    def left(self, offset: int, most: int) -> int:
        """How many more bytes may start a record. The first byte after `stop` is the last."""
        while self._cut < 0 and self._size < offset + most and self._decompress():
            pass
        return most if self._cut < 0 else max(min(most, self._cut + 1 - offset), 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._ready or self._decompress()):
            self.damage = self._ahead
            if self.damage and not self._ends_at_damage:
                raise self.damage
            return 0
        block = self._ready.popleft()
        count = min(len(buffer), len(block))
        buffer[:count] = block[:count]
        if count < len(block):
            self._ready.appendleft(block[count:])
        return count

    def _decompress(self) -> bool:
        """One more block. An error waits until all that came before it has been read."""
        try:
            with self._naming_errors():
                bit, content = next(self._blocks, (0, b""))
        except KeyfoldError as error:
            self._ahead, content = error, b""
        if content:
            if self._cut < 0 and self._stop and bit << _OFFSET_BITS >= self._stop:
                self._cut = self._size
            self._offsets.append(self._size)
            self._bits.append(bit)
            self._ready.append(memoryview(content))
            self._size += len(content)
            if self._since_start is not None:
                self._since_start.append(content)
        return bool(content)


def _blocks(stored: BinaryIO, start: int) -> Iterator[tuple[int, bytes]]:
    """From a bit on: each one's first bit, and its content."""
    marks = _Marks(stored, start // 8)
    mark = marks.next(start)
    while mark is not None:
        marks.forget(mark // 8)
        if marks.bits(mark, mark + _MAGIC_BITS) == _BLOCK:
            content, following = _block_at(mark, marks)
            yield mark, content
            mark = following
            continue
        end = -(-(mark + _MAGIC_BITS + _CHECKSUM_BITS) // 8)
        mark = marks.next(end * 8)
        if marks.end < end:
            raise EOFError(_CUT_OFF)
        between = marks.bytes(end, marks.end if mark is None else -(-mark // 8))
        if not re.fullmatch(rb"\0*" if mark is None else rb"\0*BZh[1-9]", between):
            raise ValueError(_DAMAGED)


def _block_at(start: int, marks: "_Marks") -> tuple[bytes, int]:
    """Its content, and the mark after it."""
    stop: int | None = start
    for attempt in range(1 + _MOST_FALSE_MARKS):
        assert stop is not None
        if (stop := marks.next(stop + 1, start // 8 + _LARGEST_BLOCK)) is None:
            is_cut_off = not attempt and marks.end < start // 8 + _LARGEST_BLOCK
            raise EOFError(_CUT_OFF) if is_cut_off else ValueError(_DAMAGED)
        # A stream's checksum is that of its only block.
        checksum = marks.bits(start + _MAGIC_BITS, start + _MAGIC_BITS + _CHECKSUM_BITS)
        stream = (marks.bits(start, stop) << _MAGIC_BITS | _END) << _CHECKSUM_BITS | checksum
        length, decompressor = stop - start + _MAGIC_BITS + _CHECKSUM_BITS, bz2.BZ2Decompressor()
        try:
            data = (stream << -length % 8).to_bytes(-(-length // 8))
            content = decompressor.decompress(b"BZh9" + data)
        except OSError:
            continue
        if decompressor.eof and not decompressor.unused_data:
            return content, stop
    raise ValueError(_DAMAGED)


class _Marks:
    """The bits at which a file has one of the two magic numbers, and what lies between them."""

    def __init__(self, stored: BinaryIO, start: int) -> None:
        self._stored, self._data, self._found = stored, bytearray(), deque[int]()
        self._start = self.end = stored.seek(start)

    def next(self, bit: int, last_byte: int | None = None) -> int | None:
        """The first from this bit on."""
        while True:
            while self._found and self._found[0] < bit:
                self._found.popleft()
            if self._found:
                return self._found[0]
            if (last_byte and self.end > last_byte) or not self._search():
                return None

    def forget(self, byte: int) -> None:
        del self._data[: byte - self._start]
        self._start = byte

    def bytes(self, start: int, stop: int) -> bytearray:
        return self._data[start - self._start : stop - self._start]

    def bits(self, start: int, stop: int) -> int:
        number = int.from_bytes(self.bytes(start // 8, -(-stop // 8))) >> -stop % 8
        return number & ((1 << stop - start) - 1)

    def _search(self) -> bool:
        """At whatever bit a number starts, five of its bytes are whole."""
        more, found, searched = self._stored.read(_READ), [], max(len(self._data) - 6, 0)
        self._data += more
        self.end += len(more)
        for magic in _BLOCK, _END:
            for shift in range(8):
                whole, at = (magic << 8 - shift).to_bytes(7)[1:6], searched
                while (at := self._data.find(whole, at + 1)) > 0:
                    bit = (self._start + at - 1) * 8 + shift
                    stop = bit + _MAGIC_BITS
                    if stop <= self.end * 8 and self.bits(bit, stop) == magic:
                        found.append(bit)
        self._found.extend(sorted(found))
        return bool(more)
