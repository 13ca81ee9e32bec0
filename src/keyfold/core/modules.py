"""The versions of the code that a process has imported, which a task's answer may depend on."""

import os
import sys
import sysconfig
import time
from functools import cache

from keyfold.formats.files import stamp_of

Stamps = dict[str, tuple[int, ...] | None]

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


def search_path() -> list[str]:
    """Unchanged files prove nothing if imports now lead to others."""
    return list(dict.fromkeys(map(os.path.realpath, sys.path)))


def current(file: str) -> tuple[int, ...]:
    try:
        return stamp_of(file)
    except OSError:
        return ()


@cache
def _as_imported(file: str) -> tuple[int, ...] | None:
    """None for a file that changed while this process ran, since either version may be loaded."""
    stamp = current(file)
    return None if stamp and stamp[-1] > _STARTED else stamp
