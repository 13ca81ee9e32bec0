"""A task: a pure function from a split to blocks."""

import gc
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from keyfold.errors import BadRecord, KeyfoldError, Place, RecordError, first_line
from keyfold.formats.reader import Extent
from keyfold.runtime.blocks import Block, Store
from keyfold.runtime.guesses import Evidence, Guess, GuessChanged, Guesses
from keyfold.runtime.partitioner import sample_keys
from keyfold.runtime.skipped import Policy, Skipped
from keyfold.runtime.stage import Split, Step
from keyfold.types.numerals import Notation
from keyfold.types.views import ROW


class TypeMismatch(RecordError):
    """A failure that may be due to a wrong guess, so it is believed only once types are settled."""


class NeedsProcess(Exception):
    """A task that shares its process is about to run Python. It has done nothing that shows."""


class Packable(Protocol):
    """A batch that isn't a frame, but can end a task."""

    def to_frame(self) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Settings:
    """What all tasks of a run share."""

    room: int
    """The bytes of shuffled data that one task may load at a time."""
    side_files: Mapping[str, Path]
    policy: Policy
    """For bad records, unless the split has its own."""
    observer: "Observer | None" = None

    def __fingerprint__(self) -> object:
        return self.side_files, self.policy


Observer = Callable[[Any, str, tuple[str, ...], "Outcome"], None]
"""Notes more than its length about a batch that is tallied under a name, and has a key."""


@dataclass
class Outcome:
    skipped: Skipped
    blocks: list[Block] = field(default_factory=list)
    spill_file: Path | None = None
    tallies: Counter[str] = field(default_factory=Counter)
    """keyfold's own counts."""
    counters: Counter[str] = field(default_factory=Counter)
    """The user's."""
    written: list[Any] = field(default_factory=list)
    """A note for each file of the output that the task made an attempt at."""
    extent: Extent | None = None
    lines_before: int = 0
    """In its file. Only the earlier tasks can tell."""
    number: int | None = None
    """The task's, if it made a difference."""
    reused: bool = False
    span: tuple[float, float] = (0, 0)
    """When it started and ended, by its machine's clock."""
    hot_keys: Counter[str] = field(default_factory=Counter)
    guesses: dict[Hashable, Guess] = field(default_factory=dict)
    evidence: list[tuple[Hashable, Evidence]] = field(default_factory=list)
    failure: KeyfoldError | None = None
    """Returned rather than raised: a task that started in mid-record fails for no real reason."""


@dataclass
class Context:
    """What a running task's steps can reach."""

    settings: Settings
    store: Store
    guesses: Guesses
    outcome: Outcome
    _number: int
    _report: Callable[[int], None]
    _shares_process: bool
    _done: int = 0
    notation: Notation = Notation.PLAIN
    """That of the file that is being read."""
    locate: Callable[[int], Place] | None = None
    fetch: Callable[..., list[pl.Series]] | None = None
    """For some rows of the batch that was last read: the columns put off, or those named."""
    lines: bytes | None = None
    """That batch's text, if it is one of lines."""

    @property
    def number(self) -> int:
        """The split's place among its flow's, from 0."""
        self.outcome.number = self._number
        return self._number

    @property
    def skips(self) -> bool:
        return self.outcome.skipped.policy.skips

    def report(self, done: int | None = None) -> None:
        """Tell how many bytes of the split are done. If the task was abandoned, it ends here."""
        self._done = self._done if done is None else done
        self._report(self._done)

    def require_process(self) -> None:
        if self._shares_process:
            raise NeedsProcess

    def reject(self, error: BadRecord) -> None:
        """Raise the error, or return if the record is to be left out."""
        self.outcome.skipped.add(error, self.store)

    def place(self, frame: pl.DataFrame, row: int) -> Place | None:
        """Where a row of the current frame came from, if that was a file."""
        return self.locate(frame[ROW][row]) if self.locate and ROW in frame.columns else None


running: ContextVar[Context | None] = ContextVar("the running task")


@dataclass(frozen=True)
class Task:
    split: Split
    steps: tuple[Step, ...]
    settings: Settings
    guesses: Guesses
    number: int
    key: tuple[str, ...] = ()
    """The columns by which its output will be shuffled."""
    shares_process: bool = False

    @property
    def python(self) -> bool:
        return any(step.python for step in self.steps)

    @property
    def pure(self) -> bool:
        return all(step.pure for step in self.steps if step.python)

    @property
    def ranges(self) -> int:
        return self.steps[-1].ranges if self.steps else 0

    @property
    def isolated(self) -> bool:
        return any(step.isolated for step in self.steps) and not self.pure

    def run(self, store: Store, report: Callable[[int], None] = lambda done: None) -> Outcome:
        guesses, started = self.guesses, time.time()
        while True:
            outcome = Outcome(Skipped(self.settings.policy))
            context = Context(
                self.settings, store, guesses, outcome, self.number, report, self.shares_process
            )
            token = running.set(context)
            try:
                with (
                    _rare_collections()
                    if self.python and not self.shares_process
                    else nullcontext()
                ):
                    self._attempt(context)
            except GuessChanged:
                guesses = {**guesses, **outcome.guesses}
            else:
                outcome.skipped.flush(store)
                outcome.spill_file, outcome.span = store.path, (started, time.time())
                return outcome
            finally:
                running.reset(token)
                # or a cycle would keep the last chunk alive
                context.locate = context.fetch = context.lines = None

    def _attempt(self, context: Context) -> None:
        streams: list[Iterator[Any]] = [self.split.read(context)]
        for position, step in enumerate(self.steps):
            run = partial(step.run, position=position) if step.guesses else step.run
            streams.append(run(streams[-1], context))
        try:
            try:
                for batch in streams[-1]:
                    context.outcome.blocks.append(self._keep(batch, context.store))
                    context.report()
            except pl.exceptions.PolarsError as error:
                raise TypeMismatch(f"A computation failed: {first_line(error)}") from None
        except TypeMismatch as failure:
            context.outcome.failure = failure
            self._finish_reading(streams, context)
        except KeyfoldError as failure:
            context.outcome.failure = failure
        finally:  # a failure's traceback would keep the steps before it from cleaning up
            for stream in reversed(streams):
                if isinstance(stream, Generator):
                    stream.close()

    def _keep(self, batch: pl.DataFrame | bytes | Packable, store: Store) -> Block:
        if isinstance(batch, bytes):
            return store.put(batch)
        frame = batch if isinstance(batch, pl.DataFrame) else batch.to_frame()
        block = store.put(frame.drop(ROW) if ROW in frame.columns else frame)
        if self.key and block.spill:  # one in memory can be sampled later, if there is a need
            block.sample = sample_keys(frame, self.key)
        return block

    def _finish_reading(self, streams: list[Iterator[Any]], context: Context) -> None:
        """Run the steps that didn't fail to their end, since the rest may correct a guess."""
        try:
            for stream in reversed(streams):
                with suppress(TypeMismatch, pl.exceptions.PolarsError):
                    deque(stream, maxlen=0)
        except KeyfoldError as failure:
            context.outcome.failure = failure


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A map task keeps millions of small containers alive. Scanning them often doubles its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
