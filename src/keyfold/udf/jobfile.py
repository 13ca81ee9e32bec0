"""Loading a job file."""

import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import cloudpickle

from keyfold.errors import KeyfoldError, cannot
from keyfold.pickling import JOB_MODULE
from keyfold.runtime.side_files import SideFiles
from keyfold.runtime.signals import raising_signals_again
from keyfold.runtime.task_api import loading
from keyfold.udf.failures import own_frames
from keyfold.wording import printable


@dataclass(frozen=True)
class JobFile:
    name: str
    path: str
    source: bytes

    def run(self, side_files: Mapping[str, Path]) -> ModuleType:
        """Run the top level. It may set up anything but the folder that paths start from."""
        module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
        vars(module).update(__file__=self.path, __job__=self)
        cloudpickle.register_pickle_by_value(module)
        _make_importable(Path(self.path).resolve().parent)
        try:
            with chdir("."), loading(side_files), raising_signals_again():
                exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        except KeyfoldError:
            raise
        except (Exception, SystemExit) as error:
            raise KeyfoldError(
                f"The job {printable(self.name)} can't be loaded.\n{own_frames(error)}"
            ) from None
        return module


def load(name: str, side_files: Iterable[str]) -> ModuleType:
    try:
        source = Path(name).read_bytes()
    except OSError as error:
        raise cannot("read the job", name, error) from None
    return JobFile(name, os.path.abspath(name), source).run(SideFiles(side_files))


def loaded() -> JobFile | None:
    """The job file whose top level has run in this process."""
    return getattr(sys.modules.get(JOB_MODULE), "__job__", None)


def _make_importable(folder: Path) -> None:
    """Ahead of installed packages, but not of the standard library: a `csv.py` mustn't stop us."""
    packages = sysconfig.get_path("purelib")
    sys.path.insert(
        sys.path.index(packages) if packages in sys.path else len(sys.path), str(folder)
    )
