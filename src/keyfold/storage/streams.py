"""What lies between a file's bytes and its reader."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, BinaryIO

from keyfold.errors import KeyfoldError
from keyfold.options import KB

_PIECE = 256 * KB


class CheckedFile(io.RawIOBase):
    """A file on this machine. A write moves its times before its bytes, so a check after each
    read lets no byte of another version through."""

    def __init__(self, raw: Any, check: Callable[[], None], end: int | None) -> None:
        self._raw, self._check, self._end = raw, check, end

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._raw.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        if self._end is not None:
            buffer = buffer[: max(self._end - self._raw.tell(), 0)]
        count: int = self._raw.readinto(buffer)
        self._check()
        return count


class DecodedFile(io.RawIOBase):
    """An unpacked or differently encoded file, as a stream of UTF-8."""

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
        self._position, self._naming_errors, self._ready = position, naming_errors, b""
        self._ends_at_damage = ends_at_damage
        self.damage: KeyfoldError | None = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        """In the file as it is stored."""
        return self._position()

    def readinto(self, buffer: Any) -> int:
        if not (self._ready or self.damage):
            try:
                self._ready = self._read(min(len(buffer), _PIECE))
            except KeyfoldError as error:
                if not self._ends_at_damage:
                    raise
                self.damage = error
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        with self._naming_errors():
            more: str | bytes = self._source.read(size)
        # What didn't decode stays invalid, for the parser to find in its record.
        return more.encode(errors="surrogatepass") if isinstance(more, str) else more
