"""Reading input: readers are cut into splits, and their columns matched by name."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import groupby
from typing import Generic, Self

import polars as pl

from keyfold.errors import RecordError
from keyfold.formats.reader import Batch, Extent, Reader, ScanFold, Span, Totals
from keyfold.formats.small_files import can_share_a_chunk, read_together
from keyfold.options import KB, MB, BadRecordPolicy
from keyfold.runtime import trail
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.stage import Out, Placement
from keyfold.types.dotted import Path
from keyfold.types.nulls import without_markers
from keyfold.types.numerals import Notation
from keyfold.types.views import FOLDED, ROW
from keyfold.types.widening import converted
from keyfold.warning import Warnings

_WORTH_WORKERS = 32 * MB
"""Parsing so much in Python takes about as long as starting worker processes."""
_SHARED_CHUNK, _SMALLEST_CHUNK = 1 * MB, 2 * MB
_COST_OF_A_REQUEST = 64 * KB
"""A remote file counts as so much larger, or one task would wait for thousands of them."""
_NEEDS_ROWS = "needs rows"
"""Only a task's next attempt sees this guess."""


@dataclass(frozen=True)
class Projection:
    """Where in one file each column of the scan's frames is, or else its one value there."""

    reader: Reader
    paths: dict[str, Path]
    constants: dict[str, str | None] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.reader.size + _COST_OF_A_REQUEST * self.reader.is_remote

    @property
    def holds_the_gil(self) -> bool:
        return self.reader.holds_the_gil([path[0] for path in self.paths.values()])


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
    skipped: frozenset[str] = frozenset()
    """The names of files that have a say in the columns, but whose rows aren't wanted."""

    @property
    def _wanted(self) -> list[Projection]:
        return [own for own in self.projections if own.reader.name not in self.skipped]

    @property
    def size(self) -> int:
        wanted = self._wanted
        return sum(own.size for own in wanted) if len(wanted) != 1 else wanted[0].reader.size

    def splits(self, size: int, shared: bool) -> list["FileSplit"]:
        splits = self._splits(size, shared)
        slow = (own.reader.size for own in self._wanted if own.holds_the_gil)
        if self.size > _WORTH_WORKERS and sum(slow) > _WORTH_WORKERS:
            return [replace(split, placement=Placement.PYTHON) for split in splits]
        return splits

    def _splits(self, size: int, shared: bool) -> list["FileSplit"]:
        splits: list[FileSplit] = []
        left = -1
        for projection in self._wanted:
            whole, spans = projection.reader, projection.reader.spans(size)
            if len(spans) > 1:
                for reader, span in map(whole.narrowed, spans):
                    part = [replace(projection, reader=reader)]
                    splits.append(FileSplit(span, whole.size // len(spans), self.options, part))
                left = -1
                continue
            if projection.size > left or not shared:
                splits.append(FileSplit(Span(), 0, self.options, []))
                left = size
            splits[-1].projections.append(projection)
            splits[-1].size += projection.size
            left -= projection.size
        return splits or [FileSplit(Span(), 0, self.options, [])]


@dataclass
class SpanSplit(ABC, Generic[Out]):
    """A split whose first byte is a guess, which the split before it may correct."""

    span: Span
    size: int
    placement: Placement = field(default=Placement.ANY_THREAD, kw_only=True, repr=False)

    def __fingerprint__(self) -> object:
        """Where it runs may depend on the kernel, and changes no result."""
        return {name: value for name, value in vars(self).items() if name != "placement"}

    def starting_at(self, start: int) -> Self:
        return replace(self, span=self.span._replace(start=start, guessed=False))

    def span_for(self, context: Context) -> Span:
        """With chunks that the task's memory allows. Columns take several times their text."""
        size = max(context.settings.memory_budget // 4, _SMALLEST_CHUNK)
        return self.span._replace(chunk_size=min(size, self.span.chunk_size))

    @abstractmethod
    def read(self, context: Context) -> Iterator[Out]: ...


@dataclass
class FileSplit(SpanSplit[pl.DataFrame]):
    """A span of one file, or several whole files."""

    options: ScanOptions
    projections: list[Projection]

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        read, put_off = 0, self.options.late - self.options.numbers
        early = [name for name in self.options.dtypes if name not in put_off]
        context.outcome.skipped.policy = self.options.policy
        for files, batch in self._batches(early, context):
            context.notation, height = files[0].reader.notation, batch.frame.height
            context.locate, context.lines = batch.locate, batch.lines
            context.fetch = partial(self._fetch, files, batch, context.outcome)
            columns = [_row_numbers(height.bit_length()).head(height)]
            columns += self._projected(batch.frame, files, batch.files, early)
            if batch.totals:
                height = int(batch.totals.records.sum())
                columns.append(self._folded(batch.totals, files[0]))
            context.outcome.metrics["records_read"] += height
            context.rows_before, read = read, read + height
            yield pl.DataFrame(columns)
        if not context.locate and context.number == 0:
            yield pl.DataFrame(schema=self.options.dtypes)

    def _batches(
        self, names: Sequence[str], context: Context
    ) -> Iterator[tuple[Sequence[Projection], Batch]]:
        """Each with the files that it was read from."""
        metrics, done = context.outcome.metrics, 0
        reject = (lambda error: None) if self.options.counted else context.reject
        for files in _sharing_chunks(self.projections):
            tops, readers = _top_columns(files[0], names), [each.reader for each in files]
            extent = Extent()
            if len(files) > 1 and (
                batch := read_together(self._reader(files[0], folds=False), readers, tops, extent)
            ):
                metrics["blank_rows"] += extent.blank_rows
                context.report(done := done + sum(file.size for file in files))
                yield files, batch
                continue
            for file in files:
                reader = self._reader(
                    file, self.options.folds and _NEEDS_ROWS not in context.guesses
                )
                context.outcome.extent = extent = Extent()
                try:
                    for batch in reader.read(tops, self.span_for(context), extent, reject):
                        context.report(done + extent.bytes_done)
                        yield [file], batch
                except RecordError:
                    self._find_end(file.reader, extent)
                    raise
                metrics["records_read"] += extent.passed_over
                metrics["blank_rows"] += extent.blank_rows
                done += file.size

    def _find_end(self, reader: Reader, extent: Extent) -> None:
        """A failure may be due to a wrong start. Then the next split needs a guess at its own."""
        if self.span.guessed and self.span.stop:
            with suppress(RecordError), Warnings().gathering():
                deque(reader.read([], self.span, extent, lambda error: None), maxlen=0)

    def _reader(self, projection: Projection, folds: bool) -> Reader:
        options, fold = self.options, None
        numbers = _top_columns(projection, sorted(options.numbers))
        if folds:
            keys = _top_columns(projection, sorted(options.dtypes.keys() - options.numbers))
            variances = _top_columns(projection, sorted(options.variances))
            fold = ScanFold(tuple(keys), tuple(numbers), frozenset(variances))
        return projection.reader.with_numbers({*numbers}, fold)

    def _folded(self, totals: Totals, projection: Projection) -> pl.Series:
        states = {n: totals.states[projection.paths[n][0]] for n in self.options.numbers}
        fields = [totals.records.alias("count"), *(s.to_struct(n) for n, s in states.items())]
        return pl.DataFrame(fields).to_struct(FOLDED)

    def _fetch(
        self,
        files: Sequence[Projection],
        batch: Batch,
        outcome: Outcome,
        rows: pl.Series,
        *only: str,
    ) -> list[pl.Series]:
        if batch.totals:  # the column has a type that the kernel doesn't fold
            outcome.guesses[_NEEDS_ROWS] = Guess(1, final=True)
            raise GuessChanged
        assert batch.fetch
        names = only or sorted(self.options.late)
        tops = _top_columns(files[0], names)
        frame = batch.fetch(tops, rows) if tops else pl.DataFrame(height=len(rows))
        numbers = None if batch.files is None else batch.files.gather(rows)
        return self._projected(frame, files, numbers, names)

    def _projected(
        self,
        frame: pl.DataFrame,
        files: Sequence[Projection],
        numbers: pl.Series | None,
        names: Sequence[str],
    ) -> list[pl.Series]:
        """`numbers` has each row's file, if there are several."""
        columns, projection = [], files[0]
        for name in names:
            dtype = self.options.dtypes[name]
            if name in projection.constants:
                column = converted(pl.Series([each.constants[name] for each in files]), dtype)
                column = (
                    column.new_from_index(0, frame.height) if numbers is None else column[numbers]
                )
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


def _sharing_chunks(files: Sequence[Projection]) -> Iterator[list[Projection]]:
    """Runs of small files that are alike. A task that may die must know which file it is in."""

    def kind(file: Projection) -> object:
        is_small = can_share_a_chunk(file.reader) and not trail.is_kept()
        return (file.reader.layout, file.paths) if is_small else id(file)

    for _, alike in groupby(files, kind):
        run, size = list[Projection](), 0
        for file in alike:
            if run and size + file.reader.size > _SHARED_CHUNK:
                yield run
                run, size = [], 0
            run.append(file)
            size += file.reader.size
        yield run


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
