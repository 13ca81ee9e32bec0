"""What every format's reader offers: columns, spans to split by, and batches of records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.types.numerals import Notation

Reject = Callable[[BadRecord], None]
"""Raises the error, or returns to have the record left out."""


class Span(NamedTuple):
    """The records that start in a range of a file's bytes, or of a table's rows."""

    start: int = 0
    stop: int | None = None
    guessed: bool = False
    """Whether `start` may lie inside a record, so that the reader must look for the next one."""


@dataclass
class Extent:
    """What a reader really read of a span. The next span must have started at `end`."""

    file: str = ""
    start: int = 0
    end: int = 0
    lines: int = 0
    blank_rows: int = 0
    passed_over: int = 0
    bytes_done: int = 0
    """For the progress bar: bytes as they are on disk."""


class Batch(NamedTuple):
    frame: pl.DataFrame
    locate: Callable[[int], Place]
    """Finds a row of the frame in the file. The first call may be slow."""
    fetch: Callable[[Sequence[str], pl.Series], pl.DataFrame] | None = None
    """Gives further columns for some of the rows."""
    lines: bytes | None = None
    """Its lines as they were read, for a step that cuts them into fields with Polars' parser."""


class Reader(ABC):
    """Reads one file."""

    name: str
    size: int
    columns: dict[str, pl.DataType]
    untyped: frozenset[str] = frozenset()
    """The text columns whose values may turn out to be numbers or dates."""

    unreadable: Mapping[str, str] = {}
    """The columns that keyfold has no type for, each with what it holds."""
    notation = Notation.PLAIN
    holds_the_gil = False
    """Whether it parses in Python, so that threads would only take turns."""
    sparse = False
    """Whether the format leaves out a column that has no value, as JSON does."""

    def is_untyped(self, name: str) -> bool:
        return name in self.untyped

    def nested(self) -> Iterator[tuple[str, str]]:
        """The fields that `read` takes by their dotted names, each with the column it is in."""
        return iter(())

    def dtype_of(self, name: str) -> pl.DataType:
        return self.columns[name]

    def inferred(self) -> list[str]:
        """What was concluded about the file without being told, for `--explain`."""
        return []

    def fetches_cheaply(self) -> bool:
        """Whether `Batch.fetch` exists, and beats reading all columns at once if rows are few."""
        return False

    @abstractmethod
    def spans(self, size: int) -> list[Span]:
        """Cut the file into spans of about `size` bytes, without reading it."""

    @abstractmethod
    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        """Yield these columns of the span's records, keeping `extent` up to date."""

    def with_floats(self, names: Set[str]) -> "Reader":
        """One that may give these columns of text as floats, in a batch where they have fractions.

        It does so only if all their values are finite numbers or empty. `Batch.fetch` has the text.
        """
        return self

    def within(self, width: int, bounds: Sequence[pl.Expr]) -> "Reader":
        """One for so many columns. It may pass over rows that it knows to be out of some bound."""
        return self

    def narrowed(self, span: Span) -> tuple["Reader", Span]:
        """What to send to the task that reads this span."""
        return self, span


def even_cuts(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Ranges of at most `size` that cover start to stop, with no short one left at the end."""
    count = max(1, -(-(stop - start) // size))
    return list(pairwise(start + (stop - start) * i // count for i in range(count + 1)))
