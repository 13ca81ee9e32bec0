"""Sharing out a few slow items, such as paths or whole files, whose size says nothing of the work.

A small job starts in the caller's process, since workers take longer to start than most such jobs
take. Its one task gets its items a few at a time. If they prove slow, it leaves the rest to many
small tasks, provided that workers would do the same with them.
"""

import pickle
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.formats.reader import Span, even_cuts
from keyfold.formats.tables import FrameReader
from keyfold.formats.whole_files import WholeFileReader
from keyfold.runtime import module_values
from keyfold.runtime.context import Context, Outcome, Shipped
from keyfold.runtime.engine import Engine
from keyfold.runtime.scan import FileScan, FileSplit
from keyfold.runtime.stage import InputFormat, Placement, Step, StoredSplit
from keyfold.runtime.task import Task
from keyfold.runtime.verify import Execute, Verifier, Work

TASKS_FOR_A_WORKER = 8
"""So many even out the load where items differ in cost."""

_PATIENCE, _WORTH_WORKERS = 0.2, 0.8
"""Seconds that must have passed, and seconds that the rest must be expected to take."""
_BATCH_SECONDS = 0.05


def are_items(scan: InputFormat[Any]) -> bool:
    return isinstance(scan, FileScan) and all(
        isinstance(each.reader, FrameReader | WholeFileReader) for each in scan.projections
    )


def splitting_if_slow(input: Verifier, execute: Execute, engine: Engine) -> Execute:
    """For an input of one split, which it may replace with several the first time that it runs."""
    (whole,) = input.splits
    assert isinstance(whole, FileSplit)
    untried = [_TimedSplit(whole, engine)] if _count(whole) > 2 else []

    def outcomes(work: Work) -> Generator[Outcome]:
        if not untried:
            yield from execute(work)
            return
        timed = untried.pop()
        with closing(timed):
            (first,) = execute([(0, timed, input.guesses)])
        if timed.stop:
            size = (_count(whole) - timed.stop) // (TASKS_FOR_A_WORKER * engine.parallelism) + 1
            cuts = [(0, timed.stop), *even_cuts(timed.stop, _count(whole), size)]
            input.splits[:] = [replace(_part(whole, *c), placement=Placement.PYTHON) for c in cuts]
        yield first
        if timed.stop:
            yield from execute((n, s, input.guesses) for n, s in enumerate(input.splits) if n)

    return outcomes


@dataclass
class _TimedSplit:
    """It is read in the caller's process, which learns from `stop` where it ended early."""

    whole: FileSplit
    engine: Engine
    stop: int | None = None
    watches_copies = True

    def __post_init__(self) -> None:
        self.size, self._items = self.whole.size, _count(self.whole)
        # Workers start meanwhile, since one item may take long.
        self._starter = threading.Timer(_PATIENCE, self.engine.expect, [self._items - 1])
        self._starter.start()

    def close(self) -> None:
        self._starter.cancel()
        self._starter.join()

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        self.stop, done, size, may_stop = None, 0, 1, True
        began = time.monotonic()
        while done < self._items:
            started, read = time.monotonic(), context.outcome.metrics["records_read"]
            for frame in _part(self.whole, done, min(done + size, self._items)).read(context):
                context.rows_before += read
                yield frame
            done, now = done + size, time.monotonic()
            each, left = (now - started) / size + 1e-9, self._items - done
            # The first item may have loaded a model, so a long list waits for the second.
            is_sure = done > 1 or left < 4 * self.engine.parallelism
            is_slow = now - began > _PATIENCE and left > 1 and each * left > _WORTH_WORKERS
            if may_stop and is_sure and is_slow and (may_stop := self._workers_agree(context)):
                self.stop = done
                return
            # One quick item says little, but each batch costs a quick job a millisecond.
            most = left if done > 1 else self._items // 4
            size = max(1, min(int(_BATCH_SECONDS / each), most))

    def _workers_agree(self, context: Context) -> bool:
        """Not if the functions carry state from item to item, or rely on the script's process."""
        with suppress(Exception):  # such as a module that only this process can import
            if any(copy.has_changed() for copy in context.copies):
                return False
            ask = partial(_own_modules, shipped=[copy.shipped for copy in context.copies])
            step: Step[Any, bytes] = Step(ask, placement=Placement.WORKER_PROCESS)
            task = Task(StoredSplit([]), (step,), context.settings, {}, 0)
            (outcome,) = self.engine.run([task], lambda task, done: None)
            theirs = pickle.loads(outcome.blocks[0].data())
            return bool(theirs.items() <= module_values.of_imported({}).items())
        return False


def _own_modules(
    _: Iterator[Any], context: Context, *, shipped: Sequence[Shipped]
) -> Iterator[bytes]:
    """What the user's modules hold, in a worker that has imported them for these functions."""
    for each in shipped:
        each.load(context)
    yield pickle.dumps(module_values.of_imported({}))


def _count(split: FileSplit) -> int:
    readers = [each.reader for each in split.projections]
    return sum(reader.rows if isinstance(reader, FrameReader) else 1 for reader in readers)


def _part(split: FileSplit, start: int, stop: int) -> FileSplit:
    files = split.projections[start:stop]
    if isinstance((first := split.projections[0]).reader, FrameReader):
        files = [replace(first, reader=first.reader.narrowed(Span(start, stop))[0])]
    return replace(split, size=sum(each.reader.size for each in files), projections=files)
