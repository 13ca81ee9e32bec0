"""The one interface to a file or folder, whether it is on this machine, on HDFS or on S3."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, Self

SUCCESS_MARKER, PENDING_MARKER = "_SUCCESS", "_PENDING"
STAGING_PREFIX = ".keyfold-"
LOCK = f"{STAGING_PREFIX}lock"
WHOLE = ""
"""The name of the one file of an output that is no folder."""

Stamp = tuple[Any, ...]
"""A file's size, and then what differs once it has changed."""


class Location(ABC):
    """Its `str` is the name as the user wrote it. Methods that `Path` has mean the same here."""

    path: str

    @property
    def local(self) -> Path | None:
        """Its path on this machine. Without one, each look at it takes a request."""
        return None

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> Self:
        return self._at(os.path.dirname(self.path))

    def __truediv__(self, name: str) -> Self:
        needs_a_slash = self.path and not self.path.endswith("/")
        return self._at(f"{self.path}/{name}" if needs_a_slash else self.path + name)

    def is_file(self) -> bool:
        return self._type() == "file"

    def is_dir(self) -> bool:
        return self._type() == "directory"

    def exists(self) -> bool:
        return self._type() is not None

    @abstractmethod
    def _at(self, path: str) -> Self:
        """Another path on the same storage."""

    @abstractmethod
    def _type(self) -> str | None:
        """In fsspec's words: file, directory or other."""

    @abstractmethod
    def absolute(self) -> Self:
        """For later use: it depends on no working folder, and on no earlier listing."""

    @abstractmethod
    def resolve(self) -> Self: ...

    @abstractmethod
    def stamp(self) -> Stamp: ...

    @abstractmethod
    def iterdir(self) -> list[Self]: ...

    @abstractmethod
    def matches(self) -> Iterable[Self]:
        """What it matches as a pattern, by the rules of `glob.glob`."""

    @abstractmethod
    def open(self, mode: str) -> BinaryIO: ...

    @abstractmethod
    def try_writing(self, is_folder: bool) -> None:
        """Fail as `staged` would, now or at its commit, if that can be foreseen."""

    @abstractmethod
    def staged(self, accepted: Mapping[str, str], is_folder: bool) -> AbstractContextManager[Self]:
        """A staging folder, whose accepted attempts replace this file or folder if all goes well.

        By then, `accepted` must name an attempt for each file of the output.
        """

    @abstractmethod
    def new_staging_folder(self, is_folder: bool) -> Self:
        """One from which files can be put here."""

    @abstractmethod
    def publish(self, targets: Mapping[str, Self]) -> None:
        """Put some attempts of this staging folder in their places. Each appears at once."""

    @abstractmethod
    def unlink(self) -> None:
        """It may be missing."""

    @abstractmethod
    def remove_tree(self) -> None: ...

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Be this folder's only writer, or fail at once."""

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return file.read()

    def looked_up(self) -> Self:
        """If it is a remote file, one that can tell its type and stamp without more requests."""
        return self

    def listed_deeply(self) -> Self:
        """If one listing can give all that is below it, a folder that needs no further one."""
        return self

    def as_folder(self) -> Self:
        """What its name means with a slash at the end."""
        return self

    def require_committed(self) -> None:
        """Refuse a folder in which a commit is under way. One that renames is never seen."""
        return

    def committed_entries(self) -> list[Self]:
        """`iterdir` for a reader, with the same refusal."""
        return self.iterdir()

    def files(self) -> Iterator[str]:
        """The names, within this folder, of all that replacing it would destroy."""
        for entry in self.iterdir():
            if not entry._is_disposable():
                is_folder = entry.is_dir() and not (entry.local and entry.local.is_symlink())
                inner = (f"{entry.name}/{name}" for name in entry.files())
                yield from inner if is_folder else [entry.name]

    def _is_disposable(self) -> bool:
        return self.name in (".DS_Store", LOCK)
