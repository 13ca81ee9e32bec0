"""Reading a remote file with few requests."""

import io
import os
from collections.abc import Callable
from typing import Any

from keyfold.options import KB, MB

LEAST_READ, _MOST_READ_AHEAD = 64 * KB, 16 * MB

Piece = tuple[int, bytes]
"""Some bytes of a file, and where they start."""


class RangeReader(io.RawIOBase):
    """Each request is for a range. It grows for as long as the reading goes straight on."""

    def __init__(
        self,
        size: int,
        fetch: Callable[[int, int], bytes],
        kept: list[Piece] | None = None,
        least: int = LEAST_READ,
    ) -> None:
        """`fetch` takes a start and a length. The first few pieces are shared through `kept`."""
        self._size, self._fetch, self._kept, self._least = size, fetch, kept, least
        self._position, self._last, self._ahead = 0, (0, b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        start, piece = self._piece(len(buffer))
        data = memoryview(piece)[self._position - start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def _piece(self, wanted: int) -> Piece:
        for start, piece in self._last, *(self._kept or ()):
            if start <= self._position < start + len(piece):
                return start, piece
        goes_on = self._position == self._last[0] + len(self._last[1])
        self._ahead = min(2 * self._ahead, _MOST_READ_AHEAD) if goes_on else 0
        self._ahead = max(self._ahead, self._least)
        # Whoever reads a file's last bytes wants the footer before them next.
        start = max(min(self._position, self._size - self._least), 0)
        self._last = start, self._fetch(start, max(wanted, self._ahead))
        if self._kept is not None and len(self._kept) < 4:
            self._kept.append(self._last)
        return self._last
