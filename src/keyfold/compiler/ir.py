"""The intermediate form: typed columns, and instructions that act on all rows of a batch at once.

Operations can rely on two things, and must keep them true: an integer fits 64 bits, and a float
is finite.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

INT: pl.DataType = pl.Int64()
FLOAT: pl.DataType = pl.Float64()
BOOL: pl.DataType = pl.Boolean()
TEXT: pl.DataType = pl.String()
NONE: pl.DataType = pl.Null()
ITEMS, TAG = ":", "|"
"""The fields that mark a struct as a dict with any keys, and as a union: see `layout`."""
DTYPES: dict[type, pl.DataType] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: TEXT,
    date: pl.Date(),
    datetime: pl.Datetime("us"),
}
_KINDS = {dtype: kind for kind, dtype in DTYPES.items()}


class Refusal(Exception):
    """Why a function runs as Python."""

    where = ""

    def __str__(self) -> str:
        return f"{self.where}: " * bool(self.where) + super().__str__()

    def at(self, file: str, line: int) -> Refusal:
        """The innermost place is the one to tell."""
        self.where = self.where or f"{file}, line {line}"
        return self


class Symbol:
    """A value that differs from record to record. Any other value stands for itself."""

    @property
    def kind(self) -> type:
        """The type that Python would see."""
        return type(self)


class Restricted(Symbol):
    """Only the operations that name its class may take it."""

    why_not = "only sum, min, max and counting are compiled for the values"


@dataclass(frozen=True)
class Column(Symbol):
    name: str
    dtype: pl.DataType
    optional: bool = False
    """Whether it may be None."""

    @property
    def kind(self) -> type:
        return list if isinstance(self.dtype, pl.List) else _KINDS.get(self.dtype, object)


@dataclass(frozen=True, kw_only=True)
class Stripped(Column):
    """A text without some white space at its ends. Most have none."""

    whole: Column


@dataclass(frozen=True)
class Opaque(Restricted):
    """An input of a type that no operation takes."""

    why_not = "a column's type isn't compiled"


@dataclass(frozen=True)
class Composite(Symbol):
    """A tuple, list or dict of a known size that holds symbols."""

    items: Any

    @property
    def kind(self) -> type:
        return type(self.items)


def kind_of(value: Any) -> type:
    return value.kind if isinstance(value, Symbol) else type(value)


def holding(items: Any) -> Any:
    values = items.values() if isinstance(items, dict) else items
    return Composite(items) if any(isinstance(value, Symbol) for value in values) else items


def items_of(container: Any) -> Any:
    return container.items if isinstance(container, Composite) else container


class Fold(NamedTuple):
    """A count, or the sum, min or max of one scalar of each of a key's values."""

    how: str
    leaf: int

    @property
    def name(self) -> str:
        return f"{self.how} {self.leaf}"


Kernel = Callable[..., pl.Expr]
"""Takes an expression for each operand. It must not fail, whatever the values."""


@dataclass(frozen=True)
class Let:
    """Defines a column. It is worked out only if something needs it."""

    result: Column
    kernel: Kernel
    operands: tuple[Column | pl.Expr, ...]
    by_word: bool = False
    """It treats each word of its first operand by itself, and its other operands are constants.

    A text has the words that it gives for each word, a list has their elements, and a test holds
    if it does for each. Words are those of `str.split()`.
    """

    @property
    def inputs(self) -> set[str]:
        return {operand.name for operand in self.operands if isinstance(operand, Column)}

    @cached_property
    def expression(self) -> pl.Expr:
        return self.kernel(*(pl.col(o.name) if isinstance(o, Column) else o for o in self.operands))


class Part(NamedTuple):
    """Of a split: the `count` of its fields; whether it `has` a field, or that `equals` a text; or
    the field as `str`, `int` or `float`.
    """

    form: str
    index: int = 0  # type: ignore[assignment]
    text: str = ""

    def name_in(self, cut: Column) -> str:
        return f"{cut.name} {self.form} {self.index} {self.text!a}"


@dataclass(frozen=True, kw_only=True)
class CutPart(Column):
    """The `Cut` whose result is `cut` defines it, if anything reads it."""

    cut: Column
    part: Part


@dataclass(frozen=True)
class Cut:
    """Defines a column for each of some parts of a text, all found in one pass."""

    result: Column
    text: Column
    separator: str | None
    parts: set[Part]
    lists: Column
    """The whole split, for what has no quicker way."""


class JsonField(NamedTuple):
    """A value of one type. Of a dict, it is whether it has a key. `object` stands for any type."""

    path: tuple[str, ...]
    kind: type

    @property
    def name(self) -> str:
        return f"{self.kind.__name__} {self.path!a}"

    @property
    def dtype(self) -> pl.DataType:
        return pl.List(TEXT) if self.kind is list else DTYPES.get(self.kind, BOOL)


@dataclass(frozen=True)
class Load:
    """Defines a struct of some fields of a JSON object, all found in one pass."""

    result: Column
    text: Column
    fields: set[JsonField]


@dataclass(frozen=True)
class Guard:
    """Leaves to Python the record of each row for which this isn't true."""

    holds: Column


@dataclass(frozen=True)
class Leave:
    """Leaves to Python the record of each row that gets here."""


@dataclass(frozen=True)
class Branch:
    condition: Column
    then: Block
    otherwise: Block


@dataclass(frozen=True)
class Loop:
    """Runs its body on a row for each element of each list."""

    lists: Column
    element: Column
    body: Block


@dataclass(frozen=True)
class Tally:
    """Runs its body on a row for each distinct token of all texts, which stands for its repeats."""

    text: Column
    separator: str | None
    token: Column
    body: Block
    otherwise: Block
    """Does the same with a row for each token, where they aren't counted."""


@dataclass(frozen=True)
class Collect:
    """Defines a column with the list of what its body emits for each row."""

    result: Column
    body: Block


@dataclass(frozen=True)
class Emit:
    value: Column


@dataclass(frozen=True)
class Increment:
    counter: Column
    amount: Column


Instruction = Let | Cut | Load | Guard | Leave | Branch | Loop | Tally | Collect | Emit | Increment
Block = tuple[Instruction, ...]
_DEFINING = ("result", "element")


def within(code: Block | Instruction) -> Iterator[Instruction]:
    """These instructions, and all that they hold."""
    for instruction in code if isinstance(code, tuple) else (code,):
        yield instruction
        for name in "body", "then", "otherwise":
            yield from within(getattr(instruction, name, ()))


def columns_read(code: Block | Instruction) -> Iterator[Column]:
    for instruction in within(code):
        given = (part for name, part in vars(instruction).items() if name not in _DEFINING)
        operands = getattr(instruction, "operands", ())
        yield from (each for each in (*given, *operands) if isinstance(each, Column))


def outer_names(code: Block | Instruction) -> set[str]:
    """Of the columns that it reads and doesn't define."""
    read = {(c.cut if isinstance(c, CutPart) else c).name for c in columns_read(code)}
    return read - {c.name for i in within(code) for n, c in vars(i).items() if n in _DEFINING}


def emitted_types(block: Block) -> set[pl.DataType]:
    found = set()
    for instruction in block:
        match instruction:
            case Emit(value):
                found.add(value.dtype)
            case Branch(_, then, otherwise):
                found |= emitted_types(then + otherwise)
            case Loop(body=body) | Tally(body=body):
                found |= emitted_types(body)
    return found
