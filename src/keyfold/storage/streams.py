"""What lies between a file's bytes and its reader."""

import io
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from keyfold.errors import KeyfoldError
from keyfold.options import MB

_PIECE, _PIECES_AHEAD, _WORTH_A_THREAD = 1 * MB, 16, 8 * MB


class CheckedFile(io.RawIOBase):
    """A file on this machine. A write moves its times before its bytes, so a check after each
    read lets no byte of another version through."""

    def __init__(self, raw: Any, check: Callable[[], None], end: int | None) -> None:
        self._raw, self._check, self._end = raw, check, end

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._raw.close()
        super().close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._raw.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        if self._end is not None:
            buffer = buffer[: max(self._end - self._raw.tell(), 0)]
        count: int = self._raw.readinto(buffer)
        self._check()
        return count


class DecodedFile(io.RawIOBase):
    """An unpacked or differently encoded file, as a stream of UTF-8.

    Once it is clear that more than its start is wanted, a thread decompresses ahead of the parser.
    """

    def __init__(
        self,
        content: BinaryIO,
        encoding: str | None,
        position: Callable[[], int],
        naming_errors: Callable[[], AbstractContextManager[None]],
        ends_at_damage: bool,
    ) -> None:
        self._source: Any = content
        if encoding:
            self._source = io.TextIOWrapper(content, encoding, "surrogateescape", "")
        self._position, self._naming_errors, self._ready = position, naming_errors, memoryview(b"")
        self._ends_at_damage, self._given, self._stored_at = ends_at_damage, 0, 0
        self._thread, self._ahead = ThreadPoolExecutor(1), deque[Future[tuple[bytes, int]]]()
        self.damage: KeyfoldError | None = None

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        super().close()

    def tell(self) -> int:
        """In the file as it is stored, without what the thread has read ahead."""
        return self._stored_at

    def readinto(self, buffer: Any) -> int:
        if not (self._ready or self.damage):
            try:
                piece, self._stored_at = self._next_piece(len(buffer))
                self._ready = memoryview(piece)
            except KeyfoldError as error:
                if not self._ends_at_damage:
                    raise
                self.damage = error
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        self._given += len(data)
        return len(data)

    def _next_piece(self, wanted: int) -> tuple[bytes, int]:
        if self._given < _WORTH_A_THREAD:
            return self._read(min(wanted, _PIECE))
        while len(self._ahead) < _PIECES_AHEAD:
            self._ahead.append(self._thread.submit(self._read, _PIECE))
        return self._ahead.popleft().result()

    def _read(self, size: int) -> tuple[bytes, int]:
        """A piece, and the position after it."""
        with self._naming_errors():
            more: str | bytes = self._source.read(size)
        # What didn't decode stays invalid, for the parser to find in its record.
        piece = more.encode(errors="surrogatepass") if isinstance(more, str) else more
        return piece, self._position()
