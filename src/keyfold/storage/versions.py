"""Whether a file still holds what it held when the run was planned."""

import os
import zlib
from dataclasses import dataclass

from keyfold.options import KB
from keyfold.storage.location import Location, Stamp

_SAMPLES, _SAMPLE_SIZE = 16, 4 * KB


@dataclass(frozen=True)
class Version:
    stamp: Stamp

    @staticmethod
    def of(path: Location) -> "Version":
        stamp = path.stamp()
        if not path.local:
            return Version(stamp)
        status, checksum = os.stat(path.path), _checksum(path, stamp[0])
        return _LocalVersion(stamp, status.st_ino, _access(status), os.uname().nodename, checksum)

    @property
    def size(self) -> int:
        return int(self.stamp[0])

    def is_at(self, path: Location) -> bool:
        return path.stamp() == self.stamp


@dataclass(frozen=True)
class _LocalVersion(Version):
    """A log may well grow while it is read. Then it still holds this version, at its start.

    `chmod` and `ln` move only the time of change. So does a rewrite that puts back the time of
    modification, so that is excused only if the permissions, owner or links differ too.
    """

    inode: int
    access: tuple[int, ...]
    machine: str
    checksum: int

    def is_at(self, path: Location) -> bool:
        if (stamp := path.stamp()) == self.stamp:
            return True
        if (status := os.stat(path.path)).st_ino == self.inode:
            is_excused = stamp[:2] == self.stamp[:2] and _access(status) != self.access
            may_hold_it = stamp[0] > self.size or is_excused
        else:  # some shared file systems give a file other numbers and times on each machine
            may_hold_it = stamp[0] >= self.size and os.uname().nodename != self.machine
        return may_hold_it and _checksum(path, self.size) == self.checksum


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
