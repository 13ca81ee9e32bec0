"""The table of operations, keyed by the Python function that each must equal.

An entry takes the path and the arguments. It guards against whatever Polars would do otherwise
than Python, and returns the result. When no argument is a symbol, the function itself is called.
"""

import inspect
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, MappingView, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from types import BuiltinFunctionType
from typing import Any, TypeVar

import polars as pl

from keyfold.compiler.ir import Kernel
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import Column, Once, Reiterable, Restricted, Symbol, is_sized, kind_of

MOST_CONSTANTS = 100_000
_SIGNS = {
    "pos": "+",
    "add": "+",
    "sub": "-",
    "neg": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "contains": "in",
    "getitem": "[...]",
    "is_": "is",
    "not_": "not",
}

Takes = Callable[[Any], bool]
F = TypeVar("F", bound=Callable[..., Any])


def of(*kinds: type) -> Takes:
    """A column or a constant."""
    return lambda value: (value.kind if isinstance(value, Column) else type(value)) in kinds


def fixed(*kinds: type) -> Takes:
    return lambda value: type(value) in kinds


def sized(*kinds: type) -> Takes:
    """A container whose items are known one by one."""
    return lambda value: is_sized(value, *kinds)


def anything(value: Any) -> bool:
    return not isinstance(value, Restricted)


def lists(value: Any) -> bool:
    return isinstance(value, Column) and isinstance(value.dtype, pl.List)


def a_sequence(value: Any) -> bool:
    return lists(value) or sized(tuple, list)(value)


text, integer, real, number = of(str), of(int, bool), of(float), of(int, bool, float)


def filled_text(value: Any) -> bool:
    return type(value) is str and bool(value)


def several(takes: Takes) -> Takes:
    """As the last of a signature, it stands for any number of arguments."""
    return _Several(takes)


@dataclass(frozen=True)
class _Several:
    takes: Takes

    def __call__(self, value: Any) -> bool:
        return self.takes(value)


@dataclass(frozen=True)
class _Overload:
    signature: tuple[Takes, ...]
    write: Callable[..., Any]
    takes_none: bool
    """Otherwise a None is left to Python, which as a rule raises an error."""

    def takes(self, arguments: Sequence[Any], named: dict[str, Any]) -> bool:
        signature = self.signature
        if signature and isinstance(signature[-1], _Several):
            signature = signature[:-1] + signature[-1:] * (len(arguments) - len(signature) + 1)
        if len(arguments) != len(signature) or (named and not self._names(named)):
            return False
        return all(takes(each) for takes, each in zip(signature, arguments, strict=True))

    def _names(self, named: dict[str, Any]) -> bool:
        found = inspect.getfullargspec(self.write)
        return bool(found.varkw) or named.keys() <= set(found.kwonlyargs)


_TABLE: defaultdict[Hashable, list[_Overload]] = defaultdict(list)
_LAST_RESORTS: dict[Hashable, _Overload] = {}
_ATTRIBUTES: set[str] = set()
_NEVER_EARLY: set[Hashable] = set()
_ITERATING: set[Hashable] = set()


def _key(function: Any) -> Hashable:
    """`date.fromisoformat` is another object each time that it is named."""
    return function if isinstance(function, BuiltinFunctionType) else id(function)


def operation(
    function: Any, *signature: Takes, takes_none: bool = False, shortcut: bool = False
) -> Callable[[F], F]:
    """The first entry that fits is taken. A `shortcut` goes ahead of those of other modules."""

    def enter(write: F) -> F:
        entries = _TABLE[_key(function)]
        entries.insert(0 if shortcut else len(entries), _Overload(signature, write, takes_none))
        know(function)
        return write

    return enter


def iterating(function: Any, *signature: Takes) -> Callable[[F], F]:
    """An operation that goes through its arguments. For an iterator, it gets the items."""
    _ITERATING.add(_key(function))
    return operation(function, *signature)


def last_resort(function: Any, takes: Takes, write: Callable[..., Any]) -> None:
    """For when no entry fits, or that one refuses."""
    _LAST_RESORTS[_key(function)] = _Overload((several(takes),), write, takes_none=True)
    know(function)


def exact(function: Any, signature: Sequence[Takes], dtype: Any, kernel: Kernel) -> None:
    """An operation that needs no guard."""
    operation(function, *signature)(lambda path, *operands: path.let(dtype, kernel, *operands))


def know(*functions: Any, callable_early: bool = True) -> None:
    """Functions that may be named, if only with constants."""
    for function in functions:
        _TABLE.setdefault(_key(function), [])
        if "." in getattr(function, "__qualname__", ""):
            _ATTRIBUTES.add(function.__name__)
        if not callable_early:
            _NEVER_EARLY.add(_key(function))


def is_known(function: Any) -> bool:
    return _key(function) in _TABLE


def is_known_attribute(name: str) -> bool:
    """No built-in type has a method of such a name that changes it."""
    return name in _ATTRIBUTES or name in ("_asdict", "_replace")


def apply(path: Path, function: Any, /, *arguments: Any, **named: Any) -> Any:
    name, key = name_of(function), _key(function)
    if key not in _TABLE:
        raise Refusal(f"`{name}` isn't compiled")
    sees_order = False
    if key in _ITERATING:
        arguments = tuple(each.items if isinstance(each, Once) else each for each in arguments)
        sees_order = any(type(each) in (set, frozenset) for each in arguments)
    if not (key in _NEVER_EARLY or sees_order or any(map(_varies, (*arguments, *named.values())))):
        return called_early(function, *arguments, **named)
    is_plain = not named and all(isinstance(x, Column) or type(x) in (str, int) for x in arguments)
    if is_plain and (key, *arguments) in path.results:
        return path.results[key, *arguments]
    outer, path.doing = path.doing, path.doing or f"`{name}`"
    try:
        result = _written(path, function, *_by_position(function, arguments, named))
    except Refusal:
        if not ((entry := _LAST_RESORTS.get(key)) and entry.takes(arguments, named)):
            raise
        result = entry.write(path, *arguments, **named)
    finally:
        path.doing = outer
    if is_plain and isinstance(result, Column):
        path.results[key, *arguments] = result
    return result


def called_early(function: Any, /, *arguments: Any, **named: Any) -> Any:
    try:
        found = (function if callable(function) else function.__get__)(*arguments, **named)
    except Exception as error:
        raise Raised(type(error)) from None
    if isinstance(found, MappingView):
        return Reiterable(list(found))  # type: ignore[call-overload]
    if not isinstance(found, Iterator):
        return found
    with suppress(Exception):  # Python raises it only if it gets that far
        if len(items := list(islice(found, MOST_CONSTANTS))) < MOST_CONSTANTS:
            return Once(items)
    raise LeftToPython


def _by_position(
    function: Any, arguments: Sequence[Any], named: dict[str, Any]
) -> tuple[Sequence[Any], dict[str, Any]]:
    """As in `split(",", maxsplit=1)`."""
    with suppress(ValueError, TypeError):
        if named:
            bound = inspect.signature(function).bind(*arguments, **named)
            return bound.args, bound.kwargs
    return arguments, named


def _written(path: Path, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
    for entry in _TABLE[_key(function)]:
        if entry.takes(arguments, named):
            if not entry.takes_none:
                present(path, *arguments)
            return entry.write(path, *arguments, **named)
    for argument in arguments:
        if isinstance(argument, Restricted):
            raise argument.refusal()
    if any(each is None for each in arguments) and _key(function) not in _LAST_RESORTS:
        raise LeftToPython(f"`{name_of(function)}` gets None")
    kinds = " and ".join([*(kind_of(each).__name__ for each in arguments), *named])
    raise Refusal(f"`{name_of(function)}` isn't compiled for this {kinds}")


def name_of(function: Any) -> str:
    """As the user wrote it."""
    name = getattr(function, "__name__", "this")
    is_operator = getattr(operator, name, None) is function
    return _SIGNS.get(name, name) if is_operator else name.removeprefix("openssl_")


def present(path: Path, *values: Any) -> None:
    """Leaves a record to Python if any of these is None."""
    for value in values:
        if isinstance(value, Column) and value.optional:
            path.unless_null(value, f"{path.doing or 'it'} gets None")


def _varies(value: Any) -> bool:
    parts = (value.start, value.stop, value.step) if type(value) is slice else (value,)
    return any(isinstance(part, Symbol) for part in parts)
