"""Loading a job file."""

import os
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import cloudpickle

from keyfold.core.side_files import SideFiles
from keyfold.errors import KeyfoldError, printable
from keyfold.jobs.blame import own_frames
from keyfold.jobs.runtime import while_loading
from keyfold.pickling import JOB_MODULE


def load(name: str, side_files: Iterable[str]) -> ModuleType:
    """Run the file's top level, once. Its functions travel to workers with what they refer to."""
    try:
        source = Path(name).read_bytes()
    except OSError as error:
        raise KeyfoldError(f"Can't read the job {printable(name)}: {error.strerror}.") from None
    module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
    module.__file__ = os.path.abspath(name)
    cloudpickle.register_pickle_by_value(module)
    _make_importable(Path(name).resolve().parent)
    token = while_loading.set(SideFiles(side_files))
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except KeyfoldError:
        raise
    except Exception as error:
        raise KeyfoldError(
            f"The job {printable(name)} can't be loaded.\n{own_frames(error)}"
        ) from None
    finally:
        while_loading.reset(token)
    return module


def _make_importable(folder: Path) -> None:
    """Ahead of installed packages, but not of the standard library: a `csv.py` mustn't stop us."""
    packages = sysconfig.get_path("purelib")
    sys.path.insert(
        sys.path.index(packages) if packages in sys.path else len(sys.path), str(folder)
    )
