"""From the names that a user gives to the files that get read."""

import io
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TypeVar

from keyfold.errors import KeyfoldError, NoSuchInput, cannot, in_scratch, printable
from keyfold.options import MB, ReadOptions
from keyfold.storage import compression, listing, signatures
from keyfold.storage.files import STANDARD_INPUT, STANDARD_STREAM, InputFile, naming_errors
from keyfold.storage.formats import COLUMNAR, extension, format_of
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location
from keyfold.storage.versions import Version

A = TypeVar("A")
B = TypeVar("B")

_REQUESTS_AT_ONCE = 10

Entry = tuple[Location, str]
"""A file that is listed but not opened, and the glob for its members, as in `a.zip/*.csv`."""


def _fail(error: KeyfoldError) -> None:
    raise error


def find(
    names: list[str],
    options: ReadOptions,
    stream_format: str,
    spool: Callable[[str], Path],
    on_error: Callable[[KeyfoldError], None] = _fail,
) -> list[InputFile]:
    """The files behind names of files, folders, globs and zips, in reading order.

    A pipe can be read only once, so it is first copied to the path that `spool` gives for it.
    Its format is `stream_format`, unless its name or the options say otherwise.
    If `on_error` returns, the file that can't be read is left out.
    """
    entries = []
    for name in names:
        try:
            entries += listed(name)
        except KeyfoldError as error:
            on_error(error)
    return identified(entries, options, stream_format, spool, on_error)


def identified(
    entries: Sequence[Entry],
    options: ReadOptions,
    stream_format: str,
    spool: Callable[[str], Path],
    on_error: Callable[[KeyfoldError], None] = _fail,
) -> list[InputFile]:
    """The half of `find` that opens the files."""
    finder = _Finder(options, stream_format, spool, on_error)
    are_remote = not any(entry.local for entry, _ in entries)
    return list(chain.from_iterable(for_each(lambda e: finder.files(*e), entries, are_remote)))


def find_as_they_are(names: list[str], spool: Callable[[str], Path]) -> list[InputFile]:
    """As `find`, but no file is looked into: none is decompressed, unpacked or refused."""
    return [_as_it_is(entry, spool) for name in names for entry in _expanded(name)]


def for_each(function: Callable[[A], B], files: Sequence[A], are_remote: bool) -> list[B]:
    """Looking at a remote file is mostly waiting for answers, so several go at once."""
    if not are_remote:
        return list(map(function, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        context = copy_context()  # which says where warnings are gathered
        return list(threads.map(lambda file: context.copy().run(function, file), files))


def _expanded(name: str) -> list[Location]:
    return [LocalPath(name)] if name == STANDARD_STREAM else listing.expand(name)


def listed(name: str) -> list[Entry]:
    try:
        return [(entry, "") for entry in _expanded(name)]
    except NoSuchInput:
        if into := re.fullmatch(r"(.*\.zip)/(.*)", name, re.IGNORECASE | re.DOTALL):
            with suppress(NoSuchInput):
                if zips := [e for e in _expanded(into[1]) if e.name.lower().endswith(".zip")]:
                    return [(entry, into[2]) for entry in zips]
        raise


def _as_it_is(entry: Location, spool: Callable[[str], Path]) -> InputFile:
    name, is_standard = str(entry), str(entry) == STANDARD_STREAM
    try:
        if not is_standard and entry.is_file():
            version = Version.of(entry)
            return InputFile(name, entry.absolute(), version.size, version)
        if not (copy := spool(name)).exists():
            with nullcontext(sys.stdin.buffer) if is_standard else open(name, "rb") as pipe:
                _save(pipe, copy)
    except OSError as error:
        raise cannot("read", name, error) from None
    name = STANDARD_INPUT if is_standard else name
    return InputFile(name, LocalPath(str(copy)).absolute(), copy.stat().st_size, None)


def _save(stream: BinaryIO, copy: Path) -> None:
    with in_scratch(copy.parent.parent), copy.open("wb") as target:
        shutil.copyfileobj(stream, target, MB)


@dataclass(frozen=True)
class _Finder:
    """Looks at the start of each file, to learn how it must be read."""

    options: ReadOptions
    stream_format: str
    spool: Callable[[str], Path]
    on_error: Callable[[KeyfoldError], None]

    @contextmanager
    def going_on(self) -> Iterator[None]:
        try:
            yield
        except KeyfoldError as error:
            self.on_error(error)

    def files(self, entry: Location, glob: str) -> list[InputFile]:
        with self.going_on():
            file = _as_it_is(entry, self.spool)
            if self.options.format == "binary" and not glob:
                return [replace(file, format="binary")]
            with naming_errors(file.name), file.path.open("rb") as stored:
                head = stored.read(signatures.HEAD_SIZE)
                if signatures.is_zip(head, file.name):
                    return list(self._members(file, stored, glob))
                return [self._identified(file, stored, head)]
        return []

    def _members(self, archive: InputFile, stored: BinaryIO, glob: str) -> Iterator[InputFile]:
        from keyfold.storage import archives  # which most jobs needn't wait for

        members = archives.members(stored)
        if kind := signatures.of_zip(archive.name, {member.name for member in members}):
            yield self._as_asked(replace(archive, not_text=kind))
            return
        if not (members := archives.matching(members, glob)):
            lacks = f"file that matches {printable(glob)}" if glob else "files to read"
            raise NoSuchInput(f"The zip archive {printable(archive.name)} holds no {lacks}.")
        for member in members:
            name = f"{archive.name}/{member.name}"
            file = replace(archive, name=name, size=member.size, member=member)
            with self.going_on(), naming_errors(name), member.open(stored) as content:
                yield self._identified(file, content, content.read(signatures.HEAD_SIZE))

    def _identified(self, file: InputFile, content: BinaryIO, head: bytes) -> InputFile:
        if self.options.format == "binary":
            return replace(file, format="binary")
        if codec := compression.of(head, file.name):
            content.seek(0)
            head = io.BufferedReader(codec.open(content), 1).read(signatures.HEAD_SIZE)
        kind = signatures.of(head, file.name, self.options.encoding)
        return self._as_asked(replace(file, compression=codec, not_text=kind))

    def _as_asked(self, file: InputFile) -> InputFile:
        format, kind = self._format(file), file.not_text
        if format not in COLUMNAR:
            return replace(file, format=format, encoding=self.options.encoding)
        if kind and kind.format != format and kind is not signatures.UNKNOWN:
            file.require_text()
        return replace(file if file.splittable else self._unpacked(file), format=format)

    def _format(self, file: InputFile) -> str:
        options, format = self.options, format_of(file.name)
        is_for_text = options.pattern or options.record_start is not None
        if is_for_text and not (options.one_of_several and format != "text"):
            format = "text"
        elif format == "text":
            is_a_stream = not (file.version or (file.member and extension(file.name)))
            format = self.stream_format if is_a_stream else format
            format = "csv" if options.delimiter and format == "text" else format
        return options.format or format

    def _unpacked(self, file: InputFile) -> InputFile:
        """Columns can't be read from start to end, so their reader gets a copy."""
        if not (copy := self.spool(file.name)).exists():
            with file.open() as content:
                _save(content, copy)
        path, size = LocalPath(str(copy)).absolute(), copy.stat().st_size
        return InputFile(file.name, path, size, None, not_text=file.not_text)
