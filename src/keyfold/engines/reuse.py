"""Whether a worker may serve the next run, which must not see what this run's functions did."""

import csv
import decimal
import locale
import logging
import random
import sys
import threading

from keyfold.runtime import kept
from keyfold.runtime.module_files import STANDARD_LIBRARY, is_in_site_packages, module_files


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
    files = (file for name, file in module_files() if file and name.partition(".")[0] != "keyfold")
    return settings() == at_first and all(
        file.startswith(STANDARD_LIBRARY) or is_in_site_packages(file) for file in files
    )
