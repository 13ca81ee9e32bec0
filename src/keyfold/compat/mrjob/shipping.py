"""Getting a job's class to its tasks, and making a job of it there."""

import ast
import inspect
import io
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, nullcontext, redirect_stdout, suppress
from functools import partial
from types import ModuleType
from typing import Any

import cloudpickle

from keyfold.compat.environment import TaskEnvironment
from keyfold.compat.mrjob import imports, state
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.phases import Phase, own_classes
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError
from keyfold.pickling import JOB_MODULE, dump
from keyfold.runtime import modules
from keyfold.runtime.task_api import increment
from keyfold.wording import first_line

_GUARD = re.compile(r"^if\W+__name__\b", re.MULTILINE)

NewJob = Callable[..., JobDefinition]
"""Takes a phase, and the inputs that `mapper_raw` gets. Each task has a new job object."""


class ShippedJob:
    """The user's modules travel by value, so tasks see whatever the script has done to them.

    What a script sets up elsewhere (a library's limits, a database connection) can't travel. So a
    worker runs the job's top level once too, unless that has no guard against launching the job.
    """

    def __init__(self, job: JobDefinition, files: Mapping[str, str], py_files: list[str]) -> None:
        kind, self._token, self._copy = type(job), os.urandom(8).hex(), b""
        self._arguments, self._files, self._py_files = job._cl_args, files, py_files
        self._module, self._name, self._script = kind.__module__, kind.__name__, job.mr_job_script()
        self._class_id = os.getpid(), id(kind)
        self._base = run.base if (run := imports.installed()) else None
        self._own = {*modules.own(), kind.__module__} & sys.modules.keys()
        self.sources = _sources(kind)
        self.identity: object = self._token
        """For a checkpoint. Until it is set, no other run has the same."""
        self.needs_one_process = ""
        """Why, if that can be told before any task has run."""
        classes = {name: found for name in self._own if (found := _classes(name))}
        try:
            with self.by_value():
                self._copy = dump((kind, classes))
        except Exception as error:
            self.needs_one_process = f"it can't be sent to workers: {first_line(error)}"
        if any(".seed(" in source for source in self.sources.values()):
            self.needs_one_process = "it seeds its random numbers, which each worker would repeat"

    def __fingerprint__(self) -> object:
        return self.identity

    @contextmanager
    def by_value(self) -> Iterator[None]:
        with ExitStack() as registered:
            for module in map(sys.modules.get, self._own):
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
            yield

    @contextmanager
    def loaded(
        self, task: TaskEnvironment, changed: Callable[[], None] | None = None
    ) -> Iterator[NewJob]:
        """The process is in the task's folder and environment meanwhile."""
        environment, path = os.environ.copy(), sys.path.copy()
        try:
            sys.path[:0] = [str(task.folder / name) for name in ("", *self._py_files)]
            os.environ.update(task.environment)
            with chdir(task.folder):
                kind = self._original() or self._copied()
                with state.watching(kind, self._own, changed) if changed else nullcontext():
                    yield partial(self.new_job, kind, task.counter_prefix)
        finally:
            sys.path[:] = path
            os.environ.clear()
            os.environ.update(environment)

    def new_job(self, kind: Any, prefix: str, phase: Phase, *inputs: str) -> JobDefinition:
        def count(name: str, amount: int) -> None:
            increment(prefix + name, amount)

        vars(count)["compiles"] = True
        job: JobDefinition = kind.__new__(kind)  # `__init__` may count already, and open its files
        vars(job).update(_shipped_as=self._files, _count_by_name=count)
        kind.__init__(job, [f"--step-num={phase.step}", f"--{phase.role}", *self._arguments])
        job.options.args = list(inputs)
        return job

    def _original(self) -> type | None:
        """In the launching process, tasks share the class itself, though they were pickled."""
        kinds: list[type] = [JobDefinition]
        for kind in kinds:
            kinds += kind.__subclasses__()
        return next((kind for kind in kinds if (os.getpid(), id(kind)) == self._class_id), None)

    def _copied(self) -> type:
        if self._base and not imports.installed():
            imports.install(imports.ScriptRun(self._base))
        kind = getattr(self._top_level(), self._name, None)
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
        if getattr(sys.modules.get(name), "__launch__", None) != self._token:
            module = sys.modules[name] = ModuleType(name)
            module.__file__, module.__package__ = self._script, name.rpartition(".")[0]
            vars(module)["__launch__"] = self._token
            for statement in ast.parse(source).body:
                with suppress(Exception, SystemExit), redirect_stdout(io.StringIO()):
                    code = compile(ast.Module([statement], []), str(self._script), "exec")
                    exec(code, vars(module))
        return sys.modules[name]


def _classes(module: str) -> dict[str, type]:
    defined = vars(sys.modules[module]).items()
    return {name: v for name, v in defined if isinstance(v, type) and v.__module__ == module}


def _sources(kind: type) -> Sources:
    sources = Sources()
    for base in own_classes(kind):
        with suppress(TypeError, OSError):
            if module := inspect.getmodule(base):
                sources[inspect.getfile(module)] = inspect.getsource(module)
    return sources
