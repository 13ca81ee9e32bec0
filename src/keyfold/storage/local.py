"""Files on this machine."""

import glob
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self, cast

from keyfold.storage.file_system import FileSystemPath
from keyfold.storage.location import Stamp


@dataclass(frozen=True)
class LocalPath(FileSystemPath):
    path: str
    """A `Path` would drop the `./` that the user wrote, and is slow to make."""

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(os.path.join(self.path, name))

    @property
    def local(self) -> Path:
        return Path(self.path)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> Self:
        return type(self)(os.path.dirname(self.path))

    def absolute(self) -> Self:
        return type(self)(str(self.local.absolute()))

    def resolve(self) -> Self:
        return type(self)(os.path.realpath(self.path))

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def is_dir(self) -> bool:
        return os.path.isdir(self.path)

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def stamp(self) -> Stamp:
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def has_changed(self, stamp: Stamp) -> bool:
        """A log may well grow while it is read."""
        return bool(self.stamp()[0] < stamp[0])

    def iterdir(self) -> list[Self]:
        return [self / name for name in os.listdir(self.path)]

    def matches(self) -> list[Self]:
        return list(map(type(self), glob.glob(self.path, recursive=True)))

    def open(self, mode: str) -> BinaryIO:
        return cast(BinaryIO, open(self.path, mode))

    def mkdir(self, private: bool = False) -> None:
        os.makedirs(self.path, 0o700 if private else 0o777, exist_ok=True)

    def replace(self, target: Self) -> None:
        os.replace(self.path, target.path)

    def remove_tree(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def inherit_mode(self, old: Self) -> None:
        if old.exists():
            shutil.copymode(old.path, self.path)
