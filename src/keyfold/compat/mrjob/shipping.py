"""Getting a job's class to its tasks, and making a job of it there."""

import ast
import inspect
import io
import os
import pickle
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from types import ModuleType
from weakref import WeakValueDictionary

import cloudpickle

from keyfold.compat.environment import TaskEnvironment
from keyfold.compat.mrjob import imports, state
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.phases import Phase
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError, first_line
from keyfold.pickling import JOB_MODULE, dump
from keyfold.runtime import modules
from keyfold.runtime.task_api import increment

_GUARD = re.compile(r"^if\W+__name__\b", re.MULTILINE)

_launched_here: WeakValueDictionary[str, type[MRJob]] = WeakValueDictionary()
_run_here: dict[str, ModuleType] = {}


class ShippedJob:
    """The user's modules travel by value, so tasks see whatever the script has done to them.

    What a script sets up elsewhere (a library's limits, a database connection) can't travel. So a
    worker runs the job's top level once too, unless that has no guard against launching the job.
    """

    def __init__(self, job: MRJob, files: Mapping[str, str], py_files: Sequence[str]) -> None:
        kind, self._token = type(job), os.urandom(8).hex()
        self._arguments, self._files, self._py_files = job._cl_args, files, py_files
        self._module, self._name, self._script = (
            kind.__module__,
            kind.__name__,
            kind.mr_job_script(),
        )
        self._answers_imports, self._copy = imports.is_installed(), b""
        own = {
            name: sys.modules[name]
            for name in (*modules.own(), kind.__module__)
            if name in sys.modules
        }
        self._own, self.sources = set(own), _sources(kind)
        self.needs_one_process = ""
        """Why, if that can be told before any task has run."""
        _launched_here[self._token] = kind
        try:
            self._copy = _by_value(kind, own)
        except Exception as error:
            self.needs_one_process = f"it can't be sent to workers: {first_line(error)}"
        if any(".seed(" in source for source in self.sources.values()):
            self.needs_one_process = "it seeds its random numbers, which each worker would repeat"

    @contextmanager
    def at_work(self, place: TaskEnvironment, watched: bool = False) -> Iterator["Maker"]:
        """The process is in the task's folder and environment meanwhile."""
        environment, path = os.environ.copy(), sys.path.copy()
        try:
            sys.path[:0] = [str(place.folder / name) for name in ("", *self._py_files)]
            os.environ.update(place.environment)
            with chdir(place.folder):
                kind = _launched_here.get(self._token) or self._loaded()
                with state.unchanged(kind, self._own) if watched else nullcontext():
                    yield Maker(kind, self._arguments, self._files, place.counter_prefix)
        finally:
            sys.path[:] = path
            os.environ.clear()
            os.environ.update(environment)

    def _loaded(self) -> type[MRJob]:
        if self._answers_imports:
            imports.install()
        if self._token not in _run_here:
            _run_here.clear()
            _run_here[self._token] = self._top_level()
        kind = getattr(_run_here[self._token], self._name, None)
        if self._copy:
            kind, classes = pickle.loads(self._copy)
            for name, own in classes.items():  # the pickle protocols look a class up by its name
                with suppress(Exception):
                    vars(sys.modules.get(name) or __import__(name, fromlist=["_"])).update(own)
        if isinstance(kind, type):
            return kind
        raise KeyfoldError(
            f"{self._name} needs -r inline, since {self.needs_one_process}.\n"
            "Or create connections and open files in mapper_init or reducer_init."
        )

    def _top_level(self) -> ModuleType:
        """A statement may need what only the launching process has. The copy has its result."""
        name, source = self._module, self.sources.get(self._script or "", "")
        if name == "__main__":
            name, source = JOB_MODULE, source * bool(_GUARD.search(source))
        module = sys.modules[name] = ModuleType(name)
        module.__file__, module.__package__ = self._script, name.rpartition(".")[0]
        for statement in ast.parse(source).body:
            with suppress(Exception, SystemExit), redirect_stdout(io.StringIO()):
                exec(compile(ast.Module([statement], []), str(self._script), "exec"), vars(module))
        return module


@dataclass(frozen=True)
class Maker:
    """Each task gets a new job object."""

    kind: type[MRJob]
    arguments: Sequence[str]
    files: Mapping[str, str]
    counter_prefix: str

    def __call__(self, phase: Phase, *inputs: str) -> MRJob:
        def count(name: str, amount: int) -> None:
            increment(prefix + name, amount)

        prefix, vars(count)["compiles"] = self.counter_prefix, True
        job = self.kind.__new__(self.kind)  # its `__init__` may count already, and open its files
        vars(job).update(_shipped_as=self.files, _count_by_name=count)
        self.kind.__init__(job, [f"--step-num={phase.step}", f"--{phase.role}", *self.arguments])
        job.options.args = list(inputs)
        return job


def _by_value(kind: type[MRJob], own: Mapping[str, ModuleType]) -> bytes:
    classes = {
        name: {
            n: v for n, v in vars(module).items() if isinstance(v, type) and v.__module__ == name
        }
        for name, module in own.items()
    }
    with ExitStack() as registered:
        for module in own.values():
            cloudpickle.register_pickle_by_value(module)
            registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return dump((kind, {name: found for name, found in classes.items() if found}))


def _sources(kind: type[MRJob]) -> Sources:
    sources = Sources()
    for base in kind.__mro__:
        with suppress(TypeError, OSError):
            if base is not MRJob and (module := inspect.getmodule(base)):
                sources[inspect.getfile(module)] = inspect.getsource(module)
    return sources
