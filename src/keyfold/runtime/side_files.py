"""The distributed cache: files that every task can open by their base names."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from keyfold.errors import KeyfoldError, UsageError
from keyfold.storage.local import LocalPath
from keyfold.storage.names import located
from keyfold.storage.versions import Version
from keyfold.wording import printable


class SideFiles(dict[str, Path]):
    def __init__(self, names: Iterable[str] = ()) -> None:
        self._versions: dict[LocalPath, Version] = {}
        self._copies: set[Path] = set()
        self.add(names)

    def add_copies(self, paths: Iterable[Path]) -> None:
        """They are new in each run, so a checkpoint must know them by other means."""
        self._copies |= (copies := {path.absolute() for path in paths})
        self.add(map(str, copies))

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if not (path := located(name).local):
                raise UsageError("A side file is a path on this machine, not a URL.")
            path = path.absolute()
            if not path.exists():
                raise KeyfoldError(f"The side file {printable(name)} doesn't exist.")
            if not self.setdefault(path.name, path).samefile(path):
                raise UsageError(f"Two side files are named {printable(path.name)}. Rename one.")
            for file in contents(path).values():
                if file.is_file() and "__pycache__" not in file.parts:
                    with suppress(OSError):  # no task can read it either
                        self._versions.setdefault(local := LocalPath(str(file)), Version.of(local))

    def require_unchanged(self) -> None:
        """Tasks on this machine open the files themselves, so they would even see one grow."""
        for file, version in self._versions.items():
            if not (file.is_file() and file.stamp()[0] == version.size and version.is_at(file)):
                name = printable(str(file))
                raise KeyfoldError(f"The side file {name} changed while the job was running.")

    def __fingerprint__(self) -> object:
        paths = set(self.values()) - self._copies
        return stamps(file for path in paths for file in contents(path).values())


def stamps(files: Iterable[Path]) -> object:
    """What differs once one of the files has changed."""
    return sorted(
        (str(file), LocalPath(str(file)).stamp()) for file in files if os.path.isfile(file)
    )


def contents(path: Path) -> dict[str, Path]:
    """A file, or a folder and all that is in it."""
    walk = os.walk(path, followlinks=True)
    inner = (Path(at, name) for at, folders, files in walk for name in (*folders, *files))
    return {file.relative_to(path.parent).as_posix(): file for file in (path, *inner)}
