"""Telling whether a task has changed its script's variables.

mrjob's default runner has all tasks in one process, and some jobs work only because of that.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BytesIO
from operator import methodcaller
from types import FunctionType, ModuleType
from typing import Any

from keyfold.errors import KeyfoldError
from keyfold.pickling import Pickler
from keyfold.runtime.context import Context


class SharedState(KeyfoldError):
    """Other tasks would have seen the change, had they run in the same process."""


def raise_shared_state(context: Context) -> None:
    raise SharedState("its tasks change a variable of the script, or of its class")


def never_reuse(context: Context) -> None:
    """A checkpoint holds a task's output, but not this change."""
    context.outcome.reusable = False


@contextmanager
def watching(kind: type, modules: Collection[str], changed: Callable[[], None]) -> Iterator[None]:
    """Watches all that a class of these modules leads to. A change may also be why a task fails."""
    before = _digest(kind, modules)
    try:
        yield
    finally:
        if _digest(kind, modules) != before:
            changed()


def _digest(kind: type, modules: Collection[str]) -> bytes | None:
    class Snapshot(Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, ModuleType) and value.__name__ in modules:
                parts: list[Any] = variables(vars(value))
            elif isinstance(value, type) and value.__module__ in modules:
                parts = [value.__bases__, *variables(vars(value))]
            elif isinstance(value, FunctionType) and value.__module__ in modules:
                parts = [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value)]
                parts += variables(value.__globals__)
            elif isinstance(value, type | FunctionType):
                return super().reducer_override(value)
            else:
                try:
                    recipe = super().reducer_override(value)
                    special = self.dispatch_table.get(type(value), methodcaller("__reduce_ex__", 4))
                    return special(value) if recipe is NotImplemented else recipe
                except Exception:  # an open file mustn't hide a change of the other variables
                    parts = [id(value)]
            return list, (), None, iter(parts)  # as items, they may lead back to the value

    with suppress(Exception):
        Snapshot(buffer := BytesIO()).dump(kind)
        return hashlib.sha1(buffer.getbuffer(), usedforsecurity=False).digest()
    return None


def variables(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [each for each in namespace.items() if not each[0].endswith(("__", "_abc_impl"))]
