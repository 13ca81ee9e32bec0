"""Worker processes, each with pipes of its own.

The pools of `concurrent.futures` and loky share one queue. When a worker dies, all their tasks
fail and none can be blamed, and their semaphores outlive a killed program.
"""

import gc
import importlib
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from keyfold.allocators import never_keep_buffers_above
from keyfold.engines import reuse
from keyfold.engines.processes import Worker, WorkerEnded, kill_with_children
from keyfold.errors import WorkerDied
from keyfold.options import MB
from keyfold.pickling import dump
from keyfold.runtime.blocks import BlockStore, dump_spilling
from keyfold.runtime.broadcast import caching_loader
from keyfold.runtime.context import Outcome
from keyfold.runtime.skipped import Skipped
from keyfold.runtime.stage import Placement
from keyfold.runtime.task import Task
from keyfold.runtime.trail import Trail

_ATTEMPTS = 3


def run_here(
    task: Task,
    store: BlockStore,
    report: Callable[[int], None] = lambda done: None,
    prepare: Callable[[Task], Task] = lambda task: task,
    may_crash: bool = False,
) -> Outcome:
    """Run `prepare(task)` in this process, unless the task asks for a new one or may crash.

    Even then it stays if its functions are of a module that only this process has, as a test's are.
    """
    if task.placement == Placement.NEW_PROCESS or may_crash:
        with suppress(ImportError, AttributeError), closing(WorkerPool(store.path.parent)) as pool:
            return pool.run(task)
    return prepare(task).run(store, report)


class WorkerPool:
    """Starts workers as tasks need them. Any number of threads may use it."""

    def __init__(self, scratch: Path, started: Iterable[Worker] = ()) -> None:
        self._idle = list(started)
        self._all = set(self._idle)
        self._scratch, self._lock, self._closed = scratch, threading.Lock(), False

    def start(self, count: int) -> None:
        """Have so many workers ready, or getting ready."""
        with self._lock:
            while len(self._all) < count:
                self._idle.append(worker := Worker())
                self._all.add(worker)

    def run(self, task: Task, proceed: Callable[[], None] = lambda: None) -> Outcome:
        """The task is run again if its worker dies, unless `proceed` raises."""
        store = BlockStore(self._scratch)
        trail = Trail(store.path.with_suffix(".trail"))
        try:
            pickled = dump_spilling(task, store)
            for attempt in range(_ATTEMPTS):
                proceed()
                try:
                    return self._attempt(pickled, trail if attempt else None)
                except WorkerEnded as death:
                    cause, trail = str(death), trail.after_a_death()
        finally:
            store.path.unlink(missing_ok=True)
        where, place = trail.note
        failure = WorkerDied(
            f"A worker process died {_ATTEMPTS} times on one task. "
            f"The last one {f'{cause} {where}'.rstrip()}.",
            place,
            "If memory is short, try fewer --workers. To debug, use --engine inline.",
        )
        return Outcome(Skipped(task.settings.policy), extent=trail.extent, failure=failure)

    def _attempt(self, task: bytes, trail: Trail | None) -> Outcome:
        with self._lock:
            if self._closed:
                raise WorkerEnded("was stopped")
            worker = self._idle.pop() if self._idle else Worker()
            self._all.add(worker)
        try:
            answer = worker.ask(dump((sys.argv, task, self._scratch, trail)))
            outcome: Outcome | BaseException = pickle.loads(answer)
            if isinstance(outcome, BaseException):
                raise outcome
        except BaseException:
            self._dismiss(worker)
            raise
        with self._lock:
            # Polars' allocator holds on to what it has freed for longer than the next task waits.
            if not (self._closed or outcome.had_long_records):
                self._idle.append(worker)
                return outcome
        self._dismiss(worker)
        return outcome

    def take_idle(self) -> list[Worker]:
        """They are the caller's from now on."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._all.difference_update(idle)
        return idle

    def dismiss_used(self) -> None:
        """End the idle workers that have run a task, and so hold more memory than new ones."""
        with self._lock:
            used = [worker for worker in self._idle if worker.has_served]
            self._idle = [worker for worker in self._idle if not worker.has_served]
        for worker in used:
            self._dismiss(worker)

    def close(self) -> None:
        """Tasks in progress fail."""
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.kill()
        while self._idle:
            self._dismiss(self._idle.pop())

    def _dismiss(self, worker: Worker) -> None:
        with self._lock:
            self._all.remove(worker)
        worker.close()


def serve() -> None:
    """A worker's life. It ends with the main process, even if that was killed."""
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    at_first = reuse.settings()
    with suppress(EOFError, OSError), open(os.dup(0), "rb") as calls, open(os.dup(1), "wb") as out:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a job prints is not its output
        sys.stdout, load = sys.stderr, caching_loader()
        while True:
            match pickle.load(calls):
                case None:
                    load = caching_loader()
                    pickle.dump(reuse.start_afresh(at_first), out)
                    out.flush()
                    _collect_all()
                case path, environment, folder:
                    sys.path[:] = path
                    os.environ.clear()
                    os.environ.update(environment)
                    os.chdir(folder)
                    importlib.invalidate_caches()
                case call:
                    pickle.dump(_answer(load, *call), out)
                    out.flush()
    kill_with_children(os.getpid())


def _collect_all() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _answer(
    load: Callable[[bytes], Any], argv: list[str], task: bytes, scratch: Path, trail: Trail | None
) -> bytes:
    try:
        sys.argv[:] = argv
        # Blocks go back through files, so the main process holds none that it didn't budget for.
        with trail.kept() if trail else nullcontext():
            loaded = load(task)
            _collect_from_now_on()
            if loaded.settings.memory_budget < loaded.settings.largest_key:  # memory is short
                never_keep_buffers_above(1 * MB)
            return dump(loaded.run(BlockStore(scratch)))
    except BaseException as error:
        error.add_note(traceback.format_exc())
        return dump(error)
    finally:
        sys.stderr.flush()


@cache
def _collect_from_now_on() -> None:
    """Until its first task is loaded, a worker makes little but modules, which stay."""
    gc.freeze()
    gc.enable()


def _end_with(parent: int) -> None:
    """This serves on any system, but not while a call into C holds the GIL."""
    while os.getppid() == parent:
        time.sleep(0.2)
    kill_with_children(os.getpid())
