"""The default engine: every core of this machine.

Columnar tasks run on threads, since Polars releases the GIL. Tasks that call the user's Python
run in worker processes.
"""

import os
import pickle
import sys
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext, redirect_stdout
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from keyfold.core.blocks import Budget, Store
from keyfold.core.engine import Engine, Report
from keyfold.core.task import Outcome, Task
from keyfold.errors import KeyfoldError
from keyfold.options import MB, RunOptions
from keyfold.pickling import dump

_TASKS_AHEAD = 4
"""For each worker. Outcomes are yielded in order, and one slow task shouldn't idle the others."""


class LocalEngine(Engine):
    def __init__(self, options: RunOptions, scratch: Path) -> None:
        super().__init__(options, scratch)
        self._budget = Budget(options.memory // 2)
        self._threads = ThreadPoolExecutor(options.workers, thread_name_prefix="keyfold")
        self._processes: Any = None

    def split_size(self, input_size: int, python: bool) -> int:
        smallest = 1 * MB if python else 4 * MB
        largest = max(smallest, min(16 * MB, self.options.memory // (16 * self.options.workers)))
        return min(max(input_size // (2 * self.options.workers) + 1, smallest), largest)

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        if len(first) == 1:  # not worth starting a worker
            with redirect_stdout(sys.stderr) if first[0].python else nullcontext():
                outcome = self._run_here(first[0], report)
            yield outcome
            return
        futures = (self._submit(task, report) for task in chain(first, tasks))
        pending = deque(islice(futures, _TASKS_AHEAD * self.options.workers))
        try:
            while pending:
                outcome = pending.popleft().result()
                pending.extend(islice(futures, 1))
                yield outcome
        except BrokenExecutor:
            raise KeyfoldError(
                "A worker process died: it crashed, or the system ended it for want of memory.\n"
                "Try fewer --workers or a smaller --split-size, or debug with --engine inline."
            ) from None
        finally:
            if pending:
                self._abandon(pending)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._stop_processes()

    def _run_here(self, task: Task, report: Report) -> Outcome:
        return task.run(Store(self._budget, self.scratch), partial(report, task))

    def _submit(self, task: Task, report: Report) -> Future[Outcome]:
        if not task.python:
            return self._threads.submit(self._run_here, task, report)
        if self._processes is None:
            import loky  # slow to import, and columnar jobs don't need it

            self._processes = loky.ProcessPoolExecutor(
                self.options.workers, initializer=_start_worker, env={"POLARS_MAX_THREADS": "1"}
            )
        future: Future[Outcome] = self._processes.submit(_run_in_worker, dump(task), self.scratch)
        return future

    def _abandon(self, pending: Iterable[Future[Outcome]]) -> None:
        """Return only when nothing is still writing to the output."""
        if self._processes:
            self._stop_processes()
        wait([future for future in pending if not future.done() and not future.cancel()])

    def _stop_processes(self) -> None:
        if self._processes:
            self._processes.shutdown(kill_workers=True)
            self._processes = None


def _start_worker() -> None:
    os.dup2(2, 1)  # what a job prints is not its output
    sys.stdout = sys.stderr


def _run_in_worker(task: bytes, scratch: Path) -> Outcome:
    # Blocks go back through files, so the main process holds none that it didn't budget for.
    outcome: Outcome = pickle.loads(task).run(Store(Budget(0), scratch))
    return outcome
