"""From the name of a file, folder or glob to its files, in reading order."""

from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from keyfold.errors import KeyfoldError, NoSuchInput
from keyfold.storage.location import SUCCESS_MARKER, Location
from keyfold.storage.names import located
from keyfold.storage.partitions import is_partition
from keyfold.warning import warn
from keyfold.wording import printable

_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_INDEX = {"manifest.json", SUCCESS_MARKER, "postings"}


def expand(name: str) -> list[Location]:
    return Lister().expand(name)


class Lister:
    """For many names, as a shell makes of a glob. It asks about each file and folder only once."""

    def __init__(self) -> None:
        self._found: dict[str, Location] = {}
        self._committed: set[Location] = set()

    def look_up(self, name: str) -> None:
        """Ahead of `expand`, which reports any error. Several threads may do so at once."""
        with suppress(KeyfoldError):
            if not name.endswith("/"):
                self._found[name] = located(name).looked_up()

    def expand(self, name: str) -> list[Location]:
        place = self._found.get(name) or located(name)
        place = place.as_folder() if name.endswith("/") else place
        if place.name == SUCCESS_MARKER:
            return []  # from a shell's `out/*`
        for folder in _above_partitions(place):
            self._require_committed(folder)
        if place.is_dir():
            if files := list(_walk(place)):
                return files
            raise NoSuchInput(f"The folder {printable(name)} holds no files to read.")
        if not place.exists():
            return _matches(place, name)
        self._require_committed(place.parent)
        return [place]

    def _require_committed(self, folder: Location) -> None:
        if folder not in self._committed:
            folder.require_committed()
            self._committed.add(folder)


def _above_partitions(place: Location) -> Iterator[Location]:
    """A commit marks only the top folder of a partitioned output."""
    while "=" in place.path:
        if is_partition(place.name) and not is_partition(place.parent.name):
            yield place.parent
        place = place.parent


def _matches(pattern: Location, name: str) -> list[Location]:
    hidden = [part for part in _parts(pattern) if is_hidden(part)]

    def is_meant(match: Location) -> bool:
        """`**` must not lead into a folder such as `_temporary`."""
        parts = filter(is_hidden, _parts(match))
        return all(any(fnmatchcase(part, asked) for asked in hidden) for part in parts)

    matches = list(filter(is_meant, pattern.matches()))
    if not (matches := [match for match in matches if not name.endswith("/") or match.is_dir()]):
        raise NoSuchInput(f"No file or folder matches {printable(name)}.")
    matches.sort(key=_parts)
    files = (file for match in matches for file in (_walk(match) if match.is_dir() else [match]))
    return list(dict.fromkeys(files))  # `**` matches a folder and the files in it


def _parts(place: Location) -> list[str]:
    return [part for part in str(place).split("/") if part not in ("", ".")]


def _walk(folder: Location, is_inner: bool = False) -> Iterator[Location]:
    entries = sorted(folder.listed_deeply().committed_entries(), key=lambda entry: entry.name)
    if is_inner and _INDEX.issubset(entry.name for entry in entries):
        return  # an index that was built inside the folder of its documents isn't one of them
    for entry in entries:
        if kind := _TABLE_LOGS.get(entry.name):
            warn(
                f"{printable(str(folder))} is a {kind} table, and keyfold doesn't read its log. "
                "Rows that were updated or deleted may still be in its files."
            )
        if is_hidden(entry.name):
            continue
        yield from _walk(entry, is_inner=True) if entry.is_dir() else [entry]


def is_hidden(name: str) -> bool:
    """As in Spark. `hdfs dfs -put` writes to `NAME._COPYING_`, and renames that when it is done."""
    if name.startswith("_") and not is_partition(name):
        return True
    return name.startswith(".") or name.endswith("._COPYING_")
