"""The code that a process has imported: its versions, and which of it is the user's own."""

import os
import sys
import sysconfig
import time
from functools import cache
from pathlib import Path

from keyfold.storage.local import LocalPath

Stamps = dict[str, tuple[int, ...] | None]

INSTALLED_APART = {"keyfold", "pyspark", "py4j", "sitecustomize", "usercustomize"}

_STARTED = time.time_ns()
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def imported() -> Stamps:
    stamps: Stamps = {}
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not name.startswith("__main__"):  # that is sent by value
            is_standard = file.startswith(_STANDARD_LIBRARY) and f"-packages{os.sep}" not in file
            stamps |= {} if is_standard else {file: _as_imported(file)}
    return stamps


def own() -> dict[str, str]:
    """The files of the imported modules that are no installed package's, but for the script."""
    found = {}
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(relative := relative_path(name, file)):
            is_apart = name.partition(".")[0] in {"__main__", *INSTALLED_APART}
            if not is_apart and is_own(file.removesuffix(relative) or "."):
                found[name] = file
    return found


def relative_path(name: str, file: str) -> str:
    return name.replace(".", "/") + "/__init__" * file.endswith("__init__.py") + ".py"


@cache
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


@cache
def _as_imported(file: str) -> tuple[int, ...] | None:
    """None for a file that changed while this process ran, since either version may be loaded."""
    stamp = current(file)
    return None if stamp and stamp[-1] > _STARTED else stamp
