"""Tables: what patterns take and give. A table plans its flow from the views that are asked of it.

A CSV column has no type of its own. `--where 'zip > 1000' --by zip` needs it as a number and as
a key, and a CSV output needs it as written. Each is a view, with a column of its own in frames.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import partial
from itertools import chain, count
from typing import Literal, NamedTuple

import polars as pl

from keyfold.core.stage import Flow, Step
from keyfold.core.task import ROW, Context
from keyfold.errors import KeyfoldError, NoSuchColumn, printable
from keyfold.formats.reader import frame_of


class Form(StrEnum):
    WRITTEN = auto()
    """Untouched."""
    TEXT = auto()
    """As CSV spells it."""
    STORED = auto()
    """The type that fits the whole column, or text. Never fails."""
    VALUE = auto()
    """The same, with NaN as missing."""
    KEY = auto()
    """The same, and never a float that loses digits."""
    IDENTITY = auto()
    """The same, where only equality matters. So it needn't tell the day from the month."""
    RANKED = auto()
    """A type to compare by. Numbers that are mixed with some text are an error."""
    NUMBER = auto()
    """Integers if all are, else floats. Anything else is a bad record."""
    REAL = auto()
    """Floats. It guesses nothing, so output never waits for it."""
    TIME = auto()
    """Dates or times, by the clock as written."""
    MEASURE = auto()
    """Numbers or times: what can be subtracted."""


class View(NamedTuple):
    column: str
    form: Form

    @property
    def name(self) -> str:
        """Its column in a frame. The prefix also stops Polars from reading `^a$` as a pattern."""
        return f"{self.form}:{self.column}"

    @property
    def expr(self) -> pl.Expr:
        return pl.col(self.name)


def written(column: str) -> str:
    """The name under which a step hands over a column that it made."""
    return View(column, Form.WRITTEN).name


def folded(name: str) -> str:
    return name.strip().casefold()


def matching(name: str, names: Collection[str]) -> list[str]:
    """An exact name wins. Otherwise letter case and surrounding spaces don't matter."""
    return [name] if name in names else [known for known in names if folded(known) == folded(name)]


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    nested: tuple[str, ...] = ()
    """Fields such as `user.city`, which can be named but aren't columns of their own."""
    text: frozenset[str] = frozenset()
    """Those that the user declared to be text."""

    def match(self, name: str) -> list[str]:
        return matching(name, self.names) or matching(name, self.nested)

    def find(self, name: str) -> str:
        found = self.match(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise KeyfoldError(f"{name!r} could be {' or '.join(map(repr, found))}. Spell one out.")
        if not self.names:  # a file without a header or a record has no rows of any column
            return name
        known = printable(", ".join(self.names + self.nested))
        raise NoSuchColumn(f"There is no column {name!r}. The columns are: {known}")

    def views(self, form: Form) -> list[View]:
        return [View(name, form) for name in self.names]


@dataclass(frozen=True)
class Typing:
    """What is known about the columns of text before any is read."""

    untyped: frozenset[str] = frozenset()
    declared: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None
    floats: frozenset[str] = frozenset()
    """Those that the scan may have parsed as floats already."""


Shape = Literal["row", "line", "pair"]

Bounds = Sequence[tuple[View, Callable[[str], pl.Expr]]]
"""Comparisons with constants that every row of interest meets, each for a column of any name."""


@dataclass(frozen=True)
class Chart:
    """What `--plot` draws of a table."""

    labels: Sequence[View]
    values: Sequence[View]
    periods: Mapping[str, str] = field(default_factory=dict)
    """The unit of each label that is one."""
    is_ranked: bool = False


class Table(ABC):
    columns: Columns
    shape: Shape = "row"
    """What a Python function gets for a record: a dict, a str, or a (key, value) tuple."""
    ordered = True
    """Whether the order of its rows is part of the answer."""
    typing: Typing | None = None
    """How numbers and ranks are read from its written columns, if a later step may do that."""
    chart: Chart | None = None

    @abstractmethod
    def estimate_size(self) -> int:
        """Roughly its bytes in memory, without running anything."""

    @abstractmethod
    def flow(self, views: Set[View]) -> Flow:
        """A flow of frames that hold these views."""

    def picked(self, step: Step, needs: Set[View], views: Set[View], bounds: Bounds = ()) -> Flow:
        """A flow of what `step` leaves of each frame. It looks only at the views it `needs`."""
        return self.flow(needs | views).then(step)

    def output(self, form: Form, made: Flow | None = None) -> Flow:
        """A flow of frames with the table's own columns, under their own names."""
        views = self.columns.views(form)
        return (made or self.flow(set(views))).then(Step(partial(_named, views=views)))


class Derived(Table):
    """A table that is made from one other, and is like it unless it says otherwise."""

    def __init__(self, source: Table) -> None:
        self.source, self.columns = source, source.columns
        self.shape, self.ordered = source.shape, source.ordered

    def estimate_size(self) -> int:
        return self.source.estimate_size()


def unused_name(name: str, taken: Collection[str]) -> str:
    """A clashing name gets `_right`, then `_right2`."""
    spellings = chain([name, f"{name}_right"], (f"{name}_right{n}" for n in count(2)))
    return next(spelling for spelling in spellings if spelling not in taken)


def keep(frame: pl.DataFrame, views: Iterable[View]) -> pl.DataFrame:
    """Drop the columns that no later step needs."""
    needed = {ROW, *(view.name for view in views)}
    return frame_of(
        {column.name: column for column in frame if column.name in needed}, frame.height
    )


def renamed(frame: pl.DataFrame, origins: Mapping[str, View]) -> pl.DataFrame:
    """A frame of these names, each with one of the old views."""
    return frame_of({name: frame[view.name] for name, view in origins.items()}, frame.height)


def _named(
    frames: Iterator[pl.DataFrame], context: Context, *, views: list[View]
) -> Iterator[pl.DataFrame]:
    return (renamed(frame, {view.column: view for view in views}) for frame in frames)
