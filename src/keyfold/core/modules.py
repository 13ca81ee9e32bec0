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
    """Of an installed package, one file serves: an upgrade replaces them all."""
    stamps = {}
    for name, module in sys.modules.copy().items():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and not name.startswith("__main__"):  # that is sent by value
            installed = f"-packages{os.sep}" in file
            if "." not in name if installed else not file.startswith(_STANDARD_LIBRARY):
                stamps[file] = _as_imported(file)
    return stamps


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
