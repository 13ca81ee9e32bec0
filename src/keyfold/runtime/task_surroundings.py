"""What a task's result depends on in the process that runs it: code, modules' values, environment.

A process looks at each of these once in a run.
"""

import os
import sys
import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from keyfold.pickling import JOB_MODULE
from keyfold.runtime import kept, module_values, modules
from keyfold.runtime.context import TaskSettings
from keyfold.runtime.fingerprint import CodeFingerprint, fingerprint, named_environment
from keyfold.runtime.module_values import ByModule

T = TypeVar("T")

_importing = threading.RLock()


class Witnessed(NamedTuple):
    """What a saved task ran with."""

    code: modules.Stamps
    environment: str
    in_the_driver: ByModule
    """The values of the user's modules."""
    in_the_task: ByModule
    """On one machine, only of the modules that the driver hadn't imported."""


class Surroundings(NamedTuple):
    """What the driver knows of them."""

    distributed: bool
    values: ByModule
    calls_python: bool = False
    words: frozenset[str] = frozenset()
    """On a cluster, the texts in the code that may name environment variables."""
    job_file: Any = None

    def note_environment(self, settings: TaskSettings) -> dict[str, str]:
        """As it was before the run's first task here, which may change it."""
        return _once(settings, "environment", os.environ.copy) if self.distributed else {}

    def note_values(self, settings: TaskSettings) -> ByModule:
        """Each module's as this process first saw it, before a task could fill a cache in it."""
        with _importing:
            seen = seen_by_tasks(settings)
            known = {} if self.distributed else self.values
            now = module_values.of_imported(seen | known) if self.calls_python else {}
            seen |= (own := {name: now[name] for name in now if name not in known})
            return own

    def witnessed(self, settings: TaskSettings) -> Witnessed:
        code = modules.imported_by_content() if self.distributed else modules.imported()
        return Witnessed(code, self._named(settings), self.values, self.note_values(settings))

    def has_the_code(self, then: Witnessed, settings: TaskSettings) -> bool:
        self._run_the_job_file(settings)
        look = modules.current_content if self.distributed else modules.current
        now = _once(settings, "code", dict[str, object])
        now |= {file: look(file) for file in then.code.keys() - now.keys()}
        return then.code.items() <= now.items()

    def has_the_values(self, then: Witnessed, settings: TaskSettings) -> bool:
        return (
            then.environment == self._named(settings)
            and then.in_the_driver.items() <= self.values.items()
            and then.in_the_task.items() <= self._values_of(then.in_the_task, settings).items()
        )

    def changed_value(self, then: Witnessed, settings: TaskSettings) -> str | None:
        here = self._values_of(then.in_the_task, settings)
        for earlier, later in (then.in_the_driver, self.values), (then.in_the_task, here):
            for module, values in earlier.items():
                if later.get(module, values) != values:
                    return what_differs(values, later[module], module)
        is_same = then.environment == self._named(settings)
        return None if is_same else "an environment variable of the executors"

    def _named(self, settings: TaskSettings) -> str:
        """On one machine, tasks have the driver's Python and environment."""
        if not self.distributed:
            return ""
        named = named_environment(self.note_environment(settings), self.words)
        return fingerprint(sys.version_info[:3], named)

    def _run_the_job_file(self, settings: TaskSettings) -> None:
        """As a task does first. Its top level may decide what imports find, and what they read."""
        with _importing:
            if self.job_file and self.job_file != loaded_job_file():
                try:
                    self.job_file.run(settings.side_files)
                except Exception:  # the task must meet that failure too
                    sys.modules.pop(JOB_MODULE, None)
                    raise

    def _values_of(self, wanted: ByModule, settings: TaskSettings) -> ByModule:
        """Those that this process lacks are imported in another. Here their top level would run
        twice, or else not in the folder and the environment that a task may give it."""
        known = {} if self.distributed else self.values
        with _importing:
            seen, tried = seen_by_tasks(settings), _once(settings, "tried", set[str])
            if missing := [n for n in wanted if not (n in seen or n in known or n in tried)]:
                tried.update(missing)
                found = module_values.in_new_process(missing, self.job_file, settings.side_files)
                seen |= {n: found[n] for n in found if n not in seen and n not in known}
            return seen | known


def seen_by_tasks(settings: TaskSettings) -> ByModule:
    """The values of the modules that tasks of this run have imported in this process."""
    return _once(settings, "values", dict[str, CodeFingerprint])


def loaded_job_file() -> Any:
    return getattr(sys.modules.get(JOB_MODULE), "__job__", None)


def what_differs(then: CodeFingerprint, now: CodeFingerprint, module: str) -> str:
    for earlier, later in zip(then.variables, now.variables, strict=False):
        if earlier != later:
            return f"the value of `{later[0]}`" + f" in the module {module}" * bool(module)
    return (
        f"a value or an environment variable of {f'the module {module}' if module else 'the job'}"
    )


def _once(settings: TaskSettings, name: Hashable, make: Callable[[], T]) -> T:
    of_run = kept.of_run(settings.run)
    value: T = of_run.get((__name__, name)) or of_run.setdefault((__name__, name), make())
    return value
