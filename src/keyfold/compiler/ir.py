"""The intermediate form: instructions that act on all rows of a batch at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple

import polars as pl

from keyfold.compiler.refusals import LeftToPython
from keyfold.compiler.symbols import BOOL, DTYPES, TEXT, Column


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


@dataclass(frozen=True)
class Compute:
    """Like `Let`, by a function that takes a Series or `Lists` for each column, and constants."""

    result: Column
    function: Callable[..., Any]
    operands: tuple[Any, ...]


@dataclass(frozen=True)
class CallPython(Compute):
    """Its function takes Python's values, and is called for each distinct row of operands.

    The result is null where it raises an exception, or returns another type.
    """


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
    element: type = str
    """Of a list. A `dict` is given as JSON."""

    @property
    def name(self) -> str:
        return f"{self.kind.__name__} {self.element.__name__} {self.path!a}"

    @property
    def dtype(self) -> pl.DataType:
        if self.kind is list:
            return pl.List(DTYPES.get(self.element, TEXT))
        return DTYPES.get(self.kind, BOOL)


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
    reason: str


@dataclass(frozen=True)
class Leave:
    """Leaves to Python the record of each row that gets here."""

    reason: LeftToPython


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
    """Its name is also that of the body."""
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


class State(NamedTuple):
    parameters: tuple[Column, ...]
    body: Block | None
    """None if rows leave the machine here. Its parameters are defined after the machine."""


@dataclass(frozen=True)
class Machine:
    """Moves each row from its entry through states, all rows a turn at a time.

    With final states alone, it is how branches meet again. With others, it is a loop that carries
    variables. Its result is the number of the state in which a row ended.
    """

    result: Column
    entry: Block
    states: tuple[State, ...]


@dataclass(frozen=True)
class Goto:
    machine: str
    state: int
    operands: tuple[Any, ...]
    """A column or a constant for each parameter."""


How = (
    Literal["append", "extend", "add", "update", "pop", "insert", "remove", "reverse", "sort"]
    | Literal["setdefault", "=", "+", "+=", "+= shared", "added to", "best", "last"]
)
"""The way in which a variable changes: by the method of that name, or as follows.

    =           x[key] = y
    +           x = x + y
    +=          x += y
    += shared   x += y, where something else may refer to x
    added to    x = y + x
    best        x = max(x, y), or an `if` that amounts to it
    last        x = y, in a loop that never reads x
"""


class Start(Enum):
    """What a change at a key that is absent starts from."""

    NONE = "the dict's own default, or an error"
    FIRST = "the first value"
    ZERO = "0"
    FLOAT_ZERO = "0.0"


ZEROS = {Start.ZERO: 0, Start.FLOAT_ZERO: 0.0}


@dataclass(frozen=True)
class Best:
    """How a variable keeps the greatest or least of its values."""

    function: Any
    """`max` or `min`."""
    new_wins_ties: bool
    none_is_empty: bool = False
    """As in `if best is None or new > best`."""


@dataclass(frozen=True)
class At:
    """The channel is for the item at this constant key."""

    key: Any


class Channel(NamedTuple):
    """What a variable accumulates: in which way, and at which of its keys."""

    variable: str
    how: How
    detail: Start | Best | At | None = None


@dataclass(frozen=True)
class Collect:
    """Defines a column with the list of what its body emits into a channel for each row."""

    result: Column
    channel: Channel
    body: Block


@dataclass(frozen=True)
class Emit:
    value: Column
    channel: Channel | None = None
    """None for the function's own output."""
    pair: tuple[Any, Any] | None = None
    """That output's key and value, as symbols."""


@dataclass(frozen=True)
class Increment:
    counter: Column
    amount: Column


Instruction = (
    Let | Compute | Cut | Load | Guard | Leave | Branch | Loop | Tally | Machine | Goto
) | (Collect | Emit | Increment)
Block = tuple[Instruction, ...]
_DEFINING = ("result", "element")


def within(code: Block | Instruction) -> Iterator[Instruction]:
    """These instructions, and all that they hold."""
    waiting = list(reversed(code)) if isinstance(code, tuple) else [code]
    while waiting:
        yield (instruction := waiting.pop())
        match instruction:
            case Branch(_, then, otherwise):
                waiting += reversed(then + otherwise)
            case Loop(body=body) | Collect(body=body) | Tally(otherwise=body):
                waiting += reversed(body)
            case Machine(_, entry, states):
                waiting += reversed(sum((state.body or () for state in states), entry))


def columns_read(code: Block | Instruction) -> Iterator[Column]:
    for instruction in within(code):
        given = (part for name, part in vars(instruction).items() if name not in _DEFINING)
        operands = getattr(instruction, "operands", ())
        yield from (each for each in (*given, *operands) if isinstance(each, Column))


def emits(code: Block | Instruction) -> list[Emit]:
    """Every `Emit` in the code that the code doesn't collect itself."""
    every = list(within(code))
    collected = {each.channel for each in every if isinstance(each, Collect)}
    return [each for each in every if isinstance(each, Emit) and each.channel not in collected]


def is_from(column: Column, block: str) -> bool:
    """Whether the block of that name defines it. Its name then starts with the block's."""
    return column.name.startswith(f"{block}.")
