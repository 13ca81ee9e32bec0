"""From the names that a user gives to the files that get read."""

import codecs
import io
import re
import shutil
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from keyfold.errors import KeyfoldError, NoSuchInput, cannot, in_scratch
from keyfold.options import MB, ReadOptions
from keyfold.storage import compression, listing, signatures
from keyfold.storage.files import STANDARD_INPUT, STANDARD_STREAM, InputFile, naming_errors
from keyfold.storage.formats import COLUMNAR, extension, format_of
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location
from keyfold.storage.versions import Version
from keyfold.wording import printable

A = TypeVar("A")
B = TypeVar("B")

_REQUESTS_AT_ONCE = 10
_WORTH_TASKS = 32
"""The driver opens no more remote files than this itself."""

Entry = tuple[Location, str]
"""A file that is listed but not opened, and the glob for its members, as in `a.zip/*.csv`."""

InTasks = Callable[[Callable[[Sequence[Entry]], Sequence[Any]], Sequence[Entry]], Generator[Any]]
"""Has tasks call a function, which gives a result for each of some entries."""


def _fail(error: KeyfoldError) -> None:
    raise error


def find(
    names: list[str],
    options: ReadOptions,
    stream_format: str,
    spool: Callable[[str], Path],
    on_error: Callable[[KeyfoldError], None] = _fail,
    in_tasks: InTasks | None = None,
) -> list[InputFile]:
    """The files behind names of files, folders, globs and zips, in reading order.

    A pipe can be read only once, so it is first copied to the path that `spool` gives for it.
    Its format is `stream_format`, unless its name or the options say otherwise.
    If `on_error` returns, the file that can't be read is left out.
    """
    finder = Finder(options, stream_format, spool, on_error)
    return finder.opened(listed(names, on_error), _itself, in_tasks)


def _itself(file: InputFile) -> InputFile:
    return file


def find_as_they_are(names: list[str], spool: Callable[[str], Path]) -> list[InputFile]:
    """As `find`, but no file is looked into: none is decompressed, unpacked or refused."""
    lister = _lister(names)
    return [_as_it_is(entry, spool) for name in names for entry in _expanded(name, lister)]


def for_each(function: Callable[[A], B], files: Sequence[A], are_remote: bool) -> list[B]:
    """Looking at a remote file is mostly waiting for answers, so several go at once."""
    if not are_remote:
        return list(map(function, files))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        context = copy_context()  # which says where warnings are gathered
        return list(threads.map(lambda file: context.copy().run(function, file), files))


def _lister(names: Sequence[str]) -> listing.Lister:
    lister, urls = listing.Lister(), [name for name in names if "://" in name]
    for_each(lister.look_up, urls, are_remote=len(urls) > 1)
    return lister


def _expanded(name: str, lister: listing.Lister) -> list[Location]:
    return [LocalPath(name)] if name == STANDARD_STREAM else lister.expand(name)


def listed(names: Sequence[str], on_error: Callable[[KeyfoldError], None] = _fail) -> list[Entry]:
    entries, lister = [], _lister(names)
    for name in names:
        try:
            entries += _entries(name, lister)
        except KeyfoldError as error:
            on_error(error)
    return entries


def _entries(name: str, lister: listing.Lister) -> list[Entry]:
    try:
        return [(entry, "") for entry in _expanded(name, lister)]
    except NoSuchInput:
        if into := re.fullmatch(r"(.*\.zip)/(.*)", name, re.IGNORECASE | re.DOTALL):
            with suppress(NoSuchInput):
                if zips := [e for e in lister.expand(into[1]) if e.name.lower().endswith(".zip")]:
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


def _no_spool(name: str) -> Path:
    raise KeyfoldError("Only the driver can keep a copy of a file.")


@dataclass(frozen=True)
class Finder:
    """Looks at the start of each file, to learn how it must be read."""

    options: ReadOptions
    stream_format: str
    spool: Callable[[str], Path]
    on_error: Callable[[KeyfoldError], None] = _fail

    def opened(
        self,
        entries: Sequence[Entry],
        then: Callable[[InputFile], B],
        in_tasks: InTasks | None = None,
    ) -> list[B]:
        """What `then` makes of each file, while the start of that file is still in memory.

        Remote files are tried all at once, by tasks if they are many. The driver does again what
        failed there, so errors come in the order of the files. Local ones are all its own: a file
        of that name on another machine may be another.
        """
        remote = [entry for entry in entries if not isinstance(entry[0], LocalPath)]
        attempt = partial(Finder(self.options, self.stream_format, _no_spool)._attempts, then)
        tried: Generator[list[B] | None]
        if in_tasks and len(remote) > _WORTH_TASKS:
            tried = in_tasks(attempt, remote)
        else:
            tried = (own for own in (attempt(remote) if len(remote) > 1 else ()))
        found = []
        with closing(tried):
            for entry in entries:
                own = None if isinstance(entry[0], LocalPath) else next(tried, None)
                found += self._files(*entry, then) if own is None else own
            next(tried, None)  # or the engine would take its tasks for abandoned
        return found

    def _attempts(
        self, then: Callable[[InputFile], B], entries: Sequence[Entry]
    ) -> list[list[B] | None]:
        def attempt(entry: Entry) -> list[B] | None:
            with suppress(KeyfoldError):
                return self._files(*entry, then)
            return None

        return for_each(attempt, entries, are_remote=True)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """An error goes to `on_error`. If that returns, the other files are still read."""
        try:
            yield
        except KeyfoldError as error:
            self.on_error(error)

    def _files(self, entry: Location, glob: str, then: Callable[[InputFile], B]) -> list[B]:
        with self._reporting_errors():
            file = _as_it_is(entry, self.spool)
            if self.options.format == "binary" and not glob:
                return [then(replace(file, format="binary"))]
            with file.kept_in_memory():
                with naming_errors(file.name), file.open() as stored:
                    head = stored.read(signatures.HEAD_SIZE)
                    if signatures.is_zip(head, file.name):
                        files = list(self._members(file, stored, glob))
                    else:
                        files = [self._identified(file, stored, head)]
                return list(map(then, files))
        return []

    def _members(self, archive: InputFile, stored: BinaryIO, glob: str) -> Iterator[InputFile]:
        from keyfold.storage import archives  # which most jobs needn't wait for

        members = archives.members(stored)
        if kind := signatures.of_zip(archive.name, {member.name for member in members}):
            yield self._as_asked(archive, not_text=kind)
            return
        if not (members := archives.matching(members, glob)):
            lacks = f"file that matches {printable(glob)}" if glob else "files to read"
            raise NoSuchInput(f"The zip archive {printable(archive.name)} holds no {lacks}.")
        for member in members:
            name = f"{archive.name}/{member.name}"
            file = replace(archive, name=name, size=member.size, member=member)
            with self._reporting_errors(), naming_errors(name), member.open(stored) as content:
                yield self._identified(file, content, content.read(signatures.HEAD_SIZE))

    def _identified(self, file: InputFile, content: BinaryIO, head: bytes) -> InputFile:
        if self.options.format == "binary":
            return replace(file, format="binary")
        if codec := compression.of(head, file.name):
            content.seek(0)
            head = io.BufferedReader(codec.open(content), 1).read(signatures.HEAD_SIZE)
        kind = signatures.of(head, file.name, self.options.encoding)
        has_mark = None if self.options.encoding else head.startswith(codecs.BOM_UTF8)
        return self._as_asked(file, compression=codec, not_text=kind, has_mark=has_mark)

    def _as_asked(self, file: InputFile, **found: Any) -> InputFile:
        format, kind = self._format(file), found["not_text"]
        if format not in COLUMNAR:
            return replace(file, format=format, encoding=self.options.encoding, **found)
        file = replace(file, **found)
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
