"""What every format's reader offers: columns, spans to split by, and batches of records."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Self

import polars as pl

from keyfold.errors import BadRecord, Place
from keyfold.options import MB
from keyfold.types.numerals import Notation
from keyfold.types.views import frame_of

if TYPE_CHECKING:
    from keyfold._kernel import Folded

CHUNK_SIZE = 16 * MB

Reject = Callable[[BadRecord], None]
"""Raises the error, or returns to have the record left out."""


class Span(NamedTuple):
    """The records that start in a range of a file's bytes, or of a table's rows."""

    start: int = 0
    stop: int | None = None
    guessed: bool = False
    """Whether `start` may lie inside a record, so that the reader must look for the next one."""
    chunk_size: int = CHUNK_SIZE
    """The most bytes to take at a time."""


class BlockSpan(Span):
    """A span of a bzip2 file. Its ends are positions, which name a block and an offset in it."""

    __slots__ = ()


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


class Totals(NamedTuple):
    """For each row of a folded batch."""

    records: pl.Series
    states: Mapping[str, pl.DataFrame]
    """For each column of values, the parts of the built-in aggregates' states."""


class Batch(NamedTuple):
    frame: pl.DataFrame
    locate: Callable[[int], Place]
    """Finds a row of the frame in the file. The first call may be slow."""
    fetch: Callable[[Sequence[str], pl.Series], pl.DataFrame] | None = None
    """Gives further columns for some of the rows."""
    lines: bytes | None = None
    """Its lines as they were read, for the kernel: UTF-8, with LF or CRLF as their ends."""
    totals: Totals | None = None
    """If it is folded."""
    files: pl.Series | None = None
    """If it was read from several small files: the number of each row's."""


class ScanFold(NamedTuple):
    """The combiner of a summary, which the kernel can run while it scans."""

    keys: tuple[str, ...]
    values: tuple[str, ...]
    variances: frozenset[str]
    """The values that need more than a count, a sum and their extremes."""


def folded_batch(fold: ScanFold, folded: "Folded", locate: Callable[[int], Place]) -> Batch:
    """A row for each way in which the keys are written, with the least of each value."""
    first_rows = pl.Series(folded.first_rows)
    columns = dict(zip(fold.keys, map(pl.Series, folded.keys), strict=True))
    states = {}
    for name, parts in zip(fold.values, folded.totals, strict=True):
        states[name] = pl.DataFrame({part: pl.Series(own) for part, own in parts.items()})
        columns[name] = states[name]["min"]
    totals = Totals(pl.Series(folded.sizes), states)
    frame = frame_of(columns, len(first_rows))
    return Batch(frame, lambda row: locate(first_rows[row]), totals=totals)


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
    layout: Hashable = None
    """If two readers have the same, either can parse the other's lines."""
    fetches = False
    """Whether `Batch.fetch` exists, and beats reading all columns at once if rows are few."""
    sparse = False
    """Whether the format leaves out a column that has no value, as JSON does."""

    @property
    def is_remote(self) -> bool:
        return (file := getattr(self, "file", None)) is not None and not file.is_local

    def __copy__(self) -> Self:
        """The usual way takes five times as long, and planning makes copies for each file."""
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__.copy()
        return other

    def holds_the_gil(self, names: Sequence[str]) -> bool:
        """Whether it parses these columns in Python, so that threads would only take turns."""
        return False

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

    @abstractmethod
    def spans(self, size: int) -> list[Span]:
        """Cut the file into spans of about `size` bytes, without reading it."""

    @abstractmethod
    def read(
        self, names: Sequence[str], span: Span, extent: Extent, reject: Reject
    ) -> Iterator[Batch]:
        """Yield these columns of the span's records, keeping `extent` up to date."""

    def with_numbers(self, names: Set[str], fold: ScanFold | None = None) -> "Reader":
        """A reader that may give these columns of text as numbers, and may fold a batch.

        It does so in a batch where each of a column's values is missing or a plain number that a
        float holds exactly if it is whole. They are integers if all are. `fetch` has the text.
        """
        return self

    def within(self, width: int, bounds: Sequence[pl.Expr]) -> "Reader":
        """A reader for `width` columns. It may pass over rows that it knows to be out of bounds."""
        return self

    def narrowed(self, span: Span) -> tuple["Reader", Span]:
        """What to send to the task that reads this span."""
        return self, span


def even_cuts(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Ranges of at most `size` that cover start to stop, with no short one left at the end."""
    count = max(1, -(-(stop - start) // size))
    return list(pairwise(start + (stop - start) * i // count for i in range(count + 1)))
