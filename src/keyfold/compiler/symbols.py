"""What a variable holds while a function is compiled."""

import ast
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from types import FunctionType
from typing import Any

import polars as pl

from keyfold.compiler.refusals import Refusal

INT: pl.DataType = pl.Int64()
FLOAT: pl.DataType = pl.Float64()
BOOL: pl.DataType = pl.Boolean()
TEXT: pl.DataType = pl.String()
NONE: pl.DataType = pl.Null()
DTYPES: dict[type, pl.DataType] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: TEXT,
    date: pl.Date(),
    datetime: pl.Datetime("us"),
    timedelta: pl.Duration("us"),
}
_KINDS = {dtype: kind for kind, dtype in DTYPES.items()}


class Symbol:
    """A value that differs from record to record. Any other value stands for itself."""

    @property
    def kind(self) -> type:
        """The type that Python would see."""
        return type(self)


class Restricted(Symbol):
    """Only the operations that name its class may take it."""

    def refusal(self) -> Refusal:
        raise NotImplementedError


@dataclass(frozen=True)
class Column(Symbol):
    """An integer fits 64 bits, and a float is finite. Operations rely on that, and keep it true."""

    name: str
    dtype: pl.DataType
    optional: bool = False
    """Whether it may be None."""
    container: type = list
    """What a column of lists stands for."""
    likely_length: int | None = None

    @property
    def kind(self) -> type:
        is_list = isinstance(self.dtype, pl.List)
        return self.container if is_list else _KINDS.get(self.dtype, object)


@dataclass(frozen=True, kw_only=True)
class Stripped(Column):
    """A text without some white space at its ends. Most have none."""

    whole: Column


@dataclass(frozen=True, kw_only=True)
class Offset(Column):
    """An integer plus a constant, as at the end of `words[i : i + 3]`."""

    base: Column
    distance: int


@dataclass(frozen=True)
class Opaque(Restricted):
    """An input of a type that no operation takes."""

    name: str

    def refusal(self) -> Refusal:
        return Refusal(
            f"{self.name} holds values of a type that isn't compiled",
            "Numbers, text, dates and times without a zone are.",
        )


@dataclass(frozen=True)
class Wrapper(Symbol):
    items: Any


@dataclass(frozen=True)
class Composite(Wrapper):
    """A tuple, list or dict of a known size that holds symbols."""

    @property
    def kind(self) -> type:
        return type(self.items)


@dataclass(frozen=True)
class Dictionary(Wrapper):
    """A dict, `Counter` or `defaultdict` whose keys differ by record: the list of its items."""

    container: type = dict
    factory: Any = None
    """That of a `defaultdict`."""

    @property
    def kind(self) -> type:
        return self.container


@dataclass(frozen=True)
class Unordered(Wrapper):
    """A set, or a list that was made from one. Only Python knows the order of its items."""

    container: type = set

    @property
    def kind(self) -> type:
        return self.container


@dataclass(frozen=True)
class Once(Wrapper, Restricted):
    """An iterator. A variable that holds one can be read once."""

    def refusal(self) -> Refusal:
        return Refusal("an iterator is compiled only where it is iterated", "Make a list of it.")


@dataclass(frozen=True)
class Reiterable(Once):
    """A range, or the keys, values or items of a dict. It can be read again."""


@dataclass(frozen=True)
class Function(Restricted):
    """A pure function. In its body, what it reads from outside is an `ast.Constant`."""

    file: str
    signature: inspect.Signature
    body: list[ast.stmt]
    is_generator: bool
    captured: Mapping[str, Any] = field(default_factory=dict)
    """The variables of the function around it."""
    prints: bool = False
    reads_environment: bool = False
    totals: Mapping[str, tuple[object, str]] = field(default_factory=dict)
    """The attributes of `self` that it adds to and never reads, each with its owner."""

    def refusal(self) -> Refusal:
        return Refusal("a function is compiled only where it is called, or is a `key=`")


@dataclass(frozen=True)
class Method(Restricted):
    function: Any
    subject: Any

    def refusal(self) -> Refusal:
        return Refusal("a method is compiled only where it is called, or is a `key=`")


def kind_of(value: Any) -> type:
    return value.kind if isinstance(value, Symbol) else type(value)


def kind_name(value: Any) -> str:
    """For messages, which mustn't name the compiler's own classes."""
    if isinstance(value, Function | Method):
        return "function"
    if isinstance(value, Once):
        return "iterator"
    return "value" if issubclass(kind := kind_of(value), Symbol) else kind.__name__


def holding(items: Any) -> Any:
    values = items.values() if isinstance(items, dict) else items
    for value in values:
        if isinstance(value, Once):
            raise value.refusal()
    return Composite(items) if any(isinstance(value, Symbol) for value in values) else items


def items_of(container: Any) -> Any:
    return container.items if isinstance(container, Composite) else container


def is_sized(value: Any, *kinds: type) -> bool:
    """Whether it is such a container, whose items are known one by one."""
    items = items_of(value)
    return type(items) in kinds or (tuple in kinds and is_named_tuple(type(items)))


def is_named_tuple(kind: Any) -> bool:
    """One without methods of its own."""
    if not (isinstance(kind, type) and kind.__bases__ == (tuple,) and hasattr(kind, "_fields")):
        return False
    own = (member for member in vars(kind).values() if isinstance(member, FunctionType | property))
    return all(getattr(member, "__module__", None) == "collections" for member in own)
