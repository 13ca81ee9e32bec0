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

    def inherit_mode(self, old: Self) -> None:
        """Take on the permissions of what it is about to replace, where those are ours to set."""

    def try_writing(self, is_folder: bool) -> None:
        staging = self.new_staging_folder(is_folder)
        try:  # a name may be too long
            (staging / self.path[len(staging.parent.path) :].lstrip("/")).mkdir()
        finally:
            staging.remove_tree()

    def new_staging_folder(self, is_folder: bool) -> Self:
        beside = self.parent  # a rename is atomic only within one file system
        while not beside.exists():
            beside = beside.parent
        staging = beside / (STAGING_PREFIX + os.urandom(8).hex())
        staging.mkdir(private=True)
        return staging

    def publish(self, targets: Mapping[str, Self]) -> None:
        for folder in {target.parent for target in targets.values()}:
            folder.mkdir()
        for attempt, target in targets.items():
            (self / attempt).replace(target)

    @contextmanager
    def staged(self, accepted: Mapping[str, str], is_folder: bool) -> Iterator[Self]:
        staging = self.new_staging_folder(is_folder)
        old = staging / "old"
        try:
            yield staging
            new = staging / accepted.get(WHOLE, "new")
            if WHOLE not in accepted:
                staging.publish({attempt: new / name for name, attempt in accepted.items()})
            self.parent.mkdir()
            new.inherit_mode(self)
            if self.is_dir():
                self.replace(old)
            new.replace(self)
        finally:
            if old.exists() and not self.exists():
                old.replace(self)
            staging.remove_tree()
