"""An input file, which is read in the version that the run found."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, BinaryIO, cast

from keyfold.errors import KeyfoldError, cannot, printable
from keyfold.storage import signatures
from keyfold.storage.compression import Compression
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location
from keyfold.storage.streams import CheckedFile, DecodedFile
from keyfold.storage.versions import Version

if TYPE_CHECKING:
    from keyfold.storage.archives import Member

STANDARD_STREAM, STANDARD_INPUT = "-", "standard input"
ENCODING_ADVICE = "If the file isn't UTF-8, name its encoding, such as --encoding cp1252."
SHARING_ADVICE = "On a cluster, use hdfs://, s3:// or a path that all machines share."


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
        try:
            file = cast(io.BufferedReader, self.path.open("rb"))
        except OSError as error:
            raise _unreadable(self.name, error) from None
        with file:
            stored = self._checked(file)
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

    def _checked(self, file: io.BufferedReader) -> io.BufferedReader:
        if not (self.version and isinstance(self.path, LocalPath)):
            self.require_unchanged()  # a remote file, once it is open, gives only that version
            return file
        # A reader of lines knows where to stop in a file that has grown. A codec doesn't.
        end = None if self.splittable else self.version.size or None
        return io.BufferedReader(CheckedFile(file.raw, self.require_unchanged, end))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For a library that reads `path` itself. Names this file in whatever goes wrong."""
        with self.watched(), naming_errors(self.name):
            yield

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Fails at its end if a local file has changed, which explains any other error."""
        check = self.require_unchanged if isinstance(self.path, LocalPath) else lambda: None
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
        named = cannot("read", name, "it is gone, or not on this machine", SHARING_ADVICE)
    else:
        named = cannot("read", name, error)
    return UnreadableFile(*named.args)
