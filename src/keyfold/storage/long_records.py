"""Tasks with very long records take turns, since a record can't be cut up or spilled."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from pathlib import Path

from keyfold.options import MB

_SURELY_SHORT = 2 * MB
_MOST_TO_LOOK_AT = 30
_M_MMAP_THRESHOLD = -3


class LongRecordLock:
    """A lock among all threads and processes that share a scratch folder. Each makes its own."""

    def __init__(self, scratch: Path) -> None:
        self._path, self._held, self.is_held = scratch / "long-record.lock", ExitStack(), False

    def acquire(self) -> None:
        if not self.is_held and sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(file := self._held.enter_context(self._path.open("a")), fcntl.LOCK_EX)
                self._held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a fork may keep it open
            _return_large_buffers()
        self.is_held = True

    def release(self) -> None:
        self._held.close()
        self.is_held = False

    @contextmanager
    def on_demand(self, memory_budget: int) -> Iterator[None]:
        """A task holds the lock from its first long record to its end.

        One without a budget is the driver's own look at the input, and the driver may hold it.
        """
        token = _current.set((self, memory_budget // 4) if memory_budget else None)
        try:
            yield
        finally:
            _current.reset(token)
            self.release()


_current: ContextVar[tuple[LongRecordLock, int] | None] = ContextVar(
    "the task's lock", default=None
)


def wait_if_long(size: int) -> None:
    """The running task is about to work on a record of at least this size."""
    if size > _SURELY_SHORT and (current := _current.get()) and size > current[1]:
        current[0].acquire()


def holds_long_record_lock() -> bool:
    """Whether the running task has met a long record."""
    current = _current.get()
    return bool(current and current[0].is_held)


def allocator_settings(names: Iterable[str]) -> dict[str, str]:
    """If these name a file of long records: an environment in which Polars frees them at once.

    Its jemalloc otherwise waits half a second, in which the copies of a record pile up. It reads
    the setting only as it loads, and ordinary jobs would take up to a quarter more memory with it.
    """
    if not any(map(_has_a_long_line, islice(names, _MOST_TO_LOOK_AT))):
        return {}
    name, own = "_RJEM_MALLOC_CONF", f"background_thread:false,oversize_threshold:{20 * MB}"
    return {name: ",".join(filter(None, [own, os.environ.get(name)]))}


def _has_a_long_line(name: str) -> bool:
    """In its middle."""
    with suppress(OSError, ValueError):
        if os.path.isfile(name):
            with open(name, "rb") as file:
                file.seek(os.path.getsize(name) // 2)
                return len(file.readline(_SURELY_SHORT)) == _SURELY_SHORT
    return False


def _return_large_buffers() -> None:
    """Once glibc has freed a buffer of up to 32 MB, each thread's heap keeps those of its size."""
    import ctypes

    with suppress(AttributeError, OSError):
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _SURELY_SHORT)
