"""Getting a job's class to its tasks, and making a job of it there."""

import inspect
import io
import os
import pickle
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from importlib import import_module
from types import ModuleType
from weakref import WeakValueDictionary

import cloudpickle

from keyfold.compat.mrjob import imports
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.workplace import Workplace
from keyfold.errors import KeyfoldError, first_line
from keyfold.jobs.compiler.source import Sources
from keyfold.jobs.runtime import increment
from keyfold.pickling import JOB_MODULE, dump

_GUARD = re.compile(r"^if\W+__name__\b", re.MULTILINE)

_launched_here: WeakValueDictionary[str, type[MRJob]] = WeakValueDictionary()
_loaded_here: dict[str, ModuleType | None] = {}


class ShippedJob:
    """The class travels by value, so it has whatever the script did to it before the launch.

    What a script sets up elsewhere (another module's limits, a database connection) can't travel.
    So a worker runs its top level once too, unless that has no guard against launching the job.
    """

    def __init__(self, kind: type[MRJob], arguments: Sequence[str], py_files: Sequence[str]):
        self._arguments, self._py_files = arguments, py_files
        self._token, self._module, self._name = os.urandom(8).hex(), kind.__module__, kind.__name__
        self._script, self._answers_imports = kind.mr_job_script(), imports.is_installed()
        self.sources = _sources(kind)
        self._copy, self.cant_be_copied = b"", ""
        _launched_here[self._token] = kind
        try:
            self._copy = _by_value(kind)
        except Exception as error:
            self.cant_be_copied = first_line(error)

    @contextmanager
    def at_work(self, place: Workplace) -> Iterator["Maker"]:
        """The process is in the task's folder and environment meanwhile."""
        environment, path = os.environ.copy(), sys.path.copy()
        try:
            sys.path[:0] = [str(place.folder / name) for name in ("", *self._py_files)]
            kind = _launched_here.get(self._token) or self._loaded(place)
            os.environ.update(place.environment)
            with chdir(place.folder):
                yield Maker(kind, self._arguments, place)
        finally:
            sys.path[:] = path
            os.environ.clear()
            os.environ.update(environment)

    def _loaded(self, place: Workplace) -> type[MRJob]:
        if self._answers_imports:
            imports.install()
        if self._token not in _loaded_here:
            _loaded_here.clear()
            _loaded_here[self._token] = self._top_level(place)
        module = _loaded_here[self._token]
        kind = getattr(module, self._name, None)
        if self._copy:
            kind, classes = pickle.loads(self._copy)
            # The pickle protocols look a value's class up by its name.
            vars(sys.modules.setdefault(self._module, ModuleType(self._module))).update(classes)
        if isinstance(kind, type):
            return kind
        raise KeyfoldError(
            f"{self._name} can't be sent to workers: {self.cant_be_copied}.\n"
            "Create connections and open files in mapper_init or reducer_init, or use -r inline."
        )

    def _top_level(self, place: Workplace) -> ModuleType | None:
        """It may need what only the launching process has. The copy then has to do."""
        with suppress(Exception, SystemExit), redirect_stdout(io.StringIO()):
            if self._module != "__main__":
                return import_module(self._module)
            if _GUARD.search(source := self.sources.get(self._script or "", "")):
                module = sys.modules[JOB_MODULE] = ModuleType(JOB_MODULE)
                module.__file__ = self._script
                with chdir(place.folder):
                    exec(compile(source, str(self._script), "exec"), vars(module))
                return module
        return None


class Maker:
    """Each task gets a new job object."""

    def __init__(self, kind: type[MRJob], arguments: Sequence[str], place: Workplace) -> None:
        self._kind, self._arguments, self._place = kind, arguments, place

    def __call__(self, phase: Phase, *inputs: str) -> MRJob:
        job = self._kind([f"--step-num={phase.step}", f"--{phase.role}", *self._arguments])
        job.options.args = list(inputs)
        vars(job).update(_counter_prefix=self._place.counter_prefix, _add_to_counter=increment)
        vars(job).update(_tell_hadoop=lambda report: None)
        return job


def _by_value(kind: type[MRJob]) -> bytes:
    module = sys.modules.get(kind.__module__) or ModuleType(kind.__module__)
    classes = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__
    }
    cloudpickle.register_pickle_by_value(module)
    try:
        return dump((kind, classes))
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _sources(kind: type[MRJob]) -> Sources:
    sources = Sources()
    for base in kind.__mro__:
        with suppress(TypeError, OSError):
            if base is not MRJob and (module := inspect.getmodule(base)):
                sources[inspect.getfile(module)] = inspect.getsource(module)
    return sources
