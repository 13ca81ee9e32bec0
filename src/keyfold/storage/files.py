"""From the names that a user gives to the files that get read."""

import hashlib
import io
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

from keyfold.errors import KeyfoldError, cannot, in_scratch, printable
from keyfold.options import ReadOptions
from keyfold.storage import compression, listing
from keyfold.storage.formats import format_of
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location, Stamp

STANDARD_STREAM, STANDARD_INPUT = "-", "standard input"
ENCODING_ADVICE = "If the file isn't UTF-8, name its encoding, such as --encoding cp1252."
SHARING_ADVICE = "On a cluster, use hdfs://, s3:// or a path that all machines share."

A = TypeVar("A")
B = TypeVar("B")

_REQUESTS_AT_ONCE = 10


@dataclass(frozen=True)
class InputFile:
    name: str
    """As the user would write it."""
    path: Location
    size: int
    format: str
    compression: compression.Compression | None
    encoding: str | None
    stamp: Stamp
    piped: bool
    """`path` is this run's copy of a pipe."""

    def __fingerprint__(self) -> object:
        return self.name, self.format, self.compression, self.encoding, self._version

    @cached_property
    def _version(self) -> object:
        if not self.piped:
            return str(self.path), self.stamp
        with self.path.open("rb") as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").digest()

    def tail(self, size: int) -> bytes:
        """The last bytes, if they can be had without reading the rest."""
        with self.open() as stream:
            is_cheap = self.splittable and stream.seek(max(self.size - size, 0))
            return stream.read(size) if is_cheap else b""

    @property
    def splittable(self) -> bool:
        """Whether reading can start at any byte."""
        return not (self.compression or self.encoding)

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader]:
        """The file's content as UTF-8."""
        with ExitStack() as stack:
            with self.reading():
                stream = cast(io.BufferedReader, stack.enter_context(self.path.open("rb")))
                if self.path.has_changed(self.stamp):
                    raise KeyfoldError(f"{printable(self.name)} changed while the job was running.")
            if not self.splittable:
                stream = stack.enter_context(io.BufferedReader(_Decoded(self, stream)))
            yield stream

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name this file in whatever goes wrong. The codecs' errors have no common base class."""
        try:
            yield
        except KeyfoldError:
            raise
        except FileNotFoundError:
            reason = "it is gone, or not on this machine"
            raise cannot("read", self.name, reason, SHARING_ADVICE) from None
        except Exception as error:
            raise cannot("read", self.name, error) from None


class _Decoded(io.RawIOBase):
    """A compressed or differently encoded file, as a stream of UTF-8."""

    def __init__(self, file: InputFile, raw: BinaryIO) -> None:
        self._file, self._raw, self._ready = file, raw, b""
        self._source: Any = file.compression.open(raw) if file.compression else raw
        if file.encoding:
            self._source = io.TextIOWrapper(self._source, file.encoding, "surrogateescape", "")

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        """In the file as it is stored."""
        return self._raw.tell()

    def readinto(self, buffer: Any) -> int:
        if not self._ready:
            with self._file.reading():
                more = self._source.read(len(buffer))
                # What didn't decode stays invalid, for the parser to find in its record.
                self._ready = more.encode(errors="surrogatepass") if self._file.encoding else more
        data, self._ready = self._ready[: len(buffer)], self._ready[len(buffer) :]
        buffer[: len(data)] = data
        return len(data)


def find(
    names: list[str], options: ReadOptions, stream_format: str, spool: Callable[[str], Path]
) -> list[InputFile]:
    """The files behind names of files, folders and globs, in reading order.

    A pipe can be read only once, so it is first copied to the path that `spool` gives for it.
    Its format is `stream_format`, unless its name or the options say otherwise.
    """

    def opened(entry: Location) -> InputFile:
        name, format = str(entry), format_of(str(entry))
        try:
            piped = name == STANDARD_STREAM or not entry.is_file()
            path = _spooled(name, spool(name)) if piped else entry
            stamp = path.stamp()
            with path.open("rb") as file:
                codec = compression.of(file.read(16), name)
        except OSError as error:
            raise cannot("read", name, error) from None
        if codec and not stamp[0]:
            raise cannot("read", name, "the archive is cut off before its start")
        if options.pattern and not (options.one_of_several and format != "text"):
            format = "text"
        elif format == "text":
            format = stream_format if piped else format
            format = "csv" if options.delimiter and format == "text" else format
        name, format = STANDARD_INPUT if name == STANDARD_STREAM else name, options.format or format
        return InputFile(
            name, path.absolute(), stamp[0], format, codec, options.encoding, stamp, piped
        )

    entries: list[Location] = []
    for name in names:
        entries += [LocalPath(name)] if name == STANDARD_STREAM else listing.expand(name)
    return for_each(opened, entries, are_remote=not any(entry.local for entry in entries))


def for_each(function: Callable[[A], B], files: Sequence[A], are_remote: bool) -> list[B]:
    """Looking at a remote file is mostly waiting for answers, so several go at once."""
    if not are_remote:
        return list(map(function, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(function, files))


def _spooled(name: str, copy: Path) -> Location:
    if not copy.exists():
        with in_scratch(copy.parent.parent), ExitStack() as stack:
            standard = name == STANDARD_STREAM
            pipe = sys.stdin.buffer if standard else stack.enter_context(open(name, "rb"))
            shutil.copyfileobj(pipe, stack.enter_context(copy.open("wb")), 2**20)
    return LocalPath(str(copy))
