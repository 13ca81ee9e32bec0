"""The distributed cache: files that every task can open by their base names."""

import os
from collections.abc import Iterable
from pathlib import Path

from keyfold.errors import KeyfoldError, UsageError, printable
from keyfold.formats.files import stamp_of
from keyfold.formats.remote import located


class SideFiles(dict[str, Path]):
    def __init__(self, names: Iterable[str] = ()) -> None:
        self.add(names)

    def add(self, names: Iterable[str]) -> None:
        for name in names:
            if not isinstance(path := located(name), Path):
                raise UsageError("A side file is a path on this machine, not a URL.")
            path = path.absolute()
            if not path.exists():
                raise KeyfoldError(f"The side file {printable(name)} doesn't exist.")
            if not self.setdefault(path.name, path).samefile(path):
                raise UsageError(f"Two side files are named {printable(path.name)}. Rename one.")

    def __fingerprint__(self) -> object:
        walks = (walk for path in self.values() for walk in os.walk(path, followlinks=True))
        files = [
            *self.values(),
            *sorted(Path(at, name) for at, _, names in walks for name in names),
        ]
        return [(str(file), stamp_of(file)) for file in files if file.is_file()]
