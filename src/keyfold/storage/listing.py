"""From the name of a file, folder or glob to its files, in reading order."""

from collections.abc import Iterator
from pathlib import PurePath

from keyfold.errors import NoSuchInput, printable
from keyfold.storage.location import SUCCESS_MARKER, Location
from keyfold.storage.names import located


def expand(name: str) -> list[Location]:
    place = located(name).as_folder() if name.endswith("/") else located(name)
    if place.name == SUCCESS_MARKER:
        return []  # from a shell's `out/*`
    if place.is_dir():
        if files := list(_walk(place)):
            return files
        raise NoSuchInput(f"The folder {printable(name)} holds no files to read.")
    if not place.exists():
        return _matches(place, name)
    place.parent.require_committed()
    return [place]


def _matches(pattern: Location, name: str) -> list[Location]:
    matches = [match for match in pattern.matches() if _is_hidden(pattern) or not _is_hidden(match)]
    if not (matches := [match for match in matches if not name.endswith("/") or match.is_dir()]):
        raise NoSuchInput(f"No file or folder matches {printable(name)}.")
    matches.sort(key=lambda match: PurePath(str(match)).parts)
    files = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(files))  # `**` matches a folder and the files in it


def _walk(folder: Location) -> Iterator[Location]:
    for entry in sorted(folder.committed_entries(), key=lambda entry: entry.name):
        if _is_hidden(entry):
            continue
        if not entry.is_dir():
            yield entry
        elif not _is_index(entry):
            yield from _walk(entry)


def _is_index(folder: Location) -> bool:
    """An index that was built inside the folder of its documents isn't one of them."""
    return all((folder / mark).exists() for mark in ("manifest.json", SUCCESS_MARKER, "postings"))


def _is_hidden(entry: Location) -> bool:
    return entry.name.startswith(("_", "."))
