"""A task: a pure function from a split to blocks."""

import gc
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.runtime import lookalikes, trail
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.context import Context, Outcome, TaskSettings, TypeMismatch, running
from keyfold.runtime.guesses import GuessChanged, Guesses, by_question
from keyfold.runtime.key_samples import NO_SAMPLE, KeySampler
from keyfold.runtime.signals import raising_signals_again
from keyfold.runtime.skipped import Skipped
from keyfold.runtime.stage import HasPartitions, Placement, Split, Steps, Storable, frame_to_store
from keyfold.storage.long_records import LongRecordLock
from keyfold.types.rowwise import without_scalars
from keyfold.wording import first_line


@dataclass(frozen=True)
class Task:
    split: Split[Any]
    steps: Steps
    settings: TaskSettings
    guesses: Guesses
    number: int
    sampler: KeySampler = NO_SAMPLE
    shares_process: bool = False

    @property
    def placement(self) -> Placement:
        reading = getattr(self.split, "placement", Placement.ANY_THREAD)
        return max([reading, *(step.placement for step in self.steps)])

    @property
    def partitioning(self) -> HasPartitions | None:
        return self.steps[-1].partitioning if self.steps else None

    def run(self, store: BlockStore, report: Callable[[int], None] = lambda done: None) -> Outcome:
        guesses, started = self.guesses, time.time()
        has_the_process = self.placement > Placement.ANY_THREAD and not self.shares_process
        while True:
            outcome = Outcome(Skipped(self.settings.policy))
            context = Context(
                self.settings, store, guesses, outcome, self.number, report, self.shares_process
            )
            token, lock = running.set(context), LongRecordLock(store.path.parent)
            try:
                with ExitStack() as stack:
                    stack.enter_context(outcome.warnings.gathering())
                    stack.enter_context(lock.on_demand(self.settings.memory_budget))
                    stack.callback(_release_references, context, lock)
                    if has_the_process:
                        stack.enter_context(rare_collections())
                        stack.enter_context(raising_signals_again())
                    self._attempt(context)
                    outcome.had_long_records = lock.is_held
            except GuessChanged:
                guesses = {**guesses, **outcome.guesses}
            else:
                outcome.skipped.flush(store)
                outcome.key_samples = lookalikes.for_the_driver(outcome.key_samples, self.number)
                outcome.evidence = [
                    (slot, sent)
                    for (slot, question), found in by_question(outcome.evidence).items()
                    for sent in question.for_the_driver(found, self.number)
                ]
                outcome.spill_file, outcome.span = store.path, (started, time.time())
                return outcome
            finally:
                running.reset(token)

    def _attempt(self, context: Context) -> None:
        context.watches_copies = getattr(self.split, "watches_copies", False)
        streams: list[Iterator[Any]] = [self._read(context)]
        for step in self.steps:
            streams.append(step.run(map(without_scalars, streams[-1]), context))
        try:
            try:
                for batch in streams[-1]:
                    context.outcome.blocks.append(self._keep(batch, context))
                    del batch  # or it would be held while the next is made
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

    def _read(self, context: Context) -> Iterator[Any]:
        batches = self.split.read(context)
        return _noting_each(batches, context) if trail.is_kept() else batches

    def _keep(self, batch: Storable, context: Context) -> Block:
        if isinstance(batch, Block | bytes):
            return batch if isinstance(batch, Block) else context.store.put(batch)
        block, outcome = context.store.put(frame := frame_to_store(batch)), context.outcome
        if block.spill and self.sampler.can_sample(frame):
            outcome.shuffle_sample = self.sampler.extended(
                outcome.shuffle_sample, frame, block.size
            )
            block.is_sampled = True
        return block

    def _finish_reading(self, streams: list[Iterator[Any]], context: Context) -> None:
        """Run the steps that didn't fail to their end, since the rest may correct a guess."""
        try:
            for stream in reversed(streams):
                with suppress(TypeMismatch, pl.exceptions.PolarsError):
                    deque(stream, maxlen=0)
        except KeyfoldError as failure:
            context.outcome.failure = failure


def _release_references(context: Context, lock: LongRecordLock) -> None:
    """Cycles would keep the last chunk alive. Only a long record is worth a search for them."""
    context.locate = context.fetch = context.lines = None
    context.copies.clear()
    if lock.is_held:
        gc.collect()


def _noting_each(batches: Iterator[Any], context: Context) -> Iterator[Any]:
    for batch in batches:
        first = None
        if isinstance(batch, pl.DataFrame):
            first = context.place(batch, 0) if batch.height else None
        elif hasattr(batch, "locate") and len(batch):
            first = batch.locate(0)
        trail.reading(context.outcome.extent, first)
        yield batch


@contextmanager
def rare_collections() -> Iterator[None]:
    """For work that keeps millions of containers alive. Scanning them often doubles its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
