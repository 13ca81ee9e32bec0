"""An input file, which is read in the version that the run found."""

from __future__ import annotations

import hashlib
import io
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, BinaryIO, cast

from keyfold.errors import KeyfoldError, cannot
from keyfold.options import KB, MB
from keyfold.storage import signatures
from keyfold.storage.compression import Compression
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location
from keyfold.storage.ranges import LEAST_READ, Piece, RangeReader
from keyfold.storage.streams import CheckedFile, DecodedFile
from keyfold.storage.versions import Version
from keyfold.wording import printable

if TYPE_CHECKING:
    from keyfold.storage.archives import Member
    from keyfold.storage.bzip2_blocks import Bzip2Content
    from keyfold.storage.remote import Url

STANDARD_STREAM, STANDARD_INPUT = "-", "standard input"
ENCODING_ADVICE = "If the file isn't UTF-8, name its encoding, such as --encoding cp1252."
SHARING_ADVICE = "On a cluster, use hdfs://, s3:// or a path that all machines share."

SMALLEST_BZIP2_SPLIT = 32 * KB
_SMALL_LOCAL, _SMALL_REMOTE = 64 * KB, 1 * MB
"""A file of this size is read whole in about the time that it takes to read two parts of it."""


@dataclass(slots=True)
class _Kept:
    """What has been read of a file, while that is kept. All copies of an `InputFile` share it."""

    pieces: list[Piece] | None = None


class UnreadableFile(KeyfoldError):
    """The fault lies with one file, so that others may still be read."""


@dataclass(frozen=True)
class InputFile:
    name: str
    """As the user would write it."""
    path: Location
    size: int
    version: Version | None
    """None if `path` is this run's own copy, as of a pipe."""
    format: str = "text"
    member: Member | None = None
    """Then `path` is the zip archive that holds it."""
    compression: Compression | None = None
    encoding: str | None = None
    not_text: signatures.NotText | None = None
    has_mark: bool | None = None
    """Whether it starts with a byte-order mark, if that is known."""
    _kept: _Kept = field(default_factory=_Kept, compare=False, repr=False)

    def __fingerprint__(self) -> object:
        return self.name, self.format, self.compression, self.encoding, self._identity

    @cached_property
    def _identity(self) -> object:
        if self.version:
            return str(self.path), self.version.stamp
        with self.open() if self.member else self.path.open("rb") as stream:
            return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").digest()

    def within(self, path: str) -> str:
        """A spelling of `path`, followed by the name within the archive if there is one."""
        return f"{path}/{self.member.name}" if self.member else path

    def tail(self, size: int) -> bytes:
        """The last bytes, if they can be had without reading the rest."""
        with self.open() as stream:
            is_cheap = self.splittable and stream.seek(max(self.size - size, 0))
            return stream.read(size) if is_cheap else b""

    @property
    def splittable(self) -> bool:
        """Whether reading can start at any byte."""
        return not (self.compression or self.encoding or self.member)

    @property
    def has_blocks(self) -> bool:
        """Whether it is bzip2, and reading can start at any block."""
        is_bzip2 = self.compression is not None and self.compression.name == "bzip2"
        return is_bzip2 and self.size > SMALLEST_BZIP2_SPLIT and not (self.encoding or self.member)

    @property
    def is_local(self) -> bool:
        return isinstance(self.path, LocalPath)

    @property
    def is_small(self) -> bool:
        return not self.member and self.size <= (_SMALL_LOCAL if self.is_local else _SMALL_REMOTE)

    @contextmanager
    def kept_in_memory(self) -> Iterator[None]:
        """Meanwhile a small file is read only once, and so are the ends of a remote one."""
        pieces = []
        if self.is_local and self.is_small and self.size:
            with naming_errors(self.name), open(self.path.path, "rb", buffering=0) as file:
                data = file.read(self.size + 1)
            self.require_unchanged()
            pieces = [(0, data)] * (len(data) == self.size)
        self._kept.pieces = pieces
        try:
            yield
        finally:
            self._kept.pieces = None

    def require_text(self) -> None:
        if kind := self.not_text:
            raise UnreadableFile(f"{printable(self.name)} is {kind.what}. {kind.advice}.")

    def require_unchanged(self) -> None:
        try:
            if not self.version or self.version.is_at(self.path):
                return
        except OSError as error:
            raise _unreadable(self.name, error) from None
        raise UnreadableFile(
            f"{printable(self.name)} changed while the job was running.\n"
            "Run the job again once nothing writes to the file, or run it on a copy."
        )

    @contextmanager
    def open(self, up_to_damage: bool = False) -> Iterator[io.BufferedReader]:
        """The file's content as UTF-8.

        With `up_to_damage`, a damaged file seems to end there, and fails once it is closed.
        """
        with self.open_stored() as stored:
            if self.splittable:
                yield stored
                return
            naming = partial(naming_errors, self.name)
            with naming():
                content = self.member.open(stored) if self.member else stored
                start = stored.tell()
                if self.compression:
                    content = cast(BinaryIO, self.compression.open(content))
                decoded = DecodedFile(
                    content, self.encoding, lambda: stored.tell() - start, naming, up_to_damage
                )
            with closing(decoded):
                yield cast(io.BufferedReader, io.BufferedReader(decoded))
            if decoded.damage:
                raise decoded.damage

    @contextmanager
    def open_blocks(
        self, start: int, stop: int | None, up_to_damage: bool
    ) -> Iterator[Bzip2Content]:
        """As `open`, between two positions in a file that `has_blocks`."""
        from keyfold.storage.bzip2_blocks import Bzip2Content

        with self.open_stored() as stored:
            naming = partial(naming_errors, self.name)
            yield (content := Bzip2Content(stored, start, stop, naming, up_to_damage))
        if content.damage:
            raise content.damage

    def open_stored(self) -> io.BufferedReader:
        """The bytes of `path`, in this version."""
        if self.version and not self.is_local:
            least = self.size if self.is_small else LEAST_READ
            fetch = partial(self._fetch, cast("Url", self.path).fetcher(self.version.stamp))
            ranges = RangeReader(self.version.size, fetch, self._kept.pieces, least)
            return io.BufferedReader(ranges, LEAST_READ)
        if self._kept.pieces:
            return io.BufferedReader(io.BytesIO(self._kept.pieces[0][1]))
        try:
            file = open(self.path.path, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _unreadable(self.name, error) from None
        if not self.version:
            return io.BufferedReader(file)
        # A reader of lines knows where to stop in a file that has grown. A codec doesn't.
        end = None if self.splittable else self.version.size or None
        return io.BufferedReader(CheckedFile(file, self.require_unchanged, end))

    def _fetch(self, fetch: Callable[[int, int], bytes], start: int, length: int) -> bytes:
        try:
            return fetch(start, length)
        except KeyfoldError:
            self.require_unchanged()  # which would explain it
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For a library that reads `path` itself. Names this file in whatever goes wrong."""
        with self.watched(), naming_errors(self.name):
            yield

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Fails at its end if a local file has changed, which explains any other error."""
        check = self.require_unchanged if self.is_local else lambda: None
        try:
            yield
        except Exception:
            check()
            raise
        check()


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except KeyfoldError:
        raise
    except Exception as error:  # the libraries' errors have no common base class
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> UnreadableFile:
    if isinstance(error, FileNotFoundError):
        host = printable(socket.gethostname())
        named = cannot("read", name, f"it is gone, or not on {host}", SHARING_ADVICE)
    else:
        named = cannot("read", name, error)
    return UnreadableFile(*named.args)
