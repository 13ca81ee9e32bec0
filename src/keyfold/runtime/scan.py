"""Reading input: readers are cut into splits, and their columns matched by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Generic, Self

import polars as pl

from keyfold.formats.fields import Path
from keyfold.formats.reader import Batch, Extent, Reader, ScanFold, Span, Totals
from keyfold.options import MB, BadRecordPolicy
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.stage import Out, Placement
from keyfold.types.nulls import without_markers
from keyfold.types.numerals import Notation
from keyfold.types.views import FOLDED, ROW
from keyfold.types.widening import converted

_WORTH_WORKERS = 32 * MB
"""Parsing so much in Python takes about as long as starting worker processes."""
_NEEDS_ROWS = "needs rows"
"""Only a task's next attempt sees this guess."""


@dataclass(frozen=True)
class Projection:
    """Where in one file each column of the scan's frames is, or else its one value there."""

    reader: Reader
    paths: dict[str, Path]
    constants: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class ScanOptions:
    """What all files of a scan share."""

    dtypes: Mapping[str, pl.DataType]
    policy: BadRecordPolicy = field(default_factory=BadRecordPolicy)
    null: tuple[str, ...] = ()
    late: frozenset[str] = frozenset()
    """Columns that are left to `fetch_late`, which parses them only for the rows that remain."""
    numbers: frozenset[str] = frozenset()
    """Columns of text that a reader may give as numbers. They come early, even if late too."""
    folds: bool = False
    """Whether a reader may fold those by the other columns. Its frames then have `FOLDED`."""
    variances: frozenset[str] = frozenset()
    counted: bool = False
    """An earlier scan has counted the records that the readers reject."""


@dataclass(frozen=True)
class FileScan:
    description: str
    projections: Sequence[Projection]
    options: ScanOptions
    inferred: Callable[[], list[str]] = list

    @property
    def size(self) -> int:
        return sum(projection.reader.size for projection in self.projections)

    def splits(self, size: int, shared: bool) -> list["FileSplit"]:
        splits = self._splits(size, shared)
        slow = (own.reader.size for own in self.projections if own.reader.holds_the_gil)
        if sum(slow) > _WORTH_WORKERS:
            return [replace(split, placement=Placement.PYTHON) for split in splits]
        return splits

    def _splits(self, size: int, shared: bool) -> list["FileSplit"]:
        splits: list[FileSplit] = []
        left = -1
        for projection in self.projections:
            whole, spans = projection.reader, projection.reader.spans(size)
            if len(spans) > 1:
                for reader, span in map(whole.narrowed, spans):
                    part = [replace(projection, reader=reader)]
                    splits.append(FileSplit(span, whole.size // len(spans), self.options, part))
                left = -1
                continue
            if whole.size > left or not shared:
                splits.append(FileSplit(Span(), 0, self.options, []))
                left = size
            splits[-1].projections.append(projection)
            splits[-1].size += whole.size
            left -= whole.size
        return splits or [FileSplit(Span(), 0, self.options, [])]


@dataclass
class SpanSplit(ABC, Generic[Out]):
    """A split whose first byte is a guess, which the split before it may correct."""

    span: Span
    size: int
    placement: Placement = field(default=Placement.ANY_THREAD, kw_only=True, repr=False)

    def starting_at(self, start: int) -> Self:
        return replace(self, span=Span(start, self.span.stop))

    @abstractmethod
    def read(self, context: Context) -> Iterator[Out]: ...


@dataclass
class FileSplit(SpanSplit[pl.DataFrame]):
    """A span of one file, or several whole files."""

    options: ScanOptions
    projections: list[Projection]

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        metrics, done, read = context.outcome.metrics, 0, 0
        late, numbers = self.options.late, self.options.numbers
        early = [name for name in self.options.dtypes if name not in late - numbers]
        context.outcome.skipped.policy = self.options.policy
        reject = (lambda error: None) if self.options.counted else context.reject
        for projection in self.projections:
            reader, extent = self._reader(projection, context), Extent()
            context.outcome.extent, context.notation = extent, reader.notation
            for batch in reader.read(_top_columns(projection, early), self.span, extent, reject):
                context.report(done + extent.bytes_done)
                context.locate, context.lines = batch.locate, batch.lines
                context.fetch = partial(self._fetch, projection, batch, context.outcome)
                height = batch.frame.height
                columns = [_row_numbers(height.bit_length()).head(height)]
                columns += self._projected(batch.frame, projection, early)
                if batch.totals:
                    height = int(batch.totals.records.sum())
                    columns.append(self._folded(batch.totals, projection))
                metrics["records_read"] += height
                context.rows_before, read = read, read + height
                yield pl.DataFrame(columns)
            metrics["records_read"] += extent.passed_over
            metrics["blank_rows"] += extent.blank_rows
            done += reader.size
        if not context.locate and context.number == 0:
            yield pl.DataFrame(schema=self.options.dtypes)

    def _reader(self, projection: Projection, context: Context) -> Reader:
        options, fold = self.options, None
        numbers = _top_columns(projection, sorted(options.numbers))
        if options.folds and _NEEDS_ROWS not in context.guesses:
            keys = _top_columns(projection, sorted(options.dtypes.keys() - options.numbers))
            variances = _top_columns(projection, sorted(options.variances))
            fold = ScanFold(tuple(keys), tuple(numbers), frozenset(variances))
        return projection.reader.with_numbers({*numbers}, fold)

    def _folded(self, totals: Totals, projection: Projection) -> pl.Series:
        states = {n: totals.states[projection.paths[n][0]] for n in self.options.numbers}
        fields = [totals.records.alias("count"), *(s.to_struct(n) for n, s in states.items())]
        return pl.DataFrame(fields).to_struct(FOLDED)

    def _fetch(
        self, projection: Projection, batch: Batch, outcome: Outcome, rows: pl.Series, *only: str
    ) -> list[pl.Series]:
        if batch.totals:  # the column has a type that the kernel doesn't fold
            outcome.guesses[_NEEDS_ROWS] = Guess(1, final=True)
            raise GuessChanged
        assert batch.fetch
        names = only or sorted(self.options.late)
        tops = _top_columns(projection, names)
        frame = batch.fetch(tops, rows) if tops else pl.DataFrame(height=len(rows))
        return self._projected(frame, projection, names)

    def _projected(
        self, frame: pl.DataFrame, projection: Projection, names: Sequence[str]
    ) -> list[pl.Series]:
        columns = []
        for name in names:
            dtype = self.options.dtypes[name]
            if name in projection.constants:
                value = converted(pl.Series([projection.constants[name]]), dtype)
                column = value.new_from_index(0, frame.height)
            else:
                top, *fields = projection.paths[name]
                column = frame[top]
                for inner in fields:
                    column = column.struct.unnest()[inner]
            if column.dtype != dtype and name not in self.options.numbers:
                column = _converted(column, dtype, projection.reader.notation)
            column = without_markers(column, self.options.null, projection.reader.notation)
            columns.append(column.alias(name))
        return columns


def fetch_late(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    for frame in frames:
        # Without a batch, this is the empty frame that shows all columns.
        late = context.fetch(frame[ROW]) if context.fetch else []
        yield pl.DataFrame(frame.to_dict() | {column.name: column for column in late})


@cache
def _row_numbers(bits: int) -> pl.Series:
    return pl.int_range(2**bits, dtype=pl.UInt32, eager=True).alias(ROW)


def _converted(column: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    """Numbers that become text are spelled as the file's text is expected to be."""
    if column.dtype.is_numeric() and dtype == pl.String and notation == Notation.COMMA:
        return converted(column, dtype).str.replace(".", ",", literal=True)
    return converted(column, dtype)


def _top_columns(projection: Projection, names: Sequence[str]) -> list[str]:
    paths = (projection.paths[name] for name in names if name in projection.paths)
    return list(dict.fromkeys(path[0] for path in paths))
