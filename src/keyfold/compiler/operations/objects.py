"""Attributes, and calls of what isn't in the table: named tuples, getters and the environment."""

import operator
import os
from typing import Any

from keyfold.compiler.ir import Increment
from keyfold.compiler.operations.sequences import unpacked_into, whatever
from keyfold.compiler.operations.table import (
    anything,
    apply,
    called_early,
    is_known,
    know,
    of,
    operation,
    present,
    several,
    text,
)
from keyfold.compiler.packing import packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    Method,
    Restricted,
    Symbol,
    holding,
    is_named_tuple,
    items_of,
    kind_of,
)
from keyfold.runtime.task_api import increment

know(operator.itemgetter)
know(print, increment, callable_early=False)


@operation(increment, text)
@operation(increment, text, of(int))
def _increment(path: Path, name: Any, amount: Any = 1) -> None:
    if not path.has_effects:
        raise Refusal("it counts in a generator that is read later", "Count in the loop.")
    path.add(Increment(packed(path, name), packed(path, amount)))


@operation(print, several(whatever), takes_none=True)
def _print(path: Path, *values: Any, **options: Any) -> None:
    raise LeftToPython("it prints or logs", "Count it with a counter.")


def attribute(path: Path, owner: Any, name: str) -> Any:
    if isinstance(owner, Restricted):
        raise owner.refusal()
    present(path, owner)
    if is_named_tuple(kind := kind_of(owner)):
        if name in (fields := items_of(owner)._fields):
            return items_of(owner)[fields.index(name)]
        if name in ("_asdict", "_replace"):
            return Method(_asdict if name == "_asdict" else _replace, owner)
    if isinstance(owner, type) or not is_known(member := getattr(kind, name, None)):
        if kind in (type(None), str, int, float, list, tuple, dict) and not hasattr(kind, name):
            raise Raised(AttributeError)
        raise Refusal(f"`.{name}` of a {kind.__name__} isn't compiled")
    if not hasattr(member, "__objclass__") and not hasattr(member, "__code__"):
        return member  # it is static, or bound to the class
    return Method(member, owner) if callable(member) else apply(path, member, owner)


def _make(kind: Any, items: Any) -> Any:
    return kind._make(items)


make_named = _make
"""The name for other modules. `--explain` shows the function's own, `_make`, as users write it."""


def _asdict(row: Any) -> Any:
    return row._asdict()


def _replace(row: Any, /, **changes: Any) -> Any:
    return row._replace(**changes)


@operation(_make, is_named_tuple, whatever)
def _made(path: Path, kind: Any, items: Any) -> Any:
    with path.uncaught():
        return holding(kind._make(unpacked_into(path, items, len(kind._fields))))


operation(_asdict, anything)(lambda path, row: holding(row.items._asdict()))
operation(_replace, anything)(
    lambda path, row, /, **changes: holding(called_early(_replace, items_of(row), **changes))
)


def called_object(path: Path, function: Any, /, *arguments: Any, **named: Any) -> Any:
    if is_named_tuple(function):
        return holding(called_early(function, *arguments, **named))
    if type(function) is operator.itemgetter and len(arguments) == 1 and not named:
        keys = function.__reduce__()[1]
        items = tuple(apply(path, operator.getitem, arguments[0], key) for key in keys)
        return holding(items) if len(items) > 1 else items[0]
    varies = any(isinstance(each, Symbol) for each in (*arguments, *named.values()))
    if (function is os.getenv or hasattr(function, "reads_environment")) and not varies:
        return called_early(function, *arguments, **named)
    raise Refusal(f"this call of `{getattr(function, '__name__', function)}` isn't compiled")
