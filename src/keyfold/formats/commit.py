"""Output that appears whole or not at all: it is written under a hidden name, then renamed."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from keyfold.errors import KeyfoldError, UsageError, needing_room, printable
from keyfold.formats.files import STANDARD_STREAM, SUCCESS_MARKER

FOLDER_FORMAT_VERSION = 1

_being_written: set[Path] = set()


def is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)


def check(name: str, overwrite: bool) -> None:
    """Refuse an output that would destroy something. A commit checks again at its last moment."""
    path, shown = Path(name), printable(name)
    if path.is_dir():
        own = _own_files(path)
        if stranger := next((file for file in _files_in(path) if file not in own), None):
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


def _files_in(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if (path.is_symlink() or not path.is_dir()) and path.name != ".DS_Store":
            yield path.relative_to(folder).as_posix()


def _own_files(folder: Path) -> set[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        marker = json.loads((folder / SUCCESS_MARKER).read_bytes())
        if marker["keyfold_format"] <= FOLDER_FORMAT_VERSION:
            return {SUCCESS_MARKER, *marker["files"]}
    return set()


@contextmanager
def new_file(name: str, overwrite: bool) -> Iterator[BinaryIO]:
    is_stream = os.path.exists(name) and not os.path.isfile(name)  # a device or a named pipe
    if is_stream or name in ("/dev/stdout", "/dev/stderr"):
        with needing_room(name), open(name, "ab") as stream:
            yield stream
        return
    with _staging(name, overwrite) as staged, staged.open("wb") as file:
        yield file


def new_report(name: str, flag: str, start: bytes) -> AbstractContextManager[BinaryIO]:
    """A file that replaces only one that starts as it does: `--stats data.csv` is a slip."""
    if name == STANDARD_STREAM or is_folder(name):
        raise UsageError(f"{flag} takes a file's name, which may be /dev/stderr.")
    if os.path.isfile(name) and not name.startswith("/dev/std"):
        with open(name, "rb") as file:
            if (head := file.read(8192)) and not re.match(start, head):
                raise UsageError(f"{flag} won't replace {printable(name)}: it holds other data.")
    return new_file(name, overwrite=True)


@contextmanager
def new_folder(name: str, overwrite: bool) -> Iterator[Path]:
    """A folder to fill. Files whose names start with a dot are failed attempts, and are dropped."""
    with _staging(name, overwrite) as staged:
        staged.mkdir()
        yield staged
        for attempt in staged.glob(".*"):
            attempt.unlink()
        marker = {"keyfold_format": FOLDER_FORMAT_VERSION, "files": sorted(_files_in(staged))}
        (staged / SUCCESS_MARKER).write_text(json.dumps(marker) + "\n")


@contextmanager
def _staging(name: str, overwrite: bool) -> Iterator[Path]:
    check(name, overwrite)
    target = Path(name).resolve()
    if target in _being_written:
        raise UsageError(f"Two outputs are named {printable(name)}. They need different names.")
    # A rename is atomic only within one file system, so the work is done beside the target.
    beside = next(parent for parent in target.parents if parent.exists())
    workshop = beside / f".keyfold-{os.urandom(8).hex()}"
    try:
        workshop.mkdir(mode=0o700)
    except OSError as error:
        raise KeyfoldError(f"Can't write {printable(name)}: {error.strerror}.") from None
    new, old = workshop / "new", workshop / "old"
    try:
        _being_written.add(target)
        with needing_room(name):
            yield new
        check(name, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            shutil.copymode(target, new)
        if target.is_dir():
            target.rename(old)
        new.replace(target)
    finally:
        _being_written.discard(target)
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(workshop, ignore_errors=True)
