"""Telling whether a task has changed its script's variables.

mrjob's default runner has all tasks in one process, and some jobs work only because of that.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from types import FunctionType, ModuleType
from typing import Any

from keyfold.errors import KeyfoldError
from keyfold.pickling import Pickler


class SharedState(KeyfoldError):
    """Other tasks would have seen the change, had they run in the same process."""


@contextmanager
def unchanged(kind: type, modules: Collection[str]) -> Iterator[None]:
    """Watches all that a class of these modules leads to. A change may also be why a task fails."""
    before = _digest(kind, modules)
    try:
        yield
    finally:
        if _digest(kind, modules) != before:
            raise SharedState("its tasks change a variable of the script, or of its class")


def _digest(kind: type, modules: Collection[str]) -> bytes | None:
    class Snapshot(Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, ModuleType) and value.__name__ in modules:
                parts = _variables(vars(value))
            elif isinstance(value, type) and value.__module__ in modules:
                parts = [value.__bases__, *_variables(vars(value))]
            elif isinstance(value, FunctionType) and value.__module__ in modules:
                parts = [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
                parts += _variables(value.__globals__)
            else:
                return super().reducer_override(value)
            return list, (), None, iter(parts)  # as items, they may lead back to the value

    with suppress(Exception):  # what can no longer be pickled has changed too
        Snapshot(buffer := BytesIO()).dump(kind)
        return hashlib.sha1(buffer.getbuffer(), usedforsecurity=False).digest()
    return None


def _variables(namespace: Mapping[str, Any]) -> list[Any]:
    return [value for name, value in namespace.items() if not name.endswith(("__", "_abc_impl"))]
