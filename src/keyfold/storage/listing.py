"""From the name of a file, folder or glob to the names of its files, in reading order."""

import glob
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from keyfold.errors import KeyfoldError, NoSuchInput, printable
from keyfold.storage.remote import Url, located

SUCCESS_MARKER, PENDING_MARKER = "_SUCCESS", "_PENDING"
STAGING_PREFIX = ".keyfold-"

Entry = str | Url
"""A local name stays as it was written, which a `Path` doesn't."""


def expand(name: str) -> list[Entry]:
    place = located(name)
    if isinstance(place, Url) and name.endswith("/"):
        place = place.as_folder()
    entry = place if isinstance(place, Url) else os.path.expanduser(name)
    if _base_name(entry) == SUCCESS_MARKER:
        return []  # from a shell's `out/*`
    if _is_dir(entry):
        if files := list(_walk(entry)):
            return files
        raise NoSuchInput(f"The folder {printable(name)} holds no files to read.")
    if not _exists(entry):
        return _matches(entry, name)
    require_committed(place.parent)
    return [entry]


def require_committed(folder: Path | Url) -> None:
    """On an object store, a commit takes a while."""
    if isinstance(folder, Url) and folder.is_object and (folder / PENDING_MARKER).is_file():
        raise _incomplete(folder)


def _incomplete(folder: Url) -> KeyfoldError:
    return KeyfoldError(
        f"{printable(str(folder))} is incomplete: a job is putting its output there, or died "
        f"while it did.\nWait for {SUCCESS_MARKER}, or run that job again with --overwrite."
    )


def _listed(folder: Url) -> list[Url]:
    """The listing itself must show that no commit is under way: one could end right after it."""
    entries = folder.iterdir()
    if folder.is_object and any(entry.name == PENDING_MARKER for entry in entries):
        raise _incomplete(folder)
    return entries


def _matches(pattern: Entry, name: str) -> list[Entry]:
    matches: list[Entry]
    if isinstance(pattern, Url):
        plain, *_ = re.split(r"[^/]*[*?[]", pattern.path)
        start = Url(pattern.scheme, pattern.host, plain.rstrip("/"))
        found = _glob(start, pattern.path[len(plain) :].split("/"))
        matches = [match for match in found if match.is_dir() or not name.endswith("/")]
    else:
        matches = [*glob.glob(pattern, recursive=True)]
    if not _hidden(pattern):
        matches = [match for match in matches if not _hidden(match)]
    if not matches:
        raise NoSuchInput(f"No file or folder matches {printable(name)}.")
    matches.sort(key=lambda match: PurePath(str(match)).parts)
    files = (file for match in matches for file in (_walk(match) if _is_dir(match) else [match]))
    return list(dict.fromkeys(files))  # `**` matches a folder and the files in it


def _glob(place: Url, parts: list[str]) -> Iterator[Url]:
    """By the rules of `glob`, which aren't those of fsspec."""
    if not parts:
        yield place
        return
    part, *rest = parts
    if not place.is_dir():
        yield from [place] * (parts == ["**"] and place.exists())
        return
    if part == "**":
        yield from _glob(place, rest)
    for entry in _listed(place):
        if fnmatchcase(entry.name, part) and (part[0] == "." or entry.name[0] != "."):
            yield from _glob(entry, parts if part == "**" else rest)


def _walk(folder: Entry) -> Iterator[Entry]:
    entries: list[Entry] = (
        [*_listed(folder)]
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
