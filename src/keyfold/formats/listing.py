"""From the name of a file, folder or glob to the names of its files, in reading order."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from keyfold.errors import KeyfoldError, NoSuchInput, printable
from keyfold.formats.remote import Url, located

SUCCESS_MARKER, PENDING_MARKER = "_SUCCESS", "_PENDING"
WORKSHOP_PREFIX = ".keyfold-"

Entry = str | Url
"""A local name stays as it was written, which a `Path` doesn't."""


def expand(name: str) -> list[Entry]:
    place = located(name)
    entry = place if isinstance(place, Url) else os.path.expanduser(name)
    if _base_name(entry) == SUCCESS_MARKER:
        return []  # from a shell's `out/*`
    if _is_dir(entry):
        files = list(_walk(entry))
    else:
        files = [entry] if _exists(entry) else _matches(entry, name)
    for folder in {file.parent for file in files if isinstance(file, Url)} or [place]:
        require_committed(folder)
    if not files and _is_dir(entry):
        raise NoSuchInput(f"The folder {printable(name)} holds no files to read.")
    return files


def require_committed(folder: Path | Url) -> None:
    """On an object store, a commit takes a while."""
    if isinstance(folder, Url) and folder.is_object and (folder / PENDING_MARKER).is_file():
        raise KeyfoldError(
            f"{printable(str(folder))} is incomplete: a job is putting its output there, or died "
            f"while it did.\nWait for {SUCCESS_MARKER}, or run that job again with --overwrite."
        )


def _matches(pattern: Entry, name: str) -> list[Entry]:
    matches: list[Entry] = [
        *(pattern.matches() if isinstance(pattern, Url) else glob.glob(pattern, recursive=True))
    ]
    if not _hidden(pattern):
        matches = [match for match in matches if not _hidden(match)]
    if isinstance(pattern, Url):  # `glob` leaves out folders that start with a dot, fsspec doesn't
        matches = [match for match in matches if f"/{WORKSHOP_PREFIX}" not in str(match)]
    if not matches:
        raise NoSuchInput(f"No file or folder matches {printable(name)}.")
    matches.sort(key=lambda match: PurePath(str(match)).parts)
    files = (file for match in matches for file in (_walk(match) if _is_dir(match) else [match]))
    return list(dict.fromkeys(files))  # `**` matches a folder and the files in it


def _walk(folder: Entry) -> Iterator[Entry]:
    entries: list[Entry] = (
        [*folder.iterdir()]
        if isinstance(folder, Url)
        else [os.path.join(folder, name) for name in os.listdir(folder)]
    )
    for entry in sorted(entries, key=_base_name):
        if _hidden(entry):
            continue
        if not _is_dir(entry):
            yield entry
        elif not _is_index(entry):
            yield from _walk(entry)


def _is_index(folder: Entry) -> bool:
    """An index that was built inside the folder of its documents isn't one of them."""
    place = folder if isinstance(folder, Url) else Path(folder)
    return all((place / mark).exists() for mark in ("manifest.json", SUCCESS_MARKER, "postings"))


def _base_name(entry: Entry) -> str:
    return entry.name if isinstance(entry, Url) else os.path.basename(entry)


def _is_dir(entry: Entry) -> bool:
    return entry.is_dir() if isinstance(entry, Url) else os.path.isdir(entry)


def _exists(entry: Entry) -> bool:
    return entry.exists() if isinstance(entry, Url) else os.path.exists(entry)


def _hidden(entry: Entry) -> bool:
    return _base_name(entry).startswith(("_", "."))
