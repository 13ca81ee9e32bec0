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
from contextlib import suppress
from typing import TypeVar

from keyfold.pickling import dump

T = TypeVar("T")

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_HASH_SEED = str(int.from_bytes(os.urandom(4)))
"""One for all workers, since a job may make its keys with `hash()`, or from the order of a set."""


class WorkerDied(Exception):
    """Its text completes "The worker ..."."""


class Pool:
    """Starts workers as calls need them. Any number of threads may call."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._all: set[_Worker] = set()
        self._lock, self._closed = threading.Lock(), False

    def call(self, function: Callable[[], T], reuse: bool) -> T:
        with self._lock:
            if self._closed:
                raise WorkerDied("was stopped")
            worker = self._idle.pop() if self._idle else _Worker()
            self._all.add(worker)
        try:
            result = worker.call(function)
        except BaseException:
            self._dismiss(worker)
            raise
        with self._lock:
            if reuse and not self._closed:
                self._idle.append(worker)
                return result
        self._dismiss(worker)
        return result

    def close(self) -> None:
        """Calls in progress raise `WorkerDied`."""
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.kill()
        while self._idle:
            self._dismiss(self._idle.pop())

    def _dismiss(self, worker: "_Worker") -> None:
        with self._lock:
            self._all.remove(worker)
        worker.close()


class _Worker:
    """Makes one call at a time. It never imports `__main__`, so scripts need no guard."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PYTHONHASHSEED": _HASH_SEED, **os.environ, "POLARS_MAX_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for the main process, which then ends this one
        )

    def call(self, function: Callable[[], T]) -> T:
        result: T | BaseException = pickle.loads(self._exchange(dump((sys.argv, function))))
        if isinstance(result, BaseException):
            raise result
        return result

    def _exchange(self, message: bytes) -> bytes:
        assert self._process.stdin
        assert self._process.stdout
        try:
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()
            return bytes(pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerDied(_cause(self._process.wait())) from None

    def kill(self) -> None:
        _kill_with_children(self._process.pid)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass


def serve() -> None:
    """A worker's life. It ends with the main process, even if that was killed."""
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with suppress(EOFError, OSError), open(os.dup(0), "rb") as calls, open(os.dup(1), "wb") as out:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a job prints is not its output
        sys.stdout = sys.stderr
        while True:
            pickle.dump(_answer(pickle.load(calls)), out)
            out.flush()
    _kill_with_children(os.getpid())


def _answer(call: bytes) -> bytes:
    try:
        sys.argv[:], function = pickle.loads(call)
        return dump(function())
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
