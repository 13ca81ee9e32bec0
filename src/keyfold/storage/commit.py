"""Output that appears whole or not at all: it is written to a staging folder, then committed.

Every attempt at a file has a random name. So tasks that are retried, or run twice at once, can't
harm each other, and only the attempts that the driver accepts become output.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

from keyfold.errors import KeyfoldError, UsageError, cannot, reporting_full_disk
from keyfold.storage.files import SHARING_ADVICE, STANDARD_STREAM
from keyfold.storage.location import PENDING_MARKER, SUCCESS_MARKER, WHOLE, Location
from keyfold.storage.names import located
from keyfold.wording import printable

FOLDER_FORMAT_VERSION = 1

_HADOOPS = re.compile(rf"part-\d{{5,}}|{SUCCESS_MARKER}|{PENDING_MARKER}")


class OutOfReach(KeyfoldError):
    """A task runs on a machine that doesn't have the output's folder."""


class StagingFolder(NamedTuple):
    """Where tasks write their attempts."""

    folder: Location

    @contextmanager
    def attempt(self) -> Iterator[tuple[str, BinaryIO]]:
        if (path := self.folder.local) and not os.access(path, os.W_OK):
            shown = printable(str(path.parent))
            raise OutOfReach(f"A task can't write in {shown}.\n{SHARING_ADVICE}")
        name = os.urandom(8).hex()
        with (self.folder / name).open("wb") as file:
            yield name, file

    def ignores_case(self) -> bool:
        """Whether its file system takes `A` and `a` for one name."""
        path = self.folder.local
        return bool(path and path.with_name(path.name.upper()).exists())


@dataclass(frozen=True)
class JobCommitter:
    staging: StagingFolder
    accepted: dict[str, str]
    """For each file of the output, the attempt that will be it."""

    @contextmanager
    def create(self, name: str = WHOLE) -> Iterator[BinaryIO]:
        """A file that the driver writes itself."""
        with self.staging.attempt() as (self.accepted[name], file):
            yield file


class Outputs:
    """What one run writes. Each output is committed when its context is left without an error."""

    def __init__(self) -> None:
        self._being_written: set[Location] = set()
        self._tried: set[Location] = set()

    def require_writable(self, name: str, overwrite: bool, as_hadoop: bool = False) -> None:
        """Planning may run tasks too, so this is worth asking before it."""
        _require_replaceable(name, overwrite, as_hadoop)
        if (target := located(name).resolve()) not in self._tried:
            try:
                target.try_writing(is_folder(name))
            except OSError as error:
                raise cannot("write", name, error) from None
            self._tried.add(target)

    @contextmanager
    def new_file(self, name: str, overwrite: bool) -> Iterator[BinaryIO]:
        if is_stream(name):
            with reporting_full_disk(name), open(name, "ab") as stream:
                yield stream
            return
        with self.committer(name, overwrite) as committer, committer.create() as file:
            yield file

    def new_report(self, name: str, flag: str, start: bytes) -> AbstractContextManager[BinaryIO]:
        """A file that replaces only one that starts as it does: `--stats data.csv` is a slip."""
        if name == STANDARD_STREAM or is_folder(name):
            raise UsageError(f"{flag} takes a file's name, which may be /dev/stderr.")
        if (old := located(name).resolve()).is_file() and not name.startswith("/dev/std"):
            with old.open("rb") as file:
                head = file.read(8192)
            if head and not re.match(start, head):
                raise UsageError(f"{flag} won't replace {printable(name)}: it holds other data.")
        return self.new_file(name, overwrite=True)

    @contextmanager
    def new_folder(
        self, name: str, overwrite: bool, as_hadoop: bool = False
    ) -> Iterator[JobCommitter]:
        """Hadoop's marker is empty, since people `cat out/*`. Its files are known by name."""
        name = os.path.join(name, "") if as_hadoop else name
        with self.committer(name, overwrite, as_hadoop) as committer:
            yield committer
            marker = b"" if as_hadoop else success_marker(committer.accepted)
            with committer.create(SUCCESS_MARKER) as file:
                file.write(marker)

    @contextmanager
    def committer(
        self, name: str, overwrite: bool, as_hadoop: bool = False
    ) -> Iterator[JobCommitter]:
        self.require_writable(name, overwrite, as_hadoop)
        target, accepted = located(name).resolve(), dict[str, str]()
        if target in self._being_written:
            raise UsageError(f"Two outputs are named {printable(name)}. They need different names.")
        with reporting_full_disk(name), ExitStack() as stack:
            self._being_written.add(target)
            stack.callback(self._being_written.discard, target)
            try:
                staging = stack.enter_context(target.staged(accepted, is_folder(name)))
            except OSError as error:
                raise cannot("write", name, error) from None
            yield JobCommitter(StagingFolder(staging), accepted)
            _require_replaceable(name, overwrite, as_hadoop)  # something may have appeared since


def success_marker(files: Iterable[str]) -> bytes:
    marker = {"keyfold_format": FOLDER_FORMAT_VERSION, "files": sorted(files)}
    return json.dumps(marker).encode() + b"\n"


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or located(name).resolve().is_dir()


def is_stream(name: str) -> bool:
    """A device or a named pipe."""
    special = os.path.exists(name) and not os.path.isfile(name)
    return special or name in ("/dev/stdout", "/dev/stderr")


def _require_replaceable(name: str, overwrite: bool, as_hadoop: bool) -> None:
    path, shown = located(name).resolve(), printable(name)
    if path.is_dir():
        files = list(path.files())
        own = set(filter(_HADOOPS.fullmatch, files)) if as_hadoop else own_files(path)
        if foreign := next((file for file in files if file not in own), None):
            raise KeyfoldError(
                f"{shown} holds files that keyfold didn't write, such as "
                f"{printable(foreign)}, so it is never replaced. Choose another folder."
            )
        exists = bool(own)
    elif path.exists() and is_folder(name):
        raise KeyfoldError(f"{shown} is a file, and a folder can't replace it.")
    else:
        exists = path.is_file()
    if exists and not overwrite:
        raise KeyfoldError(f"{shown} exists. To replace it, add --overwrite.")


def own_files(folder: Location) -> set[str]:
    """Those that keyfold wrote there, by its markers."""
    own: set[str] = set()
    for name in SUCCESS_MARKER, PENDING_MARKER:
        with suppress(OSError, ValueError, KeyError, TypeError):
            marker = json.loads((folder / name).read_bytes() if (folder / name).is_file() else "")
            if marker["keyfold_format"] <= FOLDER_FORMAT_VERSION:
                own |= {name, *marker["files"]}
    return own
