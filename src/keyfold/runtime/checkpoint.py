"""Finished tasks, kept for later runs.

A task is filed under the fingerprint of its split and its steps. Each block that it gives is
named once and for all, and those names are the fingerprint of the tasks that read it. So whatever
changes, everything after it is new work.

The values of the functions' global variables go into the file's name and not the folder's, so that
a task finds its earlier runs with other values, and can say which value that was.
"""

import os
import pickle
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from keyfold.errors import KeyfoldError, cannot, printable, reporting_full_disk, warn
from keyfold.options import MB
from keyfold.runtime import module_values, modules
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.context import Outcome, TaskSettings
from keyfold.runtime.fingerprint import CodeFingerprint, code_fingerprint, fingerprint
from keyfold.runtime.guesses import Guess, Guesses
from keyfold.runtime.stage import Steps
from keyfold.runtime.task import Task
from keyfold.runtime.task_api import loading

FORMAT_VERSION = 2
_UNGUESSED = Guess(0, final=False)


class _Entry(NamedTuple):
    """A file holds the blocks, this as a pickle, the pickle's length, and a checksum."""

    outcome: Outcome
    guesses: Guesses
    """Those that the task was given."""
    code: modules.Stamps
    functions: CodeFingerprint
    values: module_values.ByModule
    """Of the user's modules."""
    late: list[str]
    """Those of them that only a task imported."""


class Checkpoint:
    def __init__(self, folder: str) -> None:
        # The name keeps it from being read, should it lie among the input.
        self._folder = Path(folder, f"_tasks-{FORMAT_VERSION}").absolute()
        self._stamp = cache(modules.current)
        self._has_warned = False
        self._values: module_values.ByModule = {}
        """Each module's as this run first saw it, before a task could fill a cache in it."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = self._folder.stat()
        except OSError as error:
            raise cannot("keep a checkpoint in", folder, error) from None
        if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            raise KeyfoldError(
                f"Others can write to {printable(str(self._folder))}, and a checkpoint can hold "
                "code. Choose a folder of your own."
            )

    def keeping(
        self, steps: Steps, settings: TaskSettings, key: tuple[str, ...]
    ) -> Callable[[Task], Task]:
        """Gives for each task one that repeats an earlier outcome, or one that saves its own."""
        if any(step.writes for step in steps):
            return lambda task: task
        values, work = None, (sys.version, modules.search_path(), steps, settings, key)
        if any(step.calls_python for step in steps):
            values = self._values = module_values.of_imported(self._values)
        functions = CodeFingerprint(fingerprint(work)) if values is None else code_fingerprint(work)
        prefix = fingerprint(functions.variables)

        def kept(task: Task) -> Task:
            folder = self._folder / fingerprint(functions.rest, task.split)
            saved = sorted(folder.glob("[!.]*"), key=os.path.getmtime)
            # The oldest first, since later tasks were built on it.
            for entry in _entries(path for path in saved if path.name.startswith(prefix)):
                if self._can_serve(entry, task):
                    return _Recalled(**vars(replace(task, steps=())), outcome=entry.outcome)
            if values is not None and not self._has_warned:
                for newest in _entries(saved[-1:]):
                    self._name_a_changed_value(newest, functions)
            return _Saved(
                **vars(task), folder=folder, prefix=prefix, functions=functions, values=values
            )

        return kept

    def _name_a_changed_value(self, entry: _Entry, functions: CodeFingerprint) -> None:
        """Users know when they have changed a file, but not that a value differs in every run."""
        changed = [
            _what_differs(then, now, module)
            for module, then in entry.values.items()
            if (now := self._values.get(module, then)) != then
        ]
        if entry.functions != functions:
            changed.append(_what_differs(entry.functions, functions, ""))
        if changed and self._has_the_code(entry):
            self._has_warned = True
            warn(
                f"Tasks in the checkpoint run again, since {changed[0]} has changed.\n"
                "If it differs in every run, as the time or a list made from a set does, they "
                "always will. Sort such a list, or make the value inside a function."
            )

    def _can_serve(self, entry: _Entry, task: Task) -> bool:
        """A wider type that the task was told, rather than found, may have lost its reason."""
        for slot, found in entry.outcome.guesses.items():
            given, known = (g.get(slot, _UNGUESSED) for g in (entry.guesses, task.guesses))
            if given > known or found.rung < known.rung:
                return False
        serial = task.settings.first_serial + task.number
        same_place = entry.outcome.number in (None, task.number)
        is_same = same_place and entry.outcome.serial in (None, serial)
        return is_same and self._has_the_code(entry) and self._has_the_values(entry, task)

    def _has_the_code(self, entry: _Entry) -> bool:
        return all(self._stamp(file) == stamp for file, stamp in entry.code.items())

    def _has_the_values(self, entry: _Entry, task: Task) -> bool:
        for module in (module for module in entry.late if module not in self._values):
            with (
                suppress(Exception, SystemExit),
                loading(task.settings.side_files),
                redirect_stdout(sys.stderr),
            ):
                import_module(module)
                self._values = module_values.of_imported(self._values)
        return entry.values.items() <= self._values.items()


def _what_differs(then: CodeFingerprint, now: CodeFingerprint, module: str) -> str:
    for earlier, later in zip(then.variables, now.variables, strict=False):
        if earlier != later:
            return f"the value of `{later[0]}`" + f" in the module {module}" * bool(module)
    return (
        f"a value or an environment variable of {f'the module {module}' if module else 'the job'}"
    )


@dataclass(frozen=True)
class _Recalled(Task):
    outcome: Outcome = field(kw_only=True)

    def run(self, store: BlockStore, report: Callable[[int], None] = lambda done: None) -> Outcome:
        return self.outcome


@dataclass(frozen=True)
class _Saved(Task):
    folder: Path = field(kw_only=True)
    prefix: str = field(kw_only=True)
    functions: CodeFingerprint = field(kw_only=True)
    values: module_values.ByModule | None = field(kw_only=True)
    """Those of the user's modules in the driver, if the task calls Python."""

    def run(self, store: BlockStore, report: Callable[[int], None] = lambda done: None) -> Outcome:
        outcome = super().run(store, report)
        if outcome.reusable and not outcome.failure:
            name = self.prefix + os.urandom(16).hex()
            with reporting_full_disk(f"the checkpoint in {self.folder.parent.parent}"):
                self.folder.mkdir(exist_ok=True)
                try:
                    self._write(outcome, self.folder / f".{name}", name)
                    os.replace(self.folder / f".{name}", self.folder / name)
                finally:
                    (self.folder / f".{name}").unlink(missing_ok=True)
        return outcome

    def _own(self) -> tuple[module_values.ByModule, list[str]]:
        values = {} if self.values is None else module_values.of_imported(self.values)
        return values, [module for module in values if module not in (self.values or ())]

    def _write(self, outcome: Outcome, path: Path, name: str) -> None:
        checksum = 0
        with path.open("wb") as file:

            def put(data: bytes) -> int:
                nonlocal checksum
                checksum = zlib.crc32(data, checksum)
                return file.write(data)

            def saved(block: Block) -> Block:
                start, length = file.tell(), put(block.data())
                block.origin = f"{name} {start}"
                return replace(block, content=None, spill=(path, start, length))

            skipped = replace(outcome.skipped, blocks=list(map(saved, outcome.skipped.blocks)))
            blocks = list(map(saved, outcome.blocks))
            kept = replace(outcome, blocks=blocks, skipped=skipped, spill_file=None, reused=True)
            entry = _Entry(kept, self.guesses, modules.imported(), self.functions, *self._own())
            length = put(pickle.dumps(entry))
            put(length.to_bytes(8))
            put(checksum.to_bytes(4, "little"))


_INTACT = zlib.crc32(bytes(4))
"""The checksum of any data that ends in its own."""


def _entries(paths: Iterable[Path]) -> Iterator[_Entry]:
    """What is damaged is done again."""
    for path in paths:
        with suppress(Exception), path.open("rb") as file:
            checksum = 0
            while data := file.read(MB):
                checksum = zlib.crc32(data, checksum)
            if checksum != _INTACT:
                continue
            end = file.seek(-12, os.SEEK_END)
            file.seek(end - int.from_bytes(file.read(8)))
            entry: _Entry = pickle.load(file)
            for block in entry.outcome.blocks + entry.outcome.skipped.blocks:
                assert block.spill
                block.spill = path, *block.spill[1:]
            yield entry
