"""The code that a process has imported: its versions, and which of it is the user's own."""

import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from keyfold.storage.local import LocalPath

Stamps = dict[str, tuple[int, ...] | None]

INSTALLED_APART = {"keyfold", "pyspark", "py4j", "sitecustomize", "usercustomize"}

_STARTED = time.time_ns()
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def imported() -> Stamps:
    return {
        file: _as_imported(file)
        for name, file in _files()
        if not name.startswith("__main__")  # that is sent by value
        and (not file.startswith(_STANDARD_LIBRARY) or f"-packages{os.sep}" in file)
    }


def own() -> dict[str, str]:
    """The files of the imported modules that are no installed package's, but for the script."""
    return {
        name: file
        for name, file in _files()
        if name.partition(".")[0] not in {"__main__", *INSTALLED_APART}
        and file.endswith(relative := relative_path(name, file))
        and is_own(file.removesuffix(relative) or ".")
    }


def _files() -> Iterator[tuple[str, str]]:
    for name, module in sys.modules.copy().items():
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str):
            yield name, file


def relative_path(name: str, file: str) -> str:
    return name.replace(".", "/") + "/__init__" * file.endswith("__init__.py") + ".py"


@cache  # it is asked for each of a thousand modules
def is_own(folder: str) -> bool:
    is_standard = folder.startswith(_STANDARD_LIBRARY)
    return os.path.isdir(folder) and not is_standard and not any(Path(folder).glob("*.dist-info"))


def search_path() -> list[str]:
    """Unchanged files prove nothing if imports now lead to others."""
    return list(dict.fromkeys(map(os.path.realpath, sys.path)))


def current(file: str) -> tuple[int, ...]:
    try:
        return LocalPath(file).stamp()
    except OSError:
        return ()


@cache  # a module stays as it was imported for as long as its process lives
def _as_imported(file: str) -> tuple[int, ...] | None:
    """None for a file that changed while this process ran, since either version may be loaded."""
    stamp = current(file)
    return None if stamp and stamp[-1] > _STARTED else stamp
