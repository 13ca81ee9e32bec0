"""What HDFS and S3 have in common: each is reached through an fsspec client."""

import io
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, BinaryIO, Self

from keyfold.errors import cannot, missing_extra
from keyfold.options import MB
from keyfold.storage.location import LOCK, Location, Stamp
from keyfold.storage.ranges import LEAST_READ, RangeReader
from keyfold.wording import first_line, printable

_WORTH_KEEPING = ("type", "size", "ETag", "modification_time", "entries")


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
        if (listing := (self._listed or {}).get("entries")) is None:
            with self.requesting("list") as client:
                listing = client.ls(self._address, detail=True)
        if any(info["name"].endswith("/") and info["type"] == "directory" for info in listing):
            raise cannot("list", self, "a key in it has two slashes in a row")
        # An empty object whose name ends in a slash is how some tools spell a folder.
        return [
            self._at(info["name"].partition("/")[2], _slim(info))
            for info in listing
            if not info["name"].endswith("/") and info["name"] != self._address
        ]

    def looked_up(self) -> Self:
        info = self._info()
        return self._at(self.path, _slim(info)) if info.get("size") else self

    def matches(self) -> Iterator[Self]:
        """fsspec has a glob too, with other rules."""
        plain, *_ = re.split(r"[^/]*[*?[]", self.path)
        return self._at(plain.rstrip("/"))._glob(self.path[len(plain) :].split("/"))

    def _glob(self, parts: list[str]) -> Iterator[Self]:
        if not (parts and self.is_dir()):
            yield from [self] * (not parts or (parts == ["**"] and self.exists()))
            return
        part, *rest = parts
        entries = (folder := self.listed_deeply() if part == "**" else self).committed_entries()
        if part == "**":
            yield from folder._glob(rest)

        def fits(entry: Self) -> bool:
            return fnmatchcase(entry.name, part) and (part[0] == "." or entry.name[0] != ".")

        inner = [fits(entry) for entry in entries if entry.is_dir()]
        # One listing of everything beats one of each folder, unless few of them are wanted.
        are_most = 2 * sum(inner) >= max(len(inner), 4) and set(rest[:-1]) <= {"*", "**"}
        if are_most and (deep := folder.listed_deeply()) is not folder:
            entries = deep.committed_entries()
        for entry in filter(fits, entries):
            yield from entry._glob(parts if part == "**" else rest)

    def open(self, mode: str) -> BinaryIO:
        with self.requesting("read" if mode == "rb" else "write") as client:
            if mode != "rb":
                return io.BufferedWriter(_Uploader(self, client.create(self._address)), MB)
            file = client.open(self._address, mode, cache_type="none")
        return io.BufferedReader(RangeReader(file.size, partial(self._range, file)), LEAST_READ)

    def fetcher(self, stamp: Stamp) -> Callable[[int, int], bytes]:
        """Gives so many bytes from a start on, and fails unless the file still has this stamp."""
        file = cache(partial(self._open_as, stamp))
        return lambda start, length: self._range(file(), start, length)

    def _open_as(self, stamp: Stamp) -> Any:
        """Once it is open, a file gives only one version."""
        with self.requesting("read") as client:
            file = client.open(self._address, "rb", cache_type="none")
        if self.absolute().stamp() != stamp:
            raise cannot("read", self, "it changed while it was being read")
        return file

    def _range(self, file: Any, start: int, length: int) -> bytes:
        with self.requesting("read"):
            file.seek(start)
            data: bytes = file.read(length)
        return data

    def unlink(self) -> None:
        with self.requesting("remove") as client, suppress(FileNotFoundError):
            client.rm_file(self._address)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """By a file that only one writer can create. Nothing tells if that writer still lives."""
        lock = self / LOCK
        with lock.requesting("write") as client:
            is_ours = client.create_if_absent(lock._address)
        if not is_ours:
            advice = f"Try again when it has finished. If it was killed, remove {lock} first."
            raise cannot("write", self, "another job is changing it", printable(advice))
        try:
            yield
        finally:
            lock.unlink()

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


def _slim(info: dict[str, Any]) -> dict[str, Any]:
    return {key: info[key] for key in _WORTH_KEEPING if key in info}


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
