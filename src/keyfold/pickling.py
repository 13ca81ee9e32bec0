"""Pickles that another process can load, even when they name a class from a script or notebook."""

import functools
import io
import marshal
import pickle
import reprlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import CodeType
from typing import Any

import cloudpickle

from keyfold.errors import KeyfoldError
from keyfold.wording import excerpt, first_line

JOB_MODULE = "__main__keyfold_job"
"""The module name of a job file. As with `__main__`, no other process can import it."""

_CACHED_FUNCTION = type(functools.cache(len))


def dump(value: Any) -> bytes:
    return Pickler.dumps(value)


def dump_each(values: Sequence[Any]) -> list[bytes]:
    """A pickle for each value. Plain `pickle` goes first: it is ten times as quick to start."""
    with suppress(Exception):
        pickles = list(map(pickle.dumps, values))
        if b"__main__" not in b"".join(pickles):
            return pickles
    return list(map(_dump_value, values))


def _dump_value(value: Any) -> bytes:
    try:
        return _ValuePickler.dumps(value)
    except Exception as error:
        raise KeyfoldError(
            f"A value must be picklable: {first_line(error)}, in {excerpt(reprlib.repr(value))}"
        ) from None


def is_cached_by_value(value: Any) -> bool:
    """cloudpickle sends a function under `functools.cache` by name, even if none leads to it."""
    if type(value) is not _CACHED_FUNCTION:
        return False
    found: Any = sys.modules.get(value.__module__)
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is not value or value.__module__.startswith("__main__")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    @classmethod
    def dumps(cls, value: Any) -> bytes:
        cls(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if is_cached_by_value(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is CodeType:  # cloudpickle drops the file name, which tracebacks need
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


class _ValuePickler(Pickler):
    """Pickles and loads a script's class once, however many values are of it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__.startswith("__main__"):
            return _load_class, (_dump_class(value),)
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


# These outlive any task, since `pickle.loads` hands a value's loader nothing but its arguments.
_dump_class = functools.lru_cache(maxsize=256)(dump)


@functools.lru_cache(maxsize=256)
def _load_class(data: bytes) -> Any:
    return pickle.loads(data)


class Unsent(dict[Any, Any]):
    """What tasks share while they run in the process that made them. A copy is empty."""

    def __reduce__(self) -> Any:
        return Unsent, ()
