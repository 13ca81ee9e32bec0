"""Whether a file still holds what it held when the run was planned."""

import os
import zlib
from dataclasses import dataclass
from functools import lru_cache

from keyfold.errors import KeyfoldError, cannot
from keyfold.options import KB, MB
from keyfold.storage.location import Location, Stamp
from keyfold.wording import printable

_SAMPLES, _SAMPLE_SIZE = 16, 4 * KB


class NeedsChecksum(KeyfoldError):
    """An executor has a copy of a local file, which only the whole content can vouch for."""


@dataclass(frozen=True)
class Version:
    stamp: Stamp

    @staticmethod
    def of(path: Location) -> "Version":
        stamp = path.stamp()
        if not path.local:
            return Version(stamp)
        status, checksum = os.stat(path.path), _checksum(path, stamp[0])
        return LocalVersion(stamp, status.st_ino, _access(status), checksum)

    @property
    def size(self) -> int:
        return int(self.stamp[0])

    def is_at(self, path: Location) -> bool:
        return path.stamp() == self.stamp


@dataclass(frozen=True)
class LocalVersion(Version):
    """A log may well grow while it is read. Then it still holds this version, at its start.

    `chmod` and `ln` move only the time of change. So does a rewrite that puts back the time of
    modification, so that is excused only if the permissions, owner or links differ too.
    """

    inode: int
    access: tuple[int, ...]
    checksum: int

    def is_at(self, path: Location) -> bool:
        if (stamp := path.stamp()) == self.stamp:
            return True
        status = os.stat(path.path)
        is_excused = stamp[:2] == self.stamp[:2] and _access(status) != self.access
        may_hold_it = status.st_ino == self.inode and (stamp[0] > self.size or is_excused)
        return may_hold_it and _checksum(path, self.size) == self.checksum

    def for_executors(self, path: Location, with_checksum: bool) -> "DriversVersion":
        """The checksum takes a pass over the file, so it waits until an executor asks for it."""
        whole, has_grown = None, False
        if with_checksum:
            try:
                whole, has_grown = _whole_checksum(path, self), path.stamp()[0] > self.size
                if not self.is_at(path):
                    raise cannot("read", path, "it changed while the job was running")
            except OSError as error:
                raise cannot("read", path, error) from None
        return DriversVersion(self.stamp, self, os.uname().nodename, whole, has_grown)


@dataclass(frozen=True)
class DriversVersion(Version):
    """On an executor, the path may lead to the driver's file, or to a copy that may be stale.

    Only the file itself has the driver's time of change. Anything else is compared in full, since
    a copy that keeps the size, the time of modification and the samples may still differ.
    """

    original: LocalVersion
    machine: str
    whole_checksum: int | None
    has_grown: bool

    def is_at(self, path: Location) -> bool:
        """Raises for a copy that differs, since that needs other advice than a change does."""
        stamp, inode = path.stamp(), os.stat(path.path).st_ino
        has_its_inode = inode == self.original.inode
        if has_its_inode and (stamp == self.stamp or os.uname().nodename == self.machine):
            return self.original.is_at(path)
        if _is_a_true_copy(self, path, stamp, inode):
            return True
        raise KeyfoldError(
            f"{printable(str(path))} on {printable(os.uname().nodename)} isn't the file that the "
            f"driver has on {printable(self.machine)}: it is a stale copy, or it has changed.\n"
            "Copy it there again, or use hdfs://, s3:// or a path that all machines share."
        )


_true_copies: dict[tuple[DriversVersion, Location], Version] = {}
"""Each is read in full once by a process, and then watched like any file."""


def _is_a_true_copy(version: DriversVersion, path: Location, stamp: Stamp, inode: int) -> bool:
    if (known := _true_copies.get((version, path))) and known.is_at(path):
        return True
    if stamp[0] < version.size or _checksum(path, version.size) != version.original.checksum:
        return False
    copy = Version.of(path)
    if stamp != version.stamp:  # some shared file systems give a file another inode on each machine
        if version.whole_checksum is None:
            host = printable(os.uname().nodename)
            raise NeedsChecksum(f"{printable(str(path))} on {host} may be a stale copy.")
        may_be_longer = version.has_grown or inode == version.original.inode
        if copy.size > version.size and not may_be_longer:
            return False
        if _checksum_of_all(path, version.size) != version.whole_checksum or not copy.is_at(path):
            return False
    _true_copies[version, path] = copy
    return True


@lru_cache(maxsize=100_000)
def _whole_checksum(path: Location, version: Version) -> int:
    return _checksum_of_all(path, version.size)


def _checksum_of_all(path: Location, size: int) -> int:
    checksum = 0
    with open(path.path, "rb") as file:
        while data := file.read(min(size, MB)):
            checksum, size = zlib.crc32(data, checksum), size - len(data)
    return checksum


def _access(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mode, status.st_uid, status.st_gid, status.st_nlink


def _checksum(path: Location, size: int) -> int:
    """Of samples from the first byte to the last of so many. They cover a small file."""
    last, checksum = max(size - _SAMPLE_SIZE, 0), 0
    step = max(-(-last // (_SAMPLES - 1)), _SAMPLE_SIZE)
    with open(path.path, "rb", buffering=0) as file:
        for start in (*range(0, last, step), last):
            checksum = zlib.crc32(os.pread(file.fileno(), min(size, _SAMPLE_SIZE), start), checksum)
    return checksum
