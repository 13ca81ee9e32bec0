"""Output that appears whole or not at all: it is drafted in a hidden folder, then published.

Every attempt at a file has a random name. So tasks that are retried, or run twice at once, can't
harm each other, and only the attempts that the main process accepts become output.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from keyfold.errors import KeyfoldError, UsageError, printable, reporting_full_disk
from keyfold.storage.files import SHARING_ADVICE, STANDARD_STREAM
from keyfold.storage.listing import PENDING_MARKER, STAGING_PREFIX, SUCCESS_MARKER
from keyfold.storage.publishing import WHOLE, files_in, publisher_for
from keyfold.storage.remote import Url, located

FOLDER_FORMAT_VERSION = 1

_HADOOPS = re.compile(rf"part-\d{{5,}}|{SUCCESS_MARKER}|{PENDING_MARKER}")
_being_written: set[Path | Url] = set()


class OutOfReach(KeyfoldError):
    """A task runs on a machine that doesn't have the output's folder."""


@dataclass(frozen=True)
class StagingFolder:
    """Where tasks write their attempts."""

    folder: Path | Url

    @contextmanager
    def attempt(self) -> Iterator[tuple[str, BinaryIO]]:
        if isinstance(self.folder, Path) and not os.access(self.folder, os.W_OK):
            shown = printable(str(self.folder.parent))
            raise OutOfReach(f"A task can't write in {shown}.\n{SHARING_ADVICE}")
        name = os.urandom(8).hex()
        with (self.folder / name).open("wb") as file:
            yield name, file


@dataclass(frozen=True)
class Draft:
    staging: StagingFolder
    accepted: dict[str, str] = field(default_factory=dict)
    """For each file of the output, the attempt that will be it."""

    @contextmanager
    def create(self, name: str = WHOLE) -> Iterator[BinaryIO]:
        with self.staging.attempt() as (self.accepted[name], file):
            yield file


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or located(name).is_dir()


def is_stream(name: str) -> bool:
    """A device or a named pipe."""
    special = os.path.exists(name) and not os.path.isfile(name)
    return special or name in ("/dev/stdout", "/dev/stderr")


def check(name: str, overwrite: bool, as_hadoop: bool = False) -> None:
    """Refuse an output that would destroy something. A commit checks again at its last moment."""
    path, shown = located(name), printable(name)
    if path.is_dir():
        own = set(filter(_HADOOPS.fullmatch, files_in(path))) if as_hadoop else _own_files(path)
        if stranger := next((file for file in files_in(path) if file not in own), None):
            raise KeyfoldError(
                f"{shown} holds files that keyfold didn't write, such as "
                f"{printable(stranger)}, so it is never replaced. Choose another folder."
            )
        exists = bool(own)
    elif path.exists() and is_folder(name):
        raise KeyfoldError(f"{shown} is a file, and a folder can't replace it.")
    else:
        exists = path.is_file()
    if exists and not overwrite:
        raise KeyfoldError(f"{shown} exists. To replace it, add --overwrite.")


def _own_files(folder: Path | Url) -> set[str]:
    own: set[str] = set()
    for name in SUCCESS_MARKER, PENDING_MARKER:
        with suppress(OSError, ValueError, KeyError, TypeError):
            marker = json.loads((folder / name).read_bytes() if (folder / name).is_file() else "")
            if marker["keyfold_format"] <= FOLDER_FORMAT_VERSION:
                own |= {name, *marker["files"]}
    return own


@contextmanager
def new_file(name: str, overwrite: bool) -> Iterator[BinaryIO]:
    if is_stream(name):
        with reporting_full_disk(name), open(name, "ab") as stream:
            yield stream
        return
    with drafting(name, overwrite) as draft, draft.create() as file:
        yield file


def new_report(name: str, flag: str, start: bytes) -> AbstractContextManager[BinaryIO]:
    """A file that replaces only one that starts as it does: `--stats data.csv` is a slip."""
    if name == STANDARD_STREAM or is_folder(name):
        raise UsageError(f"{flag} takes a file's name, which may be /dev/stderr.")
    if located(name).is_file() and not name.startswith("/dev/std"):
        with located(name).open("rb") as file:
            if (head := file.read(8192)) and not re.match(start, head):
                raise UsageError(f"{flag} won't replace {printable(name)}: it holds other data.")
    return new_file(name, overwrite=True)


@contextmanager
def new_folder(name: str, overwrite: bool) -> Iterator[Draft]:
    with drafting(name, overwrite) as draft:
        yield draft
        marker = {"keyfold_format": FOLDER_FORMAT_VERSION, "files": sorted(draft.accepted)}
        with draft.create(SUCCESS_MARKER) as file:
            file.write(json.dumps(marker).encode() + b"\n")


@contextmanager
def new_hadoop_folder(name: str, overwrite: bool) -> Iterator[Draft]:
    """Its marker is empty, since people `cat out/*`. So its files are known by their names."""
    with drafting(os.path.join(name, ""), overwrite, as_hadoop=True) as draft:
        yield draft
        with draft.create(SUCCESS_MARKER):
            pass


@contextmanager
def drafting(name: str, overwrite: bool, as_hadoop: bool = False) -> Iterator[Draft]:
    check(name, overwrite, as_hadoop)
    target = located(name).resolve()
    if target in _being_written:
        raise UsageError(f"Two outputs are named {printable(name)}. They need different names.")
    try:
        publisher = publisher_for(target, STAGING_PREFIX + os.urandom(8).hex(), is_folder(name))
    except OSError as error:
        raise KeyfoldError(f"Can't write {printable(name)}: {error.strerror}.") from None
    try:
        _being_written.add(target)
        with reporting_full_disk(name):
            yield (draft := Draft(StagingFolder(publisher.staging)))
            check(name, overwrite, as_hadoop)
            publisher.publish(draft.accepted)
    finally:
        _being_written.discard(target)
        publisher.clean_up()
