"""A checkpoint's files, and why they can be trusted, though they hold pickles.

A file is a run of records. Each is its length, its bytes, and a signature that also covers the
file's name and the record's place. A folder on a disk is trusted for its owner, so its key is empty
and the signatures only show damage.
"""

import hashlib
import hmac
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import BinaryIO, Self, cast

from keyfold.errors import KeyfoldError, cannot, reporting_full_disk
from keyfold.options import MB
from keyfold.storage.file_system import FileSystemPath
from keyfold.storage.files import SHARING_ADVICE
from keyfold.storage.location import Location
from keyfold.storage.names import located
from keyfold.warning import warn
from keyfold.wording import printable

FORMAT_VERSION = 3
KEY_VARIABLE = "KEYFOLD_CHECKPOINT_KEY"
_SHORTEST_KEY = 16
_PIECE = 16 * MB
_FIRST_READ = 4 * MB
"""So that one request gets a small entry, with its list of thousands of imported modules."""


class Damaged(Exception):
    """A record isn't as it was written, or someone without the key wrote it."""


class CheckedRecords:
    """Those of one open file, which is either written or read, from its start."""

    def __init__(self, file: BinaryIO, name: str, key: bytes) -> None:
        self._file, self._name, self._key, self._count = file, name, key, 0

    def write(self, data: bytes) -> bytes:
        """Gives its digest."""
        digest = hashlib.sha256(data).digest()
        self._file.writelines([len(data).to_bytes(8), data, self._signature(digest)])
        return digest

    def copy(self, target: BinaryIO) -> bytes:
        """Gives the next one's digest. What it has written must not be used if it raises."""
        left, digest = int.from_bytes(self._file.read(8)), hashlib.sha256()
        while left and (data := self._file.read(min(left, _PIECE))):
            digest.update(data)
            target.write(data)
            left -= len(data)
        signature = self._signature(digest.digest())
        if not hmac.compare_digest(signature, self._file.read(len(signature))):
            raise Damaged
        return digest.digest()

    def _signature(self, digest: bytes) -> bytes:
        self._count += 1
        return hmac.digest(self._key, f"{self._name} {self._count} ".encode() + digest, "sha256")


@dataclass(frozen=True)
class CheckpointFolder:
    """The entries of one set of tasks, or the folder that holds all such sets."""

    top: Location
    key: bytes = field(repr=False)
    work: str = ""

    @classmethod
    def opened(cls, name: str) -> Self:
        # The name keeps it from being read, should it lie among the input.
        top = (located(name) / f"_tasks-{FORMAT_VERSION}").absolute()
        if not top.local:
            top.try_writing(is_folder=True)
            return cls(top, _key())
        try:
            top.local.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise cannot("keep a checkpoint in", name, error) from None
        (folder := cls(top, b"")).require_own()
        return folder

    @property
    def key_name(self) -> str:
        """Tells the entries of other keys by their names."""
        return hmac.new(self.key, b"name", "sha256").hexdigest()[:8]

    def of_work(self, work: str) -> Self:
        return replace(self, work=work)

    def names(self) -> list[str]:
        """From one listing. A local folder is made here, so tasks can tell that they share it."""
        folder = self.top / self.work
        if folder.local:
            with self._reporting_full_disk():
                folder.local.mkdir(exist_ok=True)
        entries = folder.iterdir() if folder.is_dir() else []
        return [entry.name for entry in entries if not entry.name.startswith(".")]

    def require_own(self) -> None:
        """Each machine must check: the path may lead to another folder there."""
        if not (top := self.top.local):
            return
        place = f"{printable(str(top))} on {printable(socket.gethostname())}"
        if not os.path.isdir(top / self.work):
            raise KeyfoldError(f"A task can't reach the checkpoint {place}. {SHARING_ADVICE}")
        status = top.stat()
        if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            raise KeyfoldError(
                f"Others can write to {place}, and a checkpoint can hold code. "
                "Choose a folder of your own."
            )

    @contextmanager
    def reading(self, name: str) -> Iterator[CheckedRecords]:
        with (self.top / self.work / name).open("rb") as file:
            buffered = BufferedReader(cast(RawIOBase, file), _FIRST_READ)
            yield CheckedRecords(buffered, f"{self.work}/{name}", self.key)

    @contextmanager
    def writing(self, name: str) -> Iterator[CheckedRecords]:
        """Attempts at one task may write at once. The last to finish stays, whole."""
        target = self.top / self.work / name
        if not isinstance(target, FileSystemPath):  # an object appears at once
            with target.open("wb") as file:
                yield CheckedRecords(file, f"{self.work}/{name}", self.key)
            return
        attempt = target.parent / f".{os.urandom(8).hex()}"
        try:
            with self._reporting_full_disk():
                with attempt.open("wb") as file:
                    yield CheckedRecords(file, f"{self.work}/{name}", self.key)
                attempt.replace(target)
        except BaseException:
            with suppress(KeyfoldError):
                attempt.local.unlink(missing_ok=True) if attempt.local else attempt.remove_tree()
            raise

    def _reporting_full_disk(self) -> AbstractContextManager[None]:
        return reporting_full_disk(f"the checkpoint in {self.top.parent}")


def _key() -> bytes:
    """The user's own, which is made when it is first needed."""
    source, key = KEY_VARIABLE, os.fsencode(os.environ.get(KEY_VARIABLE, ""))
    if not key:
        settings = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        source = str(path := Path(settings, "keyfold", "checkpoint-key"))
        try:
            if not path.exists():
                _make_key(path)
            key = path.read_bytes()
        except OSError as error:
            advice = f"Set {KEY_VARIABLE} to a long secret."
            raise cannot("keep the checkpoint's key in", path, error, advice) from None
    if len(key := key.strip()) < _SHORTEST_KEY:
        raise KeyfoldError(f"{printable(source)} needs at least {_SHORTEST_KEY} characters.")
    return key


def _make_key(path: Path) -> None:
    """A link, unlike a rename, leaves the key that another run has made meanwhile."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as file, suppress(FileExistsError):
        print(os.urandom(32).hex(), file=file, flush=True)
        os.link(file.name, path)
        warn(
            f"Checkpoints on S3 and HDFS are signed with a new key, in {printable(str(path))}.\n"
            f"To go on from another machine, set {KEY_VARIABLE} there to that file's content."
        )
