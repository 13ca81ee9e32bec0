"""A task that repeats an entry of the checkpoint if one is fit for it, and else saves its own.

It decides that where it runs, so the driver reads no entry. An entry's first record is an `_Entry`,
and one for each block follows.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import NamedTuple, cast

from keyfold.pickling import dump
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.checkpoint_folder import CheckedRecords, CheckpointFolder, Damaged
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.fingerprint import CodeFingerprint, fingerprint
from keyfold.runtime.guesses import Guess, Guesses
from keyfold.runtime.task import Task
from keyfold.runtime.task_surroundings import Surroundings, Witnessed, what_differs
from keyfold.warning import warn

_UNGUESSED = Guess(0, final=False)


class SharedWork(NamedTuple):
    """What the tasks of a set have in common. It travels in their settings, once for all."""

    folder: CheckpointFolder
    functions: CodeFingerprint
    surroundings: Surroundings


class _Entry(NamedTuple):
    outcome: Outcome
    """Its blocks are without their content."""
    guesses: Guesses
    """Those that the task was given."""
    functions: CodeFingerprint
    witnessed: Witnessed


@dataclass(frozen=True)
class CheckpointedTask(Task):
    name: str = field(kw_only=True)
    """Of its entry. All attempts share it, so a retry starts from what an earlier one saved."""
    earlier: list[str] = field(kw_only=True)
    """The entries that may be fit for it."""
    newest: str | None = field(kw_only=True)
    """If none is, this one may tell which value has changed."""

    @property
    def _shared(self) -> SharedWork:
        return cast(SharedWork, self.settings.checkpoint)

    def run(self, store: BlockStore, report: Callable[[int], None] = lambda done: None) -> Outcome:
        self._shared.folder.require_own()
        self._shared.surroundings.note_environment(self.settings)
        met_an_unreadable_entry = False
        for name in (*self.earlier, self.name):
            try:
                if outcome := self._repeated(name, store):
                    return outcome
            except Exception as error:
                # An entry may also be missing, or hold a pickle that edited code can't load.
                if isinstance(error, Damaged | OSError) and name != self.name:
                    met_an_unreadable_entry |= not isinstance(error, FileNotFoundError)
        outcome = super().run(store, report)
        if outcome.failure:
            return outcome
        if outcome.reusable:
            self._save(outcome)
        else:
            for block in _blocks(outcome):
                _name(block, hashlib.sha256(block.data()).digest())
        if met_an_unreadable_entry:  # after saving, or every later run would repeat the warning
            with outcome.warnings.gathering():
                warn("Tasks in the checkpoint run again, since their files can't be read.")
        with suppress(Exception):
            outcome.changed_value = self.newest and self._changed_value(self.newest)
        return outcome

    def _attempt(self, context: Context) -> None:
        context.after_loading = lambda: self._shared.surroundings.note_values(self.settings)
        super()._attempt(context)

    def _save(self, outcome: Outcome) -> None:
        def bare(blocks: list[Block]) -> list[Block]:
            return [replace(block, content=None, spill=None) for block in blocks]

        skipped = replace(outcome.skipped, blocks=bare(outcome.skipped.blocks))
        kept = replace(outcome, blocks=bare(outcome.blocks), skipped=skipped, spill_file=None)
        witnessed = self._shared.surroundings.witnessed(self.settings)
        with self._shared.folder.writing(self.name) as records:
            records.write(dump(_Entry(kept, self.guesses, self._shared.functions, witnessed)))
            for block in _blocks(outcome):
                _name(block, records.write(block.data()))

    def _repeated(self, name: str, store: BlockStore) -> Outcome | None:
        """Its blocks are checked on their way to the store, and then are like any task's."""
        with self._shared.folder.reading(name) as records:
            if not self._can_repeat(entry := _entry(records)):
                return None
            for block in _blocks(entry.outcome):
                with store.appending() as file:
                    start = file.tell()
                    _name(block, records.copy(file))
                    block.spill = store.path, start, file.tell() - start
        return replace(entry.outcome, spill_file=store.path, reused=name != self.name)

    def _can_repeat(self, entry: _Entry) -> bool:
        """A wider type that the task was told, rather than found, may have lost its reason."""
        for slot, found in entry.outcome.guesses.items():
            given, known = (g.get(slot, _UNGUESSED) for g in (entry.guesses, self.guesses))
            if given > known or found.rung < known.rung:
                return False
        surroundings = self._shared.surroundings
        return (
            entry.outcome.number in (None, self.number)
            and entry.outcome.serial in (None, self.settings.first_serial + self.number)
            and surroundings.has_the_code(entry.witnessed, self.settings)
            and surroundings.has_the_values(entry.witnessed, self.settings)
        )

    def _changed_value(self, name: str) -> str | None:
        folder, functions, surroundings = self._shared
        with folder.reading(name) as records:
            entry = _entry(records)
        if not surroundings.has_the_code(entry.witnessed, self.settings):
            return None
        changed = surroundings.changed_value(entry.witnessed, self.settings)
        if not changed and entry.functions != functions:
            return what_differs(entry.functions, functions, "")
        return changed


def _entry(records: CheckedRecords) -> _Entry:
    records.copy(checked := BytesIO())
    return cast(_Entry, pickle.loads(checked.getbuffer()))


def _blocks(outcome: Outcome) -> list[Block]:
    return outcome.blocks + outcome.skipped.blocks


def _name(block: Block, digest: bytes) -> None:
    """Attempts that give the same bytes give the same name, whichever of them is accepted."""
    block.origin = fingerprint(digest, block.rows)
