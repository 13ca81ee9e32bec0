"""The table of operations, keyed by the Python function that each must equal.

An entry takes the path and the arguments. It guards against whatever Polars would do otherwise
than Python, and returns the result. When no argument is a symbol, the function itself is called.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import polars as pl

from keyfold.compiler.ir import Column, Composite, Kernel, Refusal, Restricted, Symbol, kind_of
from keyfold.compiler.paths import LeftToPython, Path, Raised

Takes = Callable[[Any], bool]
F = TypeVar("F", bound=Callable[..., Any])


def of(*kinds: type) -> Takes:
    """A column or a constant."""
    return lambda value: kind_of(value) in kinds and not isinstance(value, Composite)


def fixed(*kinds: type) -> Takes:
    return lambda value: type(value) in kinds


def sized(*kinds: type) -> Takes:
    """A container whose items are known one by one."""
    return lambda value: type(value.items if isinstance(value, Composite) else value) in kinds


def anything(value: Any) -> bool:
    return not isinstance(value, Restricted)


def lists(value: Any) -> bool:
    return isinstance(value, Column) and value.kind is list


text, integer, real, number = of(str), of(int, bool), of(float), of(int, bool, float)


def filled_text(value: Any) -> bool:
    return type(value) is str and bool(value)


@dataclass(frozen=True)
class _Overload:
    signature: tuple[Takes, ...]
    write: Callable[..., Any]
    takes_none: bool
    """Otherwise a None is left to Python, which as a rule raises an error."""

    def takes(self, arguments: Sequence[Any]) -> bool:
        return len(arguments) == len(self.signature) and all(
            takes(argument) for takes, argument in zip(self.signature, arguments, strict=True)
        )


_TABLE: defaultdict[int, list[_Overload]] = defaultdict(list)
_KNOWN: set[int] = set()
_ATTRIBUTES: set[str] = set()
_WITH_EFFECTS: set[int] = set()


def operation(
    function: Any, *signature: Takes, takes_none: bool = False, shortcut: bool = False
) -> Callable[[F], F]:
    """The first entry that fits is taken. A `shortcut` goes ahead of those of other modules."""

    def enter(write: F) -> F:
        entries = _TABLE[id(function)]
        entries.insert(0 if shortcut else len(entries), _Overload(signature, write, takes_none))
        know(function)
        return write

    return enter


def exact(function: Any, signature: Sequence[Takes], dtype: Any, kernel: Kernel) -> None:
    """An operation that needs no guard."""
    operation(function, *signature)(lambda path, *operands: path.let(dtype, kernel, *operands))


def know(*functions: Any, callable_early: bool = True) -> None:
    """Functions that may be named, if only with constants."""
    for function in functions:
        _KNOWN.add(id(function))
        if hasattr(function, "__objclass__"):
            _ATTRIBUTES.add(function.__name__)
        if not callable_early:
            _WITH_EFFECTS.add(id(function))


def is_known(function: Any) -> bool:
    return id(function) in _KNOWN


def is_known_attribute(name: str) -> bool:
    """No built-in type has a method of such a name that changes it."""
    return name in _ATTRIBUTES


def apply(path: Path, function: Any, *arguments: Any) -> Any:
    if not is_known(function):
        raise Refusal(f"{getattr(function, '__qualname__', 'this')} is not known to the compiler")
    if id(function) not in _WITH_EFFECTS and not any(map(_varies, arguments)):
        try:
            return function(*arguments) if callable(function) else function.__get__(*arguments)
        except Exception as error:
            raise Raised(type(error)) from None
    for entry in _TABLE[id(function)]:
        if entry.takes(arguments):
            if not entry.takes_none:
                present(path, *arguments)
            return entry.write(path, *arguments)
    for argument in arguments:
        if isinstance(argument, Restricted):
            raise Refusal(argument.why_not)
    if any(argument is None for argument in arguments):
        raise LeftToPython
    kinds = " and ".join(kind_of(argument).__name__ for argument in arguments)
    raise Refusal(f"{function.__name__} can't be compiled for this {kinds}")


def present(path: Path, *values: Any) -> None:
    for value in values:
        if isinstance(value, Column) and value.optional:
            path.guard(pl.Expr.is_not_null, value)


def _varies(value: Any) -> bool:
    parts = (value.start, value.stop, value.step) if type(value) is slice else (value,)
    return any(isinstance(part, Symbol) for part in parts)
