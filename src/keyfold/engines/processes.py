"""Starting and ending one worker process. That can be done before Polars is imported."""

import atexit
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from keyfold import machine
from keyfold.allocators import polars_settings
from keyfold.options import MB

SMALL_INPUT = 1 * MB
"""A lone Python task of no more takes less time than a worker takes to start."""

_START = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; "
    "{}from keyfold.engines.workers import serve; serve()"
)
_READ_AT_THE_START = ("PYTHON", "LD_", "DYLD_", "LC_", "LANG", "TZ")
"""A process that is running already takes no notice of a change to these variables."""
_HASH_SEED = str(int.from_bytes(os.urandom(4)))
"""One for all workers, since a job may make its keys with `hash()`, or from the order of a set."""


class WorkerEnded(Exception):
    """Its text completes "The worker ..."."""


class Worker:
    """Runs one task at a time. It never imports `__main__`, so scripts need no guard."""

    def __init__(self, preload: str = "") -> None:
        self._lifeline = os.pipe() if sys.platform == "linux" else ()
        self._greeting, self.settings = b"", _settings()
        self.has_served = False
        self.circumstances = _circumstances()
        start = _START.format(preload and f"import {preload}; ")
        self._process = subprocess.Popen(
            [sys.executable, "-c", start, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(),
            start_new_session=True,  # Ctrl-C is for the main process, which then ends this one
            pass_fds=self._lifeline[:1],
        )
        if self._lifeline:
            _kill_when_closed(self._lifeline[0], self._process.pid)

    def catch_up(self) -> None:
        """The job's own code may have changed these since the worker started."""
        self._greeting = pickle.dumps((list(map(str, sys.path)), _environment(), os.getcwd()))

    def end_run(self) -> bool:
        """It forgets the run's code and tables, and tells whether it is as good as new."""
        with suppress(WorkerEnded):
            return bool(self.ask(pickle.dumps(None)))
        return False

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, call: bytes) -> Any:
        """Send a pickle, and wait for the answer."""
        assert self._process.stdin
        assert self._process.stdout
        call, self._greeting = self._greeting + call, b""
        try:
            self._process.stdin.write(call)
            self._process.stdin.flush()
            answer, self.has_served = pickle.load(self._process.stdout), True
            return answer
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerEnded(_cause(self._process.wait())) from None

    def kill(self) -> None:
        kill_with_children(self._process.pid)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # which closes the pipes, and waits
            pass
        for end in self._lifeline:
            os.close(end)


def import_without_gc(module: str) -> None:
    """Collecting garbage among modules that stay would take a fifth of the start-up time."""
    if module not in sys.modules and gc.isenabled():
        gc.disable()
        try:
            import_module(module)
            gc.freeze()
        finally:
            gc.enable()


_early: ContextVar[list[Worker] | None] = ContextVar("workers that started early", default=None)


@contextmanager
def starting_early(preload: str) -> Iterator[None]:
    """Start a worker for the next run, which imports `preload` while this process imports
    Polars. The run may turn out to need none, so only a core that is idle anyway is spent on it.
    """
    if "polars" in sys.modules or not machine.has_an_idle_core():
        yield
        return
    token = _early.set(unclaimed := [Worker(preload)])
    try:
        yield
    finally:
        _early.reset(token)
        for worker in unclaimed:
            worker.close()


def claim_early() -> list[Worker]:
    if not (unclaimed := _early.get()) or unclaimed[0].settings != _settings():
        return []
    unclaimed[0].catch_up()
    return [unclaimed.pop()]


_idle: list[Worker] = []
"""Those that earlier runs of this program have left."""


def keep_warm(workers: Iterable[Worker]) -> None:
    for worker in workers:
        if worker.has_served and worker.end_run():
            _idle.append(worker)
        else:
            worker.close()


def claim_warm(most: int) -> list[Worker]:
    """A library that a worker has imported may have read any variable of the environment."""
    found = list[Worker]()
    with suppress(IndexError):  # another thread's run may take the last one
        while len(found) < most:
            worker = _idle.pop()
            if worker.circumstances == _circumstances() and worker.is_alive:
                worker.catch_up()
                found.append(worker)
            else:
                worker.close()
    return found


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle.clear)


def _circumstances() -> object:
    """Stricter than `_settings`. A worker prints to the standard error that it started with."""
    with suppress(OSError):
        return dict(os.environ), sys.executable, os.getcwd(), os.fstat(2)[1:3]
    return object()


def _environment() -> dict[str, str]:
    polars = {"POLARS_MAX_THREADS": "1", **polars_settings(threads=1)}
    return {"PYTHONHASHSEED": _HASH_SEED, **os.environ, **polars}


def _settings() -> dict[str, str]:
    return {name: v for name, v in os.environ.items() if name.startswith(_READ_AT_THE_START)}


def _kill_when_closed(pipe: int, leader: int) -> None:
    """Have Linux kill a worker and its children once the pipe has no writer, however that ended."""
    import fcntl

    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -leader)
        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)


def kill_with_children(leader: int) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def _cause(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
