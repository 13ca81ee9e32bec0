"""Finding the variable that keeps a function from being pickled."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from keyfold.pickling import dump

Named = tuple[str, Any]


def culprit(value: Any, name: str, seen: frozenset[int] = frozenset()) -> Named | None:
    """The innermost part that can't be pickled, named as in the user's code: `pool.lock`."""
    if id(value) in seen or _can_be_sent(value):
        return None
    for part_name, part in _parts(value, name):
        if found := culprit(part, part_name, seen | {id(value)}):
            return found
    is_code = isinstance(value, FunctionType | MethodType | type)
    return None if is_code else (name, value)  # code fails only through what it refers to


def _can_be_sent(value: Any) -> bool:
    try:
        dump(value)
    except Exception:
        return False
    return True


def _parts(value: Any, name: str) -> Iterator[Named]:
    match value:
        case FunctionType():
            yield from _variables(value)
        case MethodType():
            yield from [("self", value.__self__), (name, value.__func__)]
        case partial():
            yield name, value.func
            yield from ((f"argument {n}", part) for n, part in enumerate(value.args, 1))
            yield from value.keywords.items()
        case Mapping():
            yield from ((f"{name}[{key!r}]", part) for key, part in value.items())
        case list() | tuple():
            yield from ((f"{name}[{n}]", part) for n, part in enumerate(value))
        case _:
            yield from ((f"{name}.{a}", part) for a, part in getattr(value, "__dict__", {}).items())
            yield type(value).__name__, type(value)


def _variables(function: FunctionType) -> Iterator[Named]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            yield name, cell.cell_contents
    for name in _names(function.__code__):
        yield name, function.__globals__.get(name)
    for parameter in inspect.signature(function).parameters.values():
        yield parameter.name, parameter.default


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
