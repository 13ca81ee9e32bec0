"""Whether a worker may serve the next run, which must not see what this run's functions did."""

import csv
import decimal
import locale
import logging
import random
import sys
import sysconfig
import threading

from keyfold.runtime import kept

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def settings() -> object:
    """What of the standard library a job is likely to set up for itself."""
    context, log = decimal.getcontext(), logging.getLogger()
    return (
        (context.prec, context.rounding, context.Emin, context.Emax, dict(context.traps)),
        (log.level, log.handlers.copy(), logging.root.manager.disable),
        (csv.field_size_limit(), locale.setlocale(locale.LC_ALL), sys.getrecursionlimit()),
        threading.active_count(),
    )


def start_afresh(at_first: object) -> bool:
    """False if only a new process would do. The user's modules hold state, and may be edited."""
    kept.forget_all()
    for name in "random", "numpy.random":
        getattr(sys.modules.get(name), "seed", random.seed)()
    files = (
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in sys.modules.copy().items()
        if name.partition(".")[0] != "keyfold"
    )
    return settings() == at_first and all(map(_is_installed, filter(None, files)))


def _is_installed(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) or "-packages" in file
