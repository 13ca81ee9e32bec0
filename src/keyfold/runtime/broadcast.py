"""A table in the distributed cache: each process loads it once, however many tasks it runs."""

import pickle
import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from keyfold.runtime.blocks import BlockStore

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
        with self._lock:
            if not self._file:
                (store := BlockStore(self._scratch)).put(self.frame)
                self._file = store.path
        return _load, (self._file,)


def _load(file: Path) -> Broadcast:
    return Broadcast(pl.read_ipc_stream(file.read_bytes()), file.parent)


def caching_loader() -> Callable[[bytes], Any]:
    """A `pickle.loads` for many tasks, which gives them the same copy of each table."""
    load = lru_cache(maxsize=8)(_load)

    class Caching(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return load if (found := super().find_class(module, name)) is _load else found

    return lambda pickled: Caching(BytesIO(pickled)).load()
