"""The distributed cache: files that every task can open by their base names."""

import os
from collections.abc import Iterable
from pathlib import Path

from keyfold.errors import KeyfoldError, UsageError, printable
from keyfold.storage.local import LocalPath
from keyfold.storage.names import located


class SideFiles(dict[str, Path]):
    def __init__(self, names: Iterable[str] = ()) -> None:
        self._versions: dict[Path, tuple[int, ...]] = {}
        self.add(names)

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if not (path := located(name).local):
                raise UsageError("A side file is a path on this machine, not a URL.")
            path = path.absolute()
            if not path.exists():
                raise KeyfoldError(f"The side file {printable(name)} doesn't exist.")
            if not self.setdefault(path.name, path).samefile(path):
                raise UsageError(f"Two side files are named {printable(path.name)}. Rename one.")
            files = (file for file in contents(path).values() if "__pycache__" not in file.parts)
            self._versions = {file: _version(file) for file in files} | self._versions

    def require_unchanged(self) -> None:
        """Tasks on this machine open the files themselves, and so could see two versions."""
        for file, version in self._versions.items():
            if _version(file) != version:
                name = printable(str(file))
                raise KeyfoldError(f"The side file {name} changed while the job was running.")

    def __fingerprint__(self) -> object:
        files = (file for path in self.values() for file in sorted(contents(path).values()))
        return [(str(file), LocalPath(str(file)).stamp()) for file in files if file.is_file()]


def _version(file: Path) -> tuple[int, ...]:
    return (file.stat().st_size, file.stat().st_mtime_ns) if file.is_file() else ()


def contents(path: Path) -> dict[str, Path]:
    """A file, or a folder and all that is in it."""
    walk = os.walk(path, followlinks=True)
    inner = (Path(at, name) for at, folders, files in walk for name in (*folders, *files))
    return {file.relative_to(path.parent).as_posix(): file for file in (path, *inner)}
