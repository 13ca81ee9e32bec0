"""What a running task's steps can reach, and the outcome that they add to."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import polars as pl

from keyfold.errors import BadRecord, KeyfoldError, Place, RecordError
from keyfold.formats.reader import Extent
from keyfold.options import BadRecordPolicy
from keyfold.pickling import dump
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.guesses import Evidence, Guess, Guesses
from keyfold.runtime.lookalikes import KeySample
from keyfold.runtime.skipped import Skipped
from keyfold.types.numerals import Notation
from keyfold.types.views import ROW
from keyfold.warning import Warnings


class TypeMismatch(RecordError):
    """A failure that may be due to a wrong guess, so it is believed only once types are settled."""


class NeedsProcess(Exception):
    """A task that shares its process is about to run Python. It has done nothing that shows."""


class TaskSettings(NamedTuple):
    """What all tasks of a run share."""

    memory_budget: int
    """The bytes of shuffled data that one task may load at a time."""
    side_files: Mapping[str, Path]
    policy: BadRecordPolicy
    """For bad records, unless the split has its own."""
    meter: "Meter | None" = None
    first_serial: int = 0
    """Tasks that read input are numbered through the whole run. This is task 0's serial."""
    run: str = ""
    """Tells this run from others that a process serves: the driver's scratch folder."""
    largest_key: int = 0
    """Of a key that can only be loaded whole, so many bytes are allowed even past the budget."""
    checkpoint: object = None
    """A `SharedWork`, if a checkpoint keeps these tasks."""

    def __fingerprint__(self) -> object:
        return self.side_files, self.policy


Meter = Callable[[Any, str, tuple[str, ...], "Outcome"], None]
"""Notes more than its length about a batch that is counted under a name, and has a key."""


@dataclass(kw_only=True)
class PartFile:
    """A task's attempt at a file of the output."""

    attempt: str = ""
    """Its name in the staging folder."""
    records: int = 0


@dataclass
class Outcome:
    skipped: Skipped
    blocks: list[Block] = field(default_factory=list)
    spill_file: Path | None = None
    shuffle_sample: pl.DataFrame | None = None
    """Of the blocks that were spilled on their way to a shuffle."""
    partition_size: int | None = None
    """What a reduce task took from the shuffle. The driver has only an estimate."""
    metrics: Counter[str] = field(default_factory=Counter)
    """keyfold's own counts."""
    counters: Counter[str] = field(default_factory=Counter)
    """The user's."""
    warnings: Warnings = field(default_factory=Warnings)
    key_samples: list[KeySample] = field(default_factory=list)
    written: list[PartFile] = field(default_factory=list)
    extent: Extent | None = None
    lines_before: int = 0
    """In its file. Only the earlier tasks can tell."""
    number: int | None = None
    serial: int | None = None
    """The task's number and serial, if they made a difference."""
    had_long_records: bool = False
    reused: bool = False
    reusable: bool = True
    """False if the task had an effect that a checkpoint can't repeat."""
    changed_value: str | None = None
    """Names the variable whose new value kept a checkpoint from reusing the task."""
    span: tuple[float, float] = (0, 0)
    """When it started and ended, by its machine's clock."""
    hot_keys: Counter[str] = field(default_factory=Counter)
    guesses: dict[Hashable, Guess] = field(default_factory=dict)
    evidence: list[tuple[Hashable, Evidence]] = field(default_factory=list)
    failure: KeyfoldError | None = None
    """Returned rather than raised: a task that started in mid-record fails for no real reason."""


class Shipped(Protocol):
    """The user's functions, as they travel."""

    def load(self, context: "Context") -> Any: ...


class Copy:
    """The user's functions, as one task has loaded them."""

    def __init__(self, shipped: Shipped, value: Any, is_watched: bool) -> None:
        self.shipped, self.value = shipped, value
        self._at_first = self._state() if is_watched else None

    def has_changed(self) -> bool:
        return self._at_first is None or self._state() != self._at_first

    def _state(self) -> int | None:
        with suppress(Exception):  # it holds a connection by now
            return hash(dump(self.value))
        return None


@dataclass
class Context:
    """What a running task's steps can reach."""

    settings: TaskSettings
    store: BlockStore
    guesses: Guesses
    outcome: Outcome
    _number: int
    _report: Callable[[int], None]
    shares_process: bool
    """With other tasks. None of them runs Python that has effects."""
    _done: int = 0
    notation: Notation = Notation.PLAIN
    """That of the file that is being read."""
    locate: Callable[[int], Place] | None = None
    fetch: Callable[..., list[pl.Series]] | None = None
    """For some rows of the batch that was last read: the columns put off, or those named."""
    lines: bytes | None = None
    """That batch's text, if it is one of lines."""
    rows_before: int = 0
    """How many records of the split came before that batch."""
    origins: pl.Series | None = None
    """Or where its rows were first read, if it comes from an earlier task."""
    guessing_steps: Iterator[int] = field(default_factory=count)
    """Gives each step that guesses types a number to file them under."""
    copies: list[Copy] = field(default_factory=list)
    watches_copies: bool = False
    """Whether it may be asked if they have changed."""
    after_loading: Callable[[], object] = lambda: None
    """Is called when the user's functions are loaded, and have yet to run."""

    @property
    def number(self) -> int:
        """The split's place among its flow's, from 0."""
        self.outcome.number = self._number
        return self._number

    @property
    def serial(self) -> int:
        self.outcome.serial = self.settings.first_serial + self._number
        return self.outcome.serial

    @property
    def skips(self) -> bool:
        return self.outcome.skipped.policy.skips

    def report(self, done: int | None = None) -> None:
        """Tell how many bytes of the split are done. If the task was abandoned, it ends here."""
        self._done = self._done if done is None else done
        self._report(self._done)

    def require_process(self) -> None:
        if self.shares_process:
            raise NeedsProcess

    def reject(self, error: BadRecord, policy: BadRecordPolicy | None = None) -> None:
        """Raise the error, or return if the record is to be left out."""
        self.outcome.skipped.add(error, self.store, policy or self.outcome.skipped.policy)

    def place(self, frame: pl.DataFrame, row: int) -> Place | None:
        """Where a row of the current frame came from, if that was a file."""
        return self.locate(frame[ROW][row]) if self.locate and ROW in frame.columns else None


running: ContextVar[Context | None] = ContextVar("the running task")
