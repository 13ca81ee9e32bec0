"""Reading input: readers are cut into splits, and their columns matched by name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import polars as pl

from keyfold.core.task import ROW, Context
from keyfold.formats.objects import as_text
from keyfold.formats.reader import Batch, Extent, Reader, Span

Path = tuple[str, ...]
"""A column of a file, and the fields that lead down into it."""


@dataclass(frozen=True)
class Projection:
    """Where in one file each column of the scan's frames is."""

    reader: Reader
    paths: Mapping[str, Path]


@dataclass(frozen=True)
class FileScan:
    description: str
    projections: Sequence[Projection]
    dtypes: Mapping[str, pl.DataType]
    null: tuple[str, ...] = ()
    late: frozenset[str] = frozenset()
    """Columns that are left to `fetch_late`, which parses them only for the rows that remain."""

    @property
    def size(self) -> int:
        return sum(projection.reader.size for projection in self.projections)

    def splits(self, size: int) -> list["FileSplit"]:
        """A large file gives several splits, and small files share one."""
        splits: list[FileSplit] = []
        bare, room = replace(self, projections=()), 0
        for projection in self.projections:
            spans = projection.reader.spans(size)
            if len(spans) > 1:
                for span in spans:
                    reader, own_span = projection.reader.narrowed(span)
                    part = [Projection(reader, projection.paths)]
                    splits.append(FileSplit(bare, part, own_span, self._share(projection, spans)))
                room = 0
                continue
            if projection.reader.size > room or not splits:
                splits.append(FileSplit(bare, [], Span(), 0))
                room = size
            splits[-1].projections.append(projection)
            splits[-1].size += projection.reader.size
            room -= projection.reader.size
        splits = splits or [FileSplit(bare, [], Span(), 0)]
        splits[0].first = True
        return splits

    @staticmethod
    def _share(projection: Projection, spans: list[Span]) -> int:
        return projection.reader.size // len(spans)


@dataclass
class FileSplit:
    """A span of one file, or several whole files."""

    scan: FileScan
    projections: list[Projection]
    span: Span
    size: int
    first: bool = False

    def starting_at(self, start: int) -> "FileSplit":
        return replace(self, span=Span(start, self.span.stop))

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        tallies, done = context.outcome.tallies, 0
        for projection in self.projections:
            extent = context.outcome.extent = Extent()
            early = {n: path for n, path in projection.paths.items() if n not in self.scan.late}
            late = {name: projection.paths[name] for name in sorted(self.scan.late)}
            for batch in projection.reader.read(_tops(early), self.span, extent):
                context.report(done + extent.bytes_done)
                context.locate, context.fetch = batch.locate, partial(self._fetch, batch, late)
                tallies["records_read"] += batch.frame.height
                rows = _row_numbers(batch.frame.height.bit_length()).head(batch.frame.height)
                yield pl.DataFrame([rows, *self._projected(batch.frame, early)])
            tallies["blank_rows"] += extent.blank_rows
            done += projection.reader.size
        if self.first and not context.locate:
            yield pl.DataFrame(schema=self.scan.dtypes)

    def _fetch(self, batch: Batch, paths: Mapping[str, Path], rows: pl.Series) -> list[pl.Series]:
        assert batch.fetch
        return self._projected(batch.fetch(_tops(paths), rows), paths)

    def _projected(self, frame: pl.DataFrame, paths: Mapping[str, Path]) -> list[pl.Series]:
        columns = []
        for name, (top, *fields) in paths.items():
            column, dtype = frame[top], self.scan.dtypes[name]
            for field in fields:
                column = column.struct.unnest()[field]
            if column.dtype != dtype:
                column = as_text(column) if dtype == pl.String else column.cast(dtype)
            columns.append(_blanked(column, self.scan.null).alias(name))
        return columns


def fetch_late(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    for frame in frames:
        # Without a batch, this is the empty frame that shows all columns.
        yield frame.hstack(context.fetch(frame[ROW])) if context.fetch else frame


@cache
def _row_numbers(bits: int) -> pl.Series:
    return pl.int_range(2**bits, dtype=pl.UInt32, eager=True).alias(ROW)


def _tops(paths: Mapping[str, Path]) -> list[str]:
    return list(dict.fromkeys(path[0] for path in paths.values()))


def _blanked(column: pl.Series, null: tuple[str, ...]) -> pl.Series:
    """Make missing the values that `--null` names."""
    if not null or column.dtype.is_nested():
        return column
    named = as_text(column).str.strip_chars().is_in([text.strip() for text in null])
    for text in null:
        with suppress(ValueError):  # -999 is also spelled -999.0
            if abs(number := float(text)) < 2**53 and not column.dtype.is_temporal():
                named |= (column.cast(pl.Float64, strict=False) == number) & _has_point(column)
    return column.clone().scatter(named.arg_true(), None)


def _has_point(column: pl.Series) -> pl.Series:
    return as_text(column).str.contains(".", literal=True)
