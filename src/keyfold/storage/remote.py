"""What HDFS and S3 have in common: each is reached through an fsspec client."""

import io
import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, BinaryIO, Self

from keyfold.errors import cannot, first_line, missing_extra
from keyfold.options import KB, MB
from keyfold.storage.location import Location, Stamp

_LEAST_READ, _MOST_READ_AHEAD = 64 * KB, 16 * MB


@dataclass(frozen=True)
class Url(Location):
    scheme: str
    host: str
    """Or the bucket."""
    path: str
    _listed: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """What its folder's listing said, which saves a request for each file."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"

    def absolute(self) -> Self:
        return self._at(self.path)

    def resolve(self) -> Self:
        return replace(self, scheme=self.scheme.replace("s3a", "s3"), _listed=None)

    def stamp(self) -> Stamp:
        if not (info := self._info()):
            raise cannot("read", self, "it doesn't exist")
        return info["size"], info.get("ETag") or info.get("modification_time")

    def iterdir(self) -> list[Self]:
        with self.requesting("list") as client:
            listing = client.ls(self._address, detail=True)
        if any(info["name"].endswith("/") and info["type"] == "directory" for info in listing):
            raise cannot("list", self, "a key in it has two slashes in a row")
        # An empty object whose name ends in a slash is how some tools spell a folder.
        return [
            self._at(info["name"].partition("/")[2], info)
            for info in listing
            if not info["name"].endswith("/") and info["name"] != self._address
        ]

    def matches(self) -> Iterator[Self]:
        """fsspec has a glob too, with other rules."""
        plain, *_ = re.split(r"[^/]*[*?[]", self.path)
        return self._at(plain.rstrip("/"))._glob(self.path[len(plain) :].split("/"))

    def _glob(self, parts: list[str]) -> Iterator[Self]:
        if not (parts and self.is_dir()):
            yield from [self] * (not parts or (parts == ["**"] and self.exists()))
            return
        part, *rest = parts
        if part == "**":
            yield from self._glob(rest)
        for entry in self.committed_entries():
            if fnmatchcase(entry.name, part) and (part[0] == "." or entry.name[0] != "."):
                yield from entry._glob(parts if part == "**" else rest)

    def open(self, mode: str) -> BinaryIO:
        with self.requesting("read" if mode == "rb" else "write") as client:
            if mode != "rb":
                return io.BufferedWriter(_Uploader(self, client.create(self._address)), MB)
            file = client.open(self._address, mode, cache_type="none")
        return io.BufferedReader(_RangeReader(self, file), _LEAST_READ)

    def remove_tree(self) -> None:
        with self.requesting("remove") as client, suppress(FileNotFoundError):
            client.remove_tree(self._address)

    @contextmanager
    def requesting(self, verb: str) -> Iterator[Any]:
        """The client. Its errors have no common base class."""
        try:
            yield self._client()
        except ImportError:
            raise missing_extra(f"{self.scheme}:// needs a client", self.resolve().scheme) from None
        except Exception as error:
            raise cannot(verb, self, self._reason(error)) from None

    @property
    @abstractmethod
    def _address(self) -> str:
        """Its name for the client."""

    @abstractmethod
    def _client(self) -> Any: ...

    def _reason(self, error: BaseException) -> str:
        return first_line(error)

    def _at(self, path: str, listed: dict[str, Any] | None = None) -> Self:
        return type(self)(self.scheme, self.host, path, listed)

    def _type(self) -> str | None:
        return self._info().get("type")

    def _info(self) -> dict[str, Any]:
        with self.requesting("reach") as client, suppress(FileNotFoundError):
            return self._listed or dict(client.info(self._address))
        return {}


class _RangeReader(io.RawIOBase):
    """Each request is for a range. It grows for as long as the reading goes straight on."""

    def __init__(self, url: Url, file: Any) -> None:
        self._url, self._file, self._size = url, file, int(file.size)
        self._position, self._ready, self._ahead = 0, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position != self._position:
            self._position, self._ready, self._ahead = position, memoryview(b""), 0
        return position

    def readinto(self, buffer: Any) -> int:
        if not self._ready and self._position < self._size:
            with self._url.requesting("read"):
                self._file.seek(self._position)
                self._ready = memoryview(self._file.read(max(len(buffer), self._ahead)))
            self._ahead = min(2 * max(self._ahead, _LEAST_READ), _MOST_READ_AHEAD)
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Uploader(io.RawIOBase):
    def __init__(self, url: Url, file: Any) -> None:
        self._url, self._file = url, file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with self._url.requesting("write"):
            self._file.write(bytes(data))
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._url.requesting("write"):
                self._file.close()
