"""From the names that a user gives to the files that get read."""

import hashlib
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import unquote

from keyfold.errors import KeyfoldError, first_line, in_scratch, printable
from keyfold.options import ReadOptions
from keyfold.storage import compression, listing
from keyfold.storage.remote import Url

STANDARD_STREAM, STANDARD_INPUT = "-", "standard input"
ENCODING_ADVICE = "If the file isn't UTF-8, name its encoding, such as --encoding cp1252."
SHARING_ADVICE = "On a cluster, use hdfs://, s3:// or a path that all machines share."

A = TypeVar("A")
B = TypeVar("B")

_REQUESTS_AT_ONCE = 10
_EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}


def extension(name: str) -> str:
    """Without that of the compression."""
    path = Path(name.lower())
    return Path(path.stem if compression.by_name(name) else path).suffix


def format_of(name: str) -> str:
    """The extension picks the format, and an unknown one means text."""
    return _EXTENSIONS.get(extension(name), "text")


@dataclass(frozen=True)
class InputFile:
    name: str
    """As the user would write it."""
    path: Path | Url
    size: int
    format: str
    compression: compression.Compression | None
    encoding: str | None
    stamp: tuple[Any, ...] | None
    """Differs once the file has changed. The copy of a pipe has none."""

    def __fingerprint__(self) -> object:
        return vars(self) | {"path": str(self.path) if self.stamp else _digest(self.path)}

    def tail(self, size: int) -> bytes:
        """The last bytes, if they can be had without reading the rest."""
        with self.open() as stream:
            return (
                stream.read(size)
                if self.splittable and stream.seek(max(self.size - size, 0))
                else b""
            )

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
            if isinstance(self.path, Url):
                has_changed = self.path.stamp() != self.stamp
            else:  # a log may well grow meanwhile
                has_changed = os.fstat(stream.fileno()).st_size < self.size
            if has_changed:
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
            raise KeyfoldError(
                f"Can't read {printable(self.name)}: it is gone, or not on this machine.\n"
                + SHARING_ADVICE
            ) from None
        except Exception as error:
            reason = getattr(error, "strerror", None) or first_line(error)
            raise KeyfoldError(f"Can't read {printable(self.name)}: {reason}.") from None


def stamp_of(path: str | Path | Url) -> tuple[Any, ...]:
    """Its size, and what differs once it has changed."""
    if isinstance(path, Url):
        return path.stamp()
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache
def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


class _Decoded(io.RawIOBase):
    """A compressed or differently encoded file, as a stream of UTF-8."""

    def __init__(self, file: InputFile, raw: BinaryIO) -> None:
        self._file, self._raw, self._ready = file, raw, b""
        stream = file.compression.open(raw) if file.compression else raw
        self._source: Any = (
            io.TextIOWrapper(stream, file.encoding, "surrogateescape", "")
            if file.encoding
            else stream
        )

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

    def opened(entry: listing.Entry) -> InputFile:
        try:
            return _input_file(entry, options, stream_format, spool)
        except OSError as error:
            raise KeyfoldError(f"Can't read {printable(str(entry))}: {error.strerror}.") from None

    entries = [
        e for name in names for e in ([name] if name == STANDARD_STREAM else listing.expand(name))
    ]
    return for_each(opened, entries, are_remote=all(isinstance(entry, Url) for entry in entries))


def for_each(function: Callable[[A], B], files: Sequence[A], are_remote: bool) -> list[B]:
    """Looking at a remote file is mostly waiting for answers, so several go at once."""
    if not are_remote:
        return list(map(function, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(function, files))


def _input_file(
    entry: listing.Entry, options: ReadOptions, stream_format: str, spool: Callable[[str], Path]
) -> InputFile:
    name, path = str(entry), entry if isinstance(entry, Url) else Path(entry).absolute()
    format = format_of(name)
    if piped := name == STANDARD_STREAM or not path.is_file():
        path = _spooled(name, spool(name))
        format = stream_format if format == "text" else format
    if options.delimiter and format == "text":
        format = "csv"
    if options.pattern and not (options.one_of_several and format_of(name) != "text"):
        format = "text"
    stamp = stamp_of(path)
    with path.open("rb") as file:
        codec = compression.of(file.read(16), name)
    if codec and not stamp[0]:
        raise KeyfoldError(
            f"Can't read {printable(name)}: the archive is cut off before its start."
        )
    label = STANDARD_INPUT if name == STANDARD_STREAM else name
    format = options.format or format
    path = path.unlisted() if isinstance(path, Url) else path
    return InputFile(
        label, path, stamp[0], format, codec, options.encoding, None if piped else stamp
    )


def partition_values(file: InputFile) -> dict[str, str | None]:
    """What Hive-style folders such as `year=2024` say about a file's rows."""
    folders = (re.fullmatch(r"([^\W\d]\w*)=(.*)", part) for part in Path(file.name).parent.parts)
    return {
        key: None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, value in (folder.groups() for folder in folders if folder)
    }


def _spooled(name: str, copy: Path) -> Path:
    if not copy.exists():
        with in_scratch(copy.parent.parent), ExitStack() as stack:
            standard = name == STANDARD_STREAM
            pipe = sys.stdin.buffer if standard else stack.enter_context(open(name, "rb"))
            shutil.copyfileobj(pipe, stack.enter_context(copy.open("wb")), 2**20)
    return copy
