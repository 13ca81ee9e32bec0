"""A table in the distributed cache: each process loads it once, however many tasks it runs."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from keyfold.runtime.blocks import BlockStore, MemoryBudget

T = TypeVar("T")


class Broadcast:
    def __init__(self, frame: pl.DataFrame, scratch: Path) -> None:
        self.frame, self._scratch = frame, scratch
        self._file: Path | None = None
        self._derived: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def derived(self, name: Hashable, make: Callable[[pl.DataFrame], T]) -> T:
        """Something that is costly to make from the table, such as its hash table."""
        with self._lock:
            if name not in self._derived:
                self._derived[name] = make(self.frame)
            value: T = self._derived[name]
            return value

    def __fingerprint__(self) -> object:
        return self.frame

    def __reduce__(self) -> tuple[Any, ...]:
        if self._file is None:
            with self._lock:
                self._file = self._file or self._saved()
        return _load, (self._file,)

    def _saved(self) -> Path:
        store = BlockStore(MemoryBudget(0), self._scratch)
        store.put(self.frame)
        return store.path


@lru_cache(maxsize=8)
def _load(file: Path) -> Broadcast:
    return Broadcast(pl.read_ipc_stream(file.read_bytes()), file.parent)
