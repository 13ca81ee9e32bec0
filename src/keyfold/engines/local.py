"""The default engine: every core of this machine.

Columnar tasks run on threads, since Polars releases the GIL. Tasks that call the user's Python
run in worker processes, but compiled ones move there only if they turn out to need it.
"""

import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from keyfold.allocators import release_freed_memory
from keyfold.engines.processes import SMALL_INPUT, claim_early, claim_warm, keep_warm
from keyfold.engines.workers import WorkerPool, run_here
from keyfold.options import MB, RunOptions
from keyfold.pickling import JOB_MODULE
from keyfold.runtime import cached
from keyfold.runtime.blocks import BlockStore, MemoryBudget, drained
from keyfold.runtime.context import NeedsProcess, Outcome
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.stage import Placement
from keyfold.runtime.task import Task
from keyfold.storage.long_records import LongRecordLock

_TASKS_AHEAD = 4
"""For each worker. Outcomes are yielded in order, and one slow task shouldn't idle the others."""


class LocalEngine(Engine):
    def __init__(self, options: RunOptions, scratch: Path) -> None:
        super().__init__(options, scratch)
        self._budget = MemoryBudget(self.shares.blocks - cached.size_in_memory())
        self._threads = ThreadPoolExecutor(options.workers, thread_name_prefix="keyfold")
        self._pool = WorkerPool(
            self.scratch, started := claim_early() or claim_warm(options.workers)
        )
        self._may_reuse_workers = True
        self._long_record_lock = LongRecordLock(self.scratch)
        if started:
            self.expect_python()

    def split_size(self, input_size: int, python: bool) -> int:
        smallest = 1 * MB if python else 4 * MB
        rounds = max(input_size // (16 * MB * self.options.workers) + 1, 2)  # so none ends idle
        return max(input_size // (rounds * self.options.workers) + 1, smallest)

    def runs_in_caller(self, size: int) -> bool:
        return size <= SMALL_INPUT and JOB_MODULE not in sys.modules

    def expect_python(self) -> None:
        self.has_worker_processes = True
        self._budget.size = self.shares.blocks - cached.size_in_memory()

    def expect(self, tasks: int) -> None:
        if tasks > 1:
            self._pool.start(min(tasks, self.options.workers))

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        self._long_record_lock.release()
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        if len(first) == 1 and _needs_no_worker(first[0]):
            is_columnar = first[0].placement == Placement.ANY_THREAD
            with nullcontext() if is_columnar else redirect_stdout(sys.stderr):
                outcome = self._run_here(first.pop(), report)
            yield outcome
            return
        if first and first[0].placement == Placement.NEW_PROCESS:
            with closing(WorkerPool(self.scratch)) as pool:  # trials are quicker than its start
                yield from map(pool.run, chain(drained(first), tasks))
            return
        if first and self._would_crowd_out(first[0]):
            self._pool.dismiss_used()
        abandoned, moved = threading.Event(), threading.Event()
        pending = deque[Future[Outcome]]()
        try:
            for task in chain(drained(first), tasks):
                pending.append(self._threads.submit(self._run, task, report, abandoned, moved))
                if len(pending) > _TASKS_AHEAD * self.options.workers:
                    yield self._first_result(pending)
            while pending:
                yield self._first_result(pending)
        finally:
            self._long_record_lock.release()
            if pending:  # return only when nothing is still writing to the output
                abandoned.set()
                started = [future for future in pending if not future.cancel()]
                self._pool.close()
                wait(started)
                self._pool = WorkerPool(self.scratch)

    def close(self) -> None:
        self._long_record_lock.release()
        keep_warm(self._pool.take_idle() if self._may_reuse_workers else ())
        self._pool.close()
        self._threads.shutdown(cancel_futures=True)

    def _would_crowd_out(self, task: Task) -> bool:
        """A small budget has no room for busy threads beside what idle workers keep."""
        is_large = task.placement <= Placement.COMPILED and task.split.size > SMALL_INPUT
        return is_large and self.shares.blocks < self.options.memory // 4

    def _first_result(self, pending: deque[Future[Outcome]]) -> Outcome:
        """The driver takes its turn with long records too, until it next waits for a task."""
        self._long_record_lock.release()
        wait([pending[0]])  # it stays in the queue while it runs, so that Ctrl-C finds it there
        outcome = pending.popleft().result()
        if outcome.had_long_records:
            self._long_record_lock.acquire()
        return outcome

    def _run(
        self, task: Task, report: Report, abandoned: threading.Event, moved: threading.Event
    ) -> Outcome:
        def report_or_stop(task: Task, done: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            report(task, done)

        if task.placement == Placement.ANY_THREAD:
            return self._run_here(task, report_or_stop)
        if task.placement == Placement.COMPILED and not moved.is_set():
            with suppress(NeedsProcess):
                return self._run_here(replace(task, shares_process=True), report_or_stop)
            moved.set()
        if task.placement == Placement.WORKER_PROCESS:  # it may change the process in any way
            self._may_reuse_workers = False
        release_freed_memory()
        return self._pool.run(task, partial(report_or_stop, task, 0))

    def _run_here(self, task: Task, report: Report) -> Outcome:
        return run_here(task, BlockStore(self.scratch, self._budget), partial(report, task))


def _needs_no_worker(task: Task) -> bool:
    """A script's function may rely on the script's process. A job file's can't, and only a worker
    can die without taking the command with it."""
    is_a_job_files = task.placement == Placement.PYTHON and JOB_MODULE in sys.modules
    may_stay = task.placement != Placement.WORKER_PROCESS and not is_a_job_files
    return (task.split.size <= SMALL_INPUT and may_stay) or task.placement == Placement.ANY_THREAD
