"""Views: the forms in which a column can be parsed.

A CSV column is parsed as each use needs it. `zip` can be a number in `--where` and text in the
output. Each of those is a view, and has a column of its own in the frames that tasks pass on.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto
from typing import NamedTuple

import polars as pl

from keyfold.types.rowwise import without_scalars

ROW = "@row"
"""A frame's optional column of row numbers in the batch that was last read, for messages."""
FOLDED = "@folded"
"""In a frame whose rows each stand for many records: their `count`, and for each column of numbers
the parts of its aggregates' states."""
RECORD = "\0record"
"""A column of whole lines of JSON Lines, as a reader gives it and a writer takes it."""


class Form(StrEnum):
    WRITTEN = auto()
    """Untouched."""
    TEXT = auto()
    """As CSV spells it."""
    STORED = auto()
    """The type that fits the whole column, or text. Never fails."""
    VALUE = auto()
    """The same, with NaN as missing."""
    EQUATED = auto()
    """The same, for `a = b`. Long whole numbers among fractions are decimals, and not text."""
    KEY = auto()
    """As a value, and never a float that loses digits."""
    IDENTITY = auto()
    """The same, where only equality matters. So it needn't tell the day from the month."""
    RANKED = auto()
    """A type to compare by. Numbers that are mixed with some text are an error."""
    NUMBER = auto()
    """Integers if all are, else floats. Anything else is a bad record."""
    COMPARED = auto()
    """The same, but long whole numbers among fractions are decimals, and keep their digits."""
    REAL = auto()
    """Floats. It guesses nothing, so output never waits for it."""
    TIME = auto()
    """Dates or times, by the clock as written."""
    MEASURE = auto()
    """Numbers or times: what can be subtracted."""
    YEAR_FIRST = auto()
    """As written, but dates start with the year if the whole column tells day from month."""
    ORIGIN = auto()
    """Where each value was read, for a row that may be rejected after a shuffle."""
    RECORD = auto()
    """The whole line of JSON Lines that each value was read from."""


NUMERIC = (Form.NUMBER, Form.COMPARED, Form.REAL)
UNTYPED = (Form.WRITTEN, Form.TEXT, Form.YEAR_FIRST, Form.ORIGIN, Form.RECORD)
"""The forms that a column has whatever its type."""
CARRIED = (Form.WRITTEN, Form.YEAR_FIRST, Form.ORIGIN)
"""Those in which it travels to a step that makes demands of it."""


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


def frame_of(columns: Mapping[str, pl.Series], height: int) -> pl.DataFrame:
    """Rows count even when none of their columns is needed."""
    return without_scalars(pl.DataFrame(columns)) if columns else pl.DataFrame(height=height)


def keep(frame: pl.DataFrame, views: Iterable[View]) -> pl.DataFrame:
    """Drop the columns that no later step needs."""
    needed = {ROW, FOLDED, *(view.name for view in views)}
    return frame_of(
        {column.name: column for column in frame if column.name in needed}, frame.height
    )


def renamed(frame: pl.DataFrame, origins: Mapping[str, View]) -> pl.DataFrame:
    """A frame of these names, each with one of the old views."""
    return frame_of({name: frame[view.name] for name, view in origins.items()}, frame.height)
