"""Worker processes, each with pipes of its own.

The pools of `concurrent.futures` and loky share one queue. When a worker dies, all their tasks
fail and none can be blamed, and their semaphores outlive a killed program.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from keyfold.errors import KeyfoldError
from keyfold.pickling import dump
from keyfold.runtime.blocks import BlockStore, dump_spilling
from keyfold.runtime.broadcast import caching_loader
from keyfold.runtime.context import Outcome
from keyfold.runtime.stage import Placement
from keyfold.runtime.task import Task

_ATTEMPTS = 3
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_HASH_SEED = str(int.from_bytes(os.urandom(4)))
"""One for all workers, since a job may make its keys with `hash()`, or from the order of a set."""


class _WorkerDied(Exception):
    """Its text completes "The worker ..."."""


def run_here(
    task: Task,
    store: BlockStore,
    report: Callable[[int], None] = lambda done: None,
    prepare: Callable[[Task], Task] = lambda task: task,
) -> Outcome:
    """Run `prepare(task)` in this process, unless the task asks for a new one.

    Even then it stays if its functions are of a module that only this process has, as a test's are.
    """
    if task.placement == Placement.NEW_PROCESS:
        with suppress(ImportError, AttributeError), closing(WorkerPool(store.path.parent)) as pool:
            return pool.run(task)
    return prepare(task).run(store, report)


class WorkerPool:
    """Starts workers as tasks need them. Any number of threads may use it."""

    def __init__(self, scratch: Path) -> None:
        self._idle: list[_Worker] = []
        self._all: set[_Worker] = set()
        self._scratch, self._lock, self._closed = scratch, threading.Lock(), False

    def run(self, task: Task, proceed: Callable[[], None] = lambda: None) -> Outcome:
        """The task is run again if its worker dies, unless `proceed` raises."""
        store = BlockStore(self._scratch)
        try:
            pickled = dump_spilling(task, store)
            for _ in range(_ATTEMPTS):
                proceed()
                try:
                    return self._attempt(pickled, reuse=task.placement != Placement.NEW_PROCESS)
                except _WorkerDied as death:
                    cause = str(death)
        finally:
            store.path.unlink(missing_ok=True)
        raise KeyfoldError(
            f"A worker process died {_ATTEMPTS} times on one task. The last one {cause}.\n"
            "If memory is short, try fewer --workers. To debug, use --engine inline."
        )

    def _attempt(self, task: bytes, reuse: bool) -> Outcome:
        with self._lock:
            if self._closed:
                raise _WorkerDied("was stopped")
            worker = self._idle.pop() if self._idle else _Worker()
            self._all.add(worker)
        try:
            outcome = worker.run(task, self._scratch)
        except BaseException:
            self._dismiss(worker)
            raise
        with self._lock:
            if reuse and not self._closed:
                self._idle.append(worker)
                return outcome
        self._dismiss(worker)
        return outcome

    def close(self) -> None:
        """Tasks in progress fail."""
        with self._lock:
            self._closed = True
            for worker in self._all:
                _kill_with_children(worker.process.pid)
        while self._idle:
            self._dismiss(self._idle.pop())

    def _dismiss(self, worker: "_Worker") -> None:
        with self._lock:
            self._all.remove(worker)
        _kill_with_children(worker.process.pid)
        with suppress(OSError), worker.process:  # which closes the pipes, and waits
            pass


class _Worker:
    """Runs one task at a time. It never imports `__main__`, so scripts need no guard."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PYTHONHASHSEED": _HASH_SEED, **os.environ, "POLARS_MAX_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the main process, which then ends this one
        )

    def run(self, task: bytes, scratch: Path) -> Outcome:
        assert self.process.stdin
        assert self.process.stdout
        try:
            self.process.stdin.write(dump((sys.argv, task, scratch)))
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise _WorkerDied(_cause(self.process.wait())) from None
        result: Outcome | BaseException = pickle.loads(answer)
        if isinstance(result, BaseException):
            raise result
        return result


def serve() -> None:
    """A worker's life. It ends with the main process, even if that was killed."""
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with suppress(EOFError, OSError), open(os.dup(0), "rb") as calls, open(os.dup(1), "wb") as out:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a job prints is not its output
        sys.stdout, load = sys.stderr, caching_loader()
        while True:
            pickle.dump(_answer(load, *pickle.load(calls)), out)
            out.flush()
    _kill_with_children(os.getpid())


def _answer(load: Callable[[bytes], Any], argv: list[str], task: bytes, scratch: Path) -> bytes:
    try:
        sys.argv[:] = argv
        # Blocks go back through files, so the main process holds none that it didn't budget for.
        return dump(load(task).run(BlockStore(scratch)))
    except BaseException as error:
        error.add_note(traceback.format_exc())
        return dump(error)
    finally:
        sys.stderr.flush()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    _kill_with_children(os.getpid())


def _kill_with_children(leader: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _cause(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
