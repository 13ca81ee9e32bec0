"""Running a script as `python` would, with keyfold's mrjob for it to import."""

import os
import re
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keyfold.compat.mrjob import imports, python2
from keyfold.compat.mrjob.job import MRJob
from keyfold.errors import KeyfoldError
from keyfold.udf.failures import own_frames
from keyfold.warning import warn
from keyfold.wording import printable

_IMPORTS_MRJOB = re.compile(rb"^\s*(from|import)\s+(keyfold\.)?mrjob\b", re.MULTILINE)
_STARTS_SOMETHING = re.compile(rb"__main__|\.(run\w*|execute|make_runner)\b")


def is_for_mrjob(name: str) -> bool:
    return os.path.isfile(name) and bool(_IMPORTS_MRJOB.search(Path(name).read_bytes()))


def run(
    name: str,
    arguments: Sequence[str],
    options: dict[str, Any],
    run_name: str = "__main__",
    is_module: bool = False,
    explains: bool = False,
) -> dict[str, Any]:
    if not (is_module or os.path.exists(name)):
        raise KeyfoldError(f"The script {printable(name)} doesn't exist.")
    imports.install(imports.ScriptRun(MRJob, options, explains))
    sys.argv[:] = name, *arguments
    sys.path.insert(0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(name)))
    try:
        if is_module:
            return runpy.run_module(name, run_name=run_name, alter_sys=True)
        defined = runpy.run_path(os.path.abspath(name), run_name=run_name)
    except (KeyfoldError, BrokenPipeError):
        raise
    except Exception as error:
        message = python2.with_hint(f"{printable(name)} failed.\n{own_frames(error)}")
        if isinstance(error, ImportError) and (error.name or "").startswith("mrjob"):
            message += "\nkeyfold has what jobs import from mrjob, but not its runners and tools."
        raise KeyfoldError(message) from None
    if run_name == "__main__" and os.path.isfile(name):
        _warn_if_nothing_starts(name, defined)
    return defined


def _warn_if_nothing_starts(name: str, defined: dict[str, Any]) -> None:
    if _STARTS_SOMETHING.search(Path(name).read_bytes()):
        return
    if "mapper" in defined or "pipeline" in defined:
        warn(f"{printable(name)} starts no job. If it isn't for mrjob, use `keyfold run`.")
    elif any(isinstance(own, type) and MRJob in own.__mro__[1:] for own in defined.values()):
        warn(f"{printable(name)} starts no job. End it with a call such as `MyJob.run()`.")
