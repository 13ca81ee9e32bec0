"""Tasks with very long records take turns, since a record can't be cut up or spilled."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from pathlib import Path

from keyfold.allocators import never_keep_buffers_above
from keyfold.options import MB

_SURELY_SHORT = 2 * MB
_MOST_TO_LOOK_AT = 30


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
            never_keep_buffers_above(_SURELY_SHORT)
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


def has_long_lines(names: Iterable[str]) -> bool:
    """Whether any of these names a file of long records."""
    return any(map(_has_a_long_line, islice(names, _MOST_TO_LOOK_AT)))


def _has_a_long_line(name: str) -> bool:
    """Only the line in the middle of the file is looked at."""
    with suppress(OSError, ValueError):
        if os.path.isfile(name):
            with open(name, "rb") as file:
                file.seek(os.path.getsize(name) // 2)
                return len(file.readline(_SURELY_SHORT)) == _SURELY_SHORT
    return False
