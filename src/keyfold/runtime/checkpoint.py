"""Finished tasks, kept for later runs: the driver's part, which only lists and names entries.

A task is filed under the fingerprint of its steps and its split. Each block that it gives is named
by its content, and those names are the fingerprint of the tasks that read it. So whatever changes,
everything after it is new work.

The values of the functions' global variables are a part of their own in an entry's name, so that
a task finds its earlier runs with other values, and can say which value that was.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from keyfold.formats.reader import Reader
from keyfold.runtime import module_values, modules
from keyfold.runtime.checkpoint_folder import KEY_VARIABLE, CheckpointFolder
from keyfold.runtime.checkpointed_task import CheckpointedTask, SharedWork
from keyfold.runtime.context import Outcome, TaskSettings
from keyfold.runtime.fingerprint import CodeFingerprint, Digest, code_fingerprint, fingerprint
from keyfold.runtime.scan import ScanOptions
from keyfold.runtime.stage import Steps
from keyfold.runtime.task import Task
from keyfold.runtime.task_surroundings import Surroundings, loaded_job_file, seen_by_tasks
from keyfold.warning import warn

_MOST_TRIED = 8
"""Of a task's entries, the newest. Each costs it requests."""
_MOST_ASKED = 4
"""So many tasks of a set look for a changed value."""


class _Name(NamedTuple):
    split: str
    time: str
    key: str
    variables: str
    random: str

    def __str__(self) -> str:
        return "-".join(self)


class _SplitDigest(Digest):
    """Most of a split is what it shares with others, which is digested once for all of them."""

    def __init__(self, shared: dict[int, tuple[str, object]]) -> None:
        super().__init__({})
        self._shared = shared

    def _parts(self, value: Any) -> Any:
        if not isinstance(value, Reader | ScanOptions):
            return super()._parts(value)
        if id(value) not in self._shared:
            self._shared[id(value)] = fingerprint(value), value
        return self._shared[id(value)][:1]


class Checkpoint:
    def __init__(self, folder: str, distributed: bool) -> None:
        self._folder, self._distributed = CheckpointFolder.opened(folder), distributed
        self._key = self._folder.key_name
        self._listings: dict[str, defaultdict[str, list[_Name]]] = {}
        self._has_named_a_value = self._has_met_another_key = False
        self._values: module_values.ByModule = {}
        """Each module's as this run first saw it, before a task could fill a cache in it."""

    def keeping(
        self, steps: Steps, settings: TaskSettings, key: tuple[str, ...]
    ) -> Callable[[Task], Task]:
        """Gives for each task one that repeats an earlier outcome, or else saves its own."""
        if any(step.writes for step in steps):
            return lambda task: task
        shared = self._shared(steps, settings, key)
        entries, asked = self._entries(shared.folder), count()
        digests: dict[int, tuple[str, object]] = {}
        settings = settings._replace(checkpoint=shared)
        variables = fingerprint(shared.functions.variables)[:16]

        def kept(task: Task) -> Task:
            split = _SplitDigest(digests).of(task.split)
            own = _Name(split, f"{time.time_ns():016x}", self._key, variables, os.urandom(4).hex())
            earlier = sorted(entries[split], reverse=True)
            entries[split].append(own)
            may_ask = earlier and shared.surroundings.calls_python and not self._has_named_a_value
            usable = [str(name) for name in earlier if name.variables == variables]
            return CheckpointedTask(
                **vars(replace(task, settings=settings)),
                name=str(own),
                earlier=usable[:_MOST_TRIED],
                newest=str(earlier[0]) if may_ask and next(asked) < _MOST_ASKED else None,
            )

        return kept

    def note(self, outcome: Outcome) -> None:
        """Users know when they have changed a file, but not that a value differs in every run."""
        if outcome.changed_value and not self._has_named_a_value:
            self._has_named_a_value = True
            warn(
                f"Tasks in the checkpoint run again, since {outcome.changed_value} has changed.\n"
                "If it differs in every run, as the time or a list made from a set does, they "
                "always will. Sort such a list, or make the value inside a function."
            )

    def _shared(self, steps: Steps, settings: TaskSettings, key: tuple[str, ...]) -> SharedWork:
        # An executor has an import path of its own, and Spark adds a new folder to the driver's.
        path = None if self._distributed else modules.search_path()
        work = sys.version, path, steps, settings, key
        if any(step.calls_python for step in steps):
            late = seen_by_tasks(settings)
            values = module_values.of_imported(self._values | late)
            self._values = {name: own for name, own in values.items() if name not in late}
            functions = code_fingerprint(work)
            words = functions.words if self._distributed else frozenset()
            functions = functions._replace(words=frozenset())
            surroundings = Surroundings(
                self._distributed, self._values, True, words, loaded_job_file()
            )
        else:
            functions = CodeFingerprint(fingerprint(work))
            surroundings = Surroundings(self._distributed, {})
        return SharedWork(self._folder.of_work(functions.rest), functions, surroundings)

    def _entries(self, folder: CheckpointFolder) -> defaultdict[str, list[_Name]]:
        """By their splits. A folder is listed once in a run."""
        if folder.work not in self._listings:
            entries = self._listings[folder.work] = defaultdict(list)
            parts = (name.split("-") for name in folder.names())
            names = [_Name(*each) for each in parts if len(each) == len(_Name._fields)]
            for name in names:
                if name.key == self._key:
                    entries[name.split].append(name)
            if names and not (entries or self._has_met_another_key):
                self._has_met_another_key = True
                warn(
                    "Tasks in the checkpoint run again, since they were signed with another key.\n"
                    f"To reuse them, set {KEY_VARIABLE} to the key of the run that saved them."
                )
        return self._listings[folder.work]
