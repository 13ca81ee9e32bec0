"""Files on this machine."""

import errno
import glob
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO, Self, cast

from keyfold.errors import cannot
from keyfold.storage.file_system import FileSystemPath
from keyfold.storage.location import Stamp


@dataclass(frozen=True)
class LocalPath(FileSystemPath):
    path: str
    """A `Path` would drop the `./` that the user wrote, and is slow to make."""
    _listed_as_file: bool = field(default=False, compare=False, repr=False)
    """Its folder's listing said so, which saves asking for each file."""

    def __str__(self) -> str:
        return self.path

    @property
    def local(self) -> Path:
        return Path(self.path)

    def _at(self, path: str) -> Self:
        return type(self)(path)

    def _type(self) -> str | None:
        if self._listed_as_file:
            return "file"
        try:
            mode = os.stat(self.path).st_mode
        except (OSError, ValueError):
            return None
        return "file" if S_ISREG(mode) else "directory" if S_ISDIR(mode) else "other"

    def absolute(self) -> Self:
        parts = os.path.join("" if self.path[:1] == "/" else os.getcwd(), self.path).split("/")
        return self._at("/" + "/".join(part for part in parts if part not in ("", ".")))

    def resolve(self) -> Self:
        return self._at(os.path.realpath(self.path))

    def stamp(self) -> Stamp:
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def iterdir(self) -> list[Self]:
        with os.scandir(self.path) as entries:
            return [type(self)(each.path, each.is_file(follow_symlinks=False)) for each in entries]

    def matches(self) -> list[Self]:
        found = glob.glob(self.path, recursive=True)  # for `a/**` it gives `a/`, folder or not
        return [self._at(path) for path in found if not path.endswith("/") or os.path.isdir(path)]

    def open(self, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(self.path, mode))

    def try_writing(self, is_folder: bool) -> None:
        if os.path.ismount(self.path):
            raise OSError(errno.EBUSY, "a mount point can't be replaced. Name a place inside one")
        if self.is_dir() and not os.access(self.path, os.W_OK):  # it couldn't be moved aside
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        super().try_writing(is_folder)

    def mkdir(self, private: bool = False) -> None:
        os.makedirs(self.path, 0o700 if private else 0o777, exist_ok=True)

    def replace(self, target: Self) -> None:
        os.replace(self.path, target.path)

    def unlink(self) -> None:
        self.local.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system ends the lock with the process, so a killed writer leaves none."""
        if sys.platform == "win32":
            raise cannot("write", self, "Windows can't lock a folder", "Run keyfold under WSL.")
        import fcntl

        folder = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                advice = "Try again when it has finished."
                raise cannot("write", self, "another job is changing it", advice) from None
            yield
        finally:
            fcntl.flock(folder, fcntl.LOCK_UN)  # a forked worker may still have it open
            os.close(folder)

    def remove_tree(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def inherit_mode(self, old: Self) -> None:
        if old.exists():
            shutil.copymode(old.path, self.path)
