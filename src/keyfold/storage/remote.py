"""Files on S3 and HDFS. A `Url` answers to the few methods of `Path` that keyfold needs."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from keyfold.errors import KeyfoldError, UsageError, first_line, printable
from keyfold.options import KB, MB

_EXTRAS = {"s3": "s3", "s3a": "s3", "hdfs": "hdfs"}
_URL = re.compile(r"([a-z][a-z0-9+]+)://([^/]*)(.*)", re.DOTALL | re.IGNORECASE)
_SIGNED = re.compile(r"\?.*(Signature|Credential|Token|AccessKey)\w*=", re.IGNORECASE)
_LEAST_READ, _MOST_READ_AHEAD = 64 * KB, 16 * MB


def located(name: str) -> "Path | Url":
    """Refuses what only looks like a URL, which would else be taken for a local folder."""
    if not (match := _URL.fullmatch(name)):
        if re.match("(s3a?|hdfs):/", name):
            raise UsageError("A URL has two slashes after its colon. Give it as text, not a Path.")
        return Path(os.path.expanduser(name))
    scheme, host, path = match[1].lower(), match[2], match[3]
    if scheme not in _EXTRAS:
        raise UsageError(f"keyfold knows paths, s3:// and hdfs://, but not {scheme}://.")
    stray_colon = r":(?!\d+$|.*\])" if scheme == "hdfs" else ":"
    if "@" in host or re.search(stray_colon, host) or _SIGNED.search(path):
        raise UsageError("Leave credentials out of URLs. They are found in the usual places.")
    if not host and scheme != "hdfs":
        raise UsageError(f"A bucket's name must follow {scheme}://.")
    return Url(scheme, host, re.sub("/+", "/", path).strip("/"))


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str
    """Or the bucket."""
    path: str
    _listed: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """What its folder's listing said, which saves a request for each file."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"

    def __truediv__(self, name: str) -> "Url":
        return Url(self.scheme, self.host, f"{self.path}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Url":
        return Url(self.scheme, self.host, self.path.rpartition("/")[0])

    @property
    def is_object(self) -> bool:
        """An object store has no real folders, and can't rename."""
        return self.scheme != "hdfs"

    def unlisted(self) -> "Url":
        """One that asks the server each time."""
        return Url(self.scheme, self.host, self.path)

    def exists(self) -> bool:
        return bool(self._info())

    def is_file(self) -> bool:
        return self._info().get("type") == "file"

    def is_dir(self) -> bool:
        return self._info().get("type") == "directory"

    def as_folder(self) -> "Url":
        """An object may have the name of a folder beside it."""
        is_one = self.is_object and self.is_file() and bool(self.iterdir())
        return Url(self.scheme, self.host, self.path, {"type": "directory"}) if is_one else self

    def resolve(self) -> "Url":
        return Url(self.scheme.replace("s3a", "s3"), self.host, self.path)

    def stamp(self) -> tuple[Any, ...]:
        if not (info := self._info()):
            raise KeyfoldError(f"Can't read {printable(str(self))}: it doesn't exist.")
        return info["size"], info.get("ETag") or info.get("modification_time")

    def iterdir(self) -> list["Url"]:
        with self._asking("list") as system:
            listing = system.ls(self._address, detail=True)
        if any(info["name"].endswith("/") and info["type"] == "directory" for info in listing):
            raise KeyfoldError(
                f"Can't list {printable(str(self))}: a key in it has two slashes in a row."
            )
        # An empty object whose name ends in a slash is how some tools spell a folder.
        return [
            Url(self.scheme, self.host, info["name"].partition("/")[2], info)
            for info in listing
            if not info["name"].endswith("/") and info["name"] != self._address
        ]

    def open(self, mode: str) -> BinaryIO:
        with self._asking("read" if mode == "rb" else "write") as system:
            file = system.open(self._address, mode, cache_type="none")
        if mode == "rb":
            return io.BufferedReader(_Reader(self, file), _LEAST_READ)
        return io.BufferedWriter(_Writer(self, file), MB)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def write_bytes(self, data: bytes) -> None:
        with self.open("wb") as file:
            file.write(data)

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        with self._asking("write") as system:
            system.makedirs(self._address, exist_ok=exist_ok)

    def replace(self, target: "Url") -> None:
        """In one step, on HDFS."""
        with target._asking("write") as system:
            system.mv(self._address, target._address, overwrite=True)

    def copy_out(self, names: dict[str, "Url"]) -> None:
        """Have the store copy some of this folder's objects, many at a time."""
        sources = [(self / name)._address for name in names]
        with self._asking("copy from") as system:
            system.copy_each(sources, [target._address for target in names.values()])

    def unlink(self) -> None:
        with self._asking("remove") as system:
            system.rm_file(self._address)

    def remove_tree(self) -> None:
        with self._asking("remove") as system, suppress(FileNotFoundError):
            system.remove_tree(self._address)

    @property
    def _address(self) -> str:
        return f"{self.host if self.is_object else ''}/{self.path}"

    def _info(self) -> dict[str, Any]:
        with self._asking("reach") as system, suppress(FileNotFoundError):
            return self._listed or dict(system.info(self._address))
        return {}

    @contextmanager
    def _asking(self, verb: str) -> Iterator[Any]:
        """The clients' errors have no common base class."""
        try:
            yield _system(self.is_object, "" if self.is_object else self.host)
        except ImportError:
            extra = _EXTRAS[self.scheme]
            raise KeyfoldError(
                f"{self.scheme}:// needs keyfold's `{extra}` extra. In keyfold's folder, run: "
                f'pip install ".[{extra}]"'
            ) from None
        except Exception as error:
            reason = _in_own_words(error) if self.is_object else first_line(error)
            raise KeyfoldError(f"Can't {verb} {printable(str(self))}: {reason}.") from None


@cache
def _system(is_object: bool, host: str) -> Any:
    if is_object:
        from keyfold.storage.clients.s3 import S3

        return S3()
    from keyfold.storage.clients.hdfs import Hdfs

    return Hdfs(host or None)


def _in_own_words(error: BaseException) -> str:
    """What a server or an HTTP library says may quote a key, a token or a signed header."""
    cause = error.__cause__ or error
    response = getattr(cause, "response", None)
    code = response.get("Error", {}).get("Code", "") if isinstance(response, dict) else ""
    if isinstance(error, FileNotFoundError):
        return "it doesn't exist, or its bucket doesn't"
    if isinstance(error, PermissionError):
        return "access is denied. Check the credentials, and what they may do"
    if code in ("412", "PreconditionFailed") or type(error).__name__ == "FileExpired":
        return "it changed while it was being read"
    if "Credential" in type(cause).__name__:
        return "no usable credentials were found in the environment or in ~/.aws"
    if "Connect" in type(cause).__name__:
        return "the server doesn't answer. Check the network and AWS_ENDPOINT_URL"
    return f"the request failed with {code if code.isalnum() else type(cause).__name__}"


class _Reader(io.RawIOBase):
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
            with self._url._asking("read"):
                self._file.seek(self._position)
                self._ready = memoryview(self._file.read(max(len(buffer), self._ahead)))
            self._ahead = min(2 * max(self._ahead, _LEAST_READ), _MOST_READ_AHEAD)
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Writer(io.RawIOBase):
    def __init__(self, url: Url, file: Any) -> None:
        self._url, self._file = url, file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with self._url._asking("write"):
            self._file.write(bytes(data))
        return len(data)

    def close(self) -> None:
        if not self.closed:
            super().close()
            with self._url._asking("write"):
                self._file.close()
