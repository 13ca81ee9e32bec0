"""The commit on a file system, where a rename puts a whole folder in place at once."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from keyfold.storage.location import STAGING_PREFIX, WHOLE, Location


class FileSystemPath(Location):
    @abstractmethod
    def mkdir(self, private: bool = False) -> None:
        """With its parents, unless it exists."""

    @abstractmethod
    def replace(self, target: Self) -> None: ...

    @abstractmethod
    def remove_tree(self) -> None: ...

    def inherit_mode(self, old: Self) -> None:
        """Take on the permissions of what it is about to replace, where those are ours to set."""

    def try_writing(self, is_folder: bool) -> None:
        staging = self._new_staging_folder()
        try:  # a name may be too long
            (staging / self.path[len(staging.parent.path) :].lstrip("/")).mkdir()
        finally:
            staging.remove_tree()

    def _new_staging_folder(self) -> Self:
        beside = self.parent  # a rename is atomic only within one file system
        while not beside.exists():
            beside = beside.parent
        staging = beside / (STAGING_PREFIX + os.urandom(8).hex())
        staging.mkdir(private=True)
        return staging

    @contextmanager
    def staged(self, accepted: Mapping[str, str], is_folder: bool) -> Iterator[Self]:
        staging = self._new_staging_folder()
        old = staging / "old"
        try:
            yield staging
            new = staging / accepted.get(WHOLE, "new")
            if WHOLE not in accepted:
                for folder in {(new / name).parent for name in accepted}:
                    folder.mkdir()
                for name, attempt in accepted.items():
                    (staging / attempt).replace(new / name)
            self.parent.mkdir()
            new.inherit_mode(self)
            if self.is_dir():
                self.replace(old)
            new.replace(self)
        finally:
            if old.exists() and not self.exists():
                old.replace(self)
            staging.remove_tree()
