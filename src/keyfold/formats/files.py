"""From the names that a user gives to the files that get read."""

import glob
import hashlib
import io
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from keyfold.errors import KeyfoldError, first_line, in_scratch, printable
from keyfold.formats import compression
from keyfold.options import ReadOptions

STANDARD_STREAM, STANDARD_INPUT = "-", "standard input"
SUCCESS_MARKER = "_SUCCESS"
ENCODING_ADVICE = "If the file isn't UTF-8, name its encoding, such as --encoding cp1252."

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
    path: str
    size: int
    format: str
    compression: compression.Compression | None
    encoding: str | None
    stamp: tuple[int, ...] | None
    """Differs once the file has changed. The copy of a pipe has none."""

    def __fingerprint__(self) -> object:
        return replace(self, path="").__dict__, self.path if self.stamp else _digest(self.path)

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
                stream: io.BufferedReader = stack.enter_context(open(self.path, "rb"))
            if not self.splittable:
                stream = stack.enter_context(io.BufferedReader(_Decoded(self, stream)))
            yield stream

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name this file in whatever goes wrong. The codecs' errors have no common base class."""
        try:
            yield
        except Exception as error:
            reason = getattr(error, "strerror", None) or first_line(error)
            raise KeyfoldError(f"Can't read {printable(self.name)}: {reason}.") from None


def stamp_of(path: str | Path) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache
def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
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

    def fileno(self) -> int:
        return self._raw.fileno()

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
    found = []
    for name in (file for given in names for file in _expand(given)):
        try:
            found.append(_input_file(name, options, stream_format, spool))
        except OSError as error:
            raise KeyfoldError(f"Can't read {printable(name)}: {error.strerror}.") from None
    return found


def _input_file(
    name: str, options: ReadOptions, stream_format: str, spool: Callable[[str], Path]
) -> InputFile:
    path, format = Path(name), format_of(name)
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
    format, place = options.format or format, str(path.absolute())
    return InputFile(
        label, place, stamp[0], format, codec, options.encoding, None if piped else stamp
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


def _expand(name: str) -> list[str]:
    path = os.path.expanduser(name)
    if name == STANDARD_STREAM:
        return [name]
    if os.path.basename(path) == SUCCESS_MARKER:
        return []  # from a shell's `out/*`
    if os.path.isdir(path):
        if files := list(_walk(path)):
            return files
        raise KeyfoldError(f"The folder {printable(name)} holds no files to read.")
    if os.path.exists(path):
        return [path]
    matches = sorted(glob.glob(path, recursive=True), key=lambda match: Path(match).parts)
    if not _hidden(path):
        matches = [match for match in matches if not _hidden(match)]
    if not matches:
        raise KeyfoldError(f"No file or folder matches {printable(name)}.")
    files = [
        file for match in matches for file in (_walk(match) if os.path.isdir(match) else [match])
    ]
    return list(dict.fromkeys(files))  # `**` matches a folder and the files in it


def _walk(folder: str) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if not (_hidden(name) or _is_index(path)):
            yield from _walk(path) if os.path.isdir(path) else [path]


def _is_index(path: str) -> bool:
    """An index that was built inside the folder of its documents isn't one of them."""
    marks = SUCCESS_MARKER, "manifest.json", "postings"
    return all(os.path.exists(os.path.join(path, mark)) for mark in marks)


def _hidden(path: str) -> bool:
    return os.path.basename(path).startswith(("_", "."))
