"""A compiled mapper's input: frames, from which it takes columns or Python records."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import polars as pl

from keyfold.compiler import programs
from keyfold.compiler.ir import Kernel
from keyfold.compiler.programs import PairProgram, Use
from keyfold.compiler.symbols import FLOAT, INT, TEXT, Function
from keyfold.errors import KeyfoldError, Place
from keyfold.formats.text import LINE
from keyfold.runtime.context import Context
from keyfold.storage.long_records import holds_long_record_lock
from keyfold.types.views import ROW, View
from keyfold.udf.failures import Records
from keyfold.udf.records import RECORDS_IN_A_BATCH, RecordLayout

_LONGEST_SAMPLE = 100_000
PROBE = 1000
"""Records that are tried first, so that little is lost where most fail the guards."""
FEW = 20_000
"""Fewer records aren't worth the fixed cost of a batch, so small files are taken together."""


@dataclass(frozen=True)
class FrameSlice:
    """Some consecutive records. It outlives the batch that the task is reading."""

    frame: pl.DataFrame
    locate: Callable[[int], Place | None]
    fetch: Callable[[pl.Series], list[pl.Series]] | None = None
    """Reads its lines by their row numbers, if the scan has left them out of the frame."""
    lines: bytes | None = None

    def __len__(self) -> int:
        return self.frame.height

    @cached_property
    def whole(self) -> pl.DataFrame:
        return self.frame.hstack(self.fetch(self.frame[ROW])) if self.fetch else self.frame

    def __getitem__(self, rows: range | pl.Series) -> "FrameSlice":
        frame = self.frame[rows.start : rows.stop] if isinstance(rows, range) else self.frame[rows]
        return FrameSlice(frame, lambda row: self.locate(rows[row]), self.fetch)


def slices_of(
    frames: Iterator[pl.DataFrame], context: Context, unparsed: bool
) -> Iterator[FrameSlice]:
    held: list[FrameSlice] = []
    size = 0
    try:
        for frame in filter(len, frames):
            # A copy, since the context moves on to the next batch.
            locate = partial(replace(context).place, frame)
            part = FrameSlice(frame, locate)
            if unparsed:
                part = FrameSlice(frame, locate, context.fetch, context.lines)
            # Rejects must be met in order, and long records must not pile up.
            if len(part) >= FEW or context.skips or holds_long_record_lock():
                yield from [*_together(held), part]
                size = 0
                continue
            held.append(part)
            if (size := size + len(part)) >= FEW:
                yield from _together(held)
                size = 0
    except KeyfoldError:
        yield from _together(held)  # the mapper may fail on an earlier record
        raise
    yield from _together(held)


def _together(held: list[FrameSlice]) -> list[FrameSlice]:
    parts, held[:] = held.copy(), []
    if len(parts) < 2:
        return parts
    starts = [0, *accumulate(map(len, parts))]

    def locate(row: int) -> Place | None:
        index = bisect_right(starts, row) - 1
        return parts[index].locate(row - starts[index])

    return [FrameSlice(pl.concat(part.whole for part in parts), locate)]


@dataclass(frozen=True)
class FrameFormat:
    """How a mapper's records are made from frames."""

    layout: RecordLayout
    unparsed: bool = False
    guards: Mapping[View, tuple[Kernel, ...]] | None = None
    """For rows of JSON Lines: the only views that a compiled mapper reads, each with what must
    hold for a value to be just what the record has."""
    arguments: Callable[[Any], Any] | None = None
    """Makes the mapper's arguments from a record, unless that is the only one. It must compile."""

    @property
    def views(self) -> tuple[View, ...]:
        return self.layout.views if self.guards is None else tuple(self.guards)

    def objects(self, frame: pl.DataFrame) -> list[Any]:
        return self.layout.objects(frame)

    def records(self, part: FrameSlice) -> Iterator[Records]:
        for start in range(0, len(part), RECORDS_IN_A_BATCH):
            some = part[range(start, start + RECORDS_IN_A_BATCH)]
            yield Records(self.objects(some.whole), some.locate)

    def columns(self, part: FrameSlice) -> dict[str, Callable[[], pl.Series]]:
        def column(view: View) -> pl.Series:
            return _standard(part.whole[view.name])

        names = (
            [LINE]
            if self.layout.shape == "line"
            else [programs.input_of(v.column) for v in self.views]
        )
        return {name: partial(column, view) for name, view in zip(names, self.views, strict=True)}

    def compiled(self, mapper: Function, first: FrameSlice, use: Use) -> PairProgram:
        probe = self.columns(first[range(min(len(first), PROBE))]).values()

        def sample() -> str:
            return sample_text(read() for read in probe)

        types = self.types(first)
        if self.layout.shape != "line":
            row = {view.column: dtype for view, dtype in zip(self.views, types, strict=True)}
            guards = {view.column: own for view, own in (self.guards or {}).items()}
            return programs.for_mapper(mapper, row, sample, use, guards)
        return programs.for_mapper(mapper, types[0], sample, use, arguments=self.arguments)

    def types(self, part: FrameSlice) -> tuple[pl.DataType, ...]:
        if self.unparsed:
            return (TEXT,)
        return tuple(_standard(part.whole[view.name].clear()).dtype for view in self.views)

    def has_gaps(self, part: FrameSlice) -> bool:
        """A line is None only if `--null` says so, and no program expects that."""
        return (
            self.layout.shape == "line"
            and not self.unparsed
            and part.whole[self.views[0].name].has_nulls()
        )


def sample_text(columns: Iterable[pl.Series]) -> str:
    """The first values of those that hold text, to show the compiler which characters occur."""
    texts = (column.head(PROBE) for column in columns if column.dtype == TEXT)
    return "\n".join(text[:_LONGEST_SAMPLE] for own in texts for text in own if text)


def _standard(column: pl.Series) -> pl.Series:
    """The one type for each kind of value that Python sees."""
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128):
        return column.cast(INT)
    if column.dtype.is_float():
        return column.cast(FLOAT)
    return column.cast(TEXT) if column.dtype in (pl.Null, pl.Categorical, pl.Enum) else column
