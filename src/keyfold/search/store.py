"""An index as one manifest has it: the postings of some terms, and the rows of some documents."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from operator import attrgetter

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.search.layout import (
    DELETED,
    DOCUMENTS,
    MANIFEST,
    POSTINGS,
    TEXTS,
    Manifest,
    ManifestEntry,
    Segment,
)
from keyfold.search.reading import PartReader, Table, collected
from keyfold.storage.location import Stamp

Range = tuple[str, str]
"""The terms from one to another, both included."""

_FILES_AT_ONCE = 10
_NUMBERS = pl.List(pl.UInt32)
_NO_POSTINGS = pl.DataFrame(
    schema={"term": pl.String, "column": pl.UInt32}
    | dict.fromkeys(("documents", "counts", "positions"), _NUMBERS)
)


class IndexFiles:
    def __init__(self, reader: PartReader) -> None:
        self.reader = reader
        self._stamp = self._manifest_stamp()
        is_here = reader.name.absolute() == reader.folder  # the working folder may have changed
        self.manifest = manifest = Manifest.read(reader.name if is_here else reader.folder)
        self._postings = [segment.parts_of(POSTINGS) for segment in manifest.segments]
        self._by_document = {kind: tuple(manifest.parts_of(kind)) for kind in (DOCUMENTS, TEXTS)}
        singly = ((part,) for part in manifest.parts_of())
        reader.forget_all_but({self._by_document[DOCUMENTS], *singly})

    def is_current(self) -> bool:
        """False once the index has been updated, or built again."""
        return self._manifest_stamp() == self._stamp

    def _manifest_stamp(self) -> Stamp | None:
        with suppress(OSError, KeyfoldError):
            return (self.reader.folder / MANIFEST).stamp()
        return None

    def require_whole(self) -> None:
        if self.reader.folder.local:  # elsewhere, each file would take a request
            for part in self.manifest.parts_of():
                self.reader.stamp(part)

    @cached_property
    def deleted(self) -> pl.Series:
        """The numbers of the deleted documents, in order."""
        return self.marks_of(self.manifest.segments)

    def marks_of(self, segments: Sequence[Segment]) -> pl.Series:
        parts = [part for segment in segments for part in segment.parts_of(DELETED)]
        marks = [own.to_series() for own in collected(list(map(self.reader.scan, parts)))]
        return pl.concat([pl.Series(dtype=pl.UInt32), *marks]).sort()

    @cached_property
    def is_live(self) -> pl.Series | None:
        """For each document's number, unless none is deleted."""
        if self.deleted.is_empty():
            return None
        return pl.repeat(True, self.manifest.next_document, eager=True).scatter(self.deleted, False)

    def postings(self, ranges: Sequence[Range], columns: Sequence[str]) -> list[pl.DataFrame]:
        """For each range, these columns of its terms' rows. A term's are in order of document."""
        parts = [list(self._holding_terms(*terms)) for terms in ranges]
        tables = [
            _between(self.reader.table(part, columns), terms, columns)
            for terms, own in zip(ranges, parts, strict=True)
            for part in own
        ]
        frames = iter(collected(tables))
        return [
            pl.concat(list(islice(frames, len(own))) or [_NO_POSTINGS[columns]]) for own in parts
        ]

    def _holding_terms(self, low: str, high: str) -> Iterator[ManifestEntry]:
        for parts in self._postings:
            start = bisect_left(parts, low, key=attrgetter("last"))
            yield from parts[start : bisect_right(parts, high, key=attrgetter("first"))]

    def documents(self, numbers: pl.Series, column: str) -> pl.Series:
        """The `id` or a length of these documents, which must be in order."""
        if (every := self.reader.cached(self._by_document[DOCUMENTS], [column])) is not None:
            return every.get_column(column)[numbers]
        if found := [own for (own,) in self._rows(DOCUMENTS, numbers, [column])]:
            return pl.concat(found)
        id = pl.Int64 if self.manifest.integer_ids else pl.String
        return pl.Series(column, dtype=id if column == "id" else pl.UInt32)

    def texts(self, numbers: pl.Series) -> Iterator[list[pl.Series]]:
        """Each text column of these documents, which must be in order, some files' at a time."""
        return self._rows(TEXTS, numbers, self.manifest.per_column("text"))

    def _rows(self, kind: str, numbers: pl.Series, columns: list[str]) -> Iterator[list[pl.Series]]:
        wanted = self._holding_documents(kind, numbers)
        while some := list(islice(wanted, _FILES_AT_ONCE)):
            tables = [_gathered(self.reader.table(p, columns), rows, columns) for p, rows in some]
            frames = collected(tables)
            yield [pl.concat([frame.get_column(name) for frame in frames]) for name in columns]

    def _holding_documents(
        self, kind: str, numbers: pl.Series
    ) -> Iterator[tuple[ManifestEntry, pl.Series]]:
        parts, start = self._by_document[kind], 0
        while start < len(numbers):
            part = parts[bisect_left(parts, numbers[start], key=attrgetter("last"))]
            stop = bisect_right(numbers, part.last, start)
            yield part, numbers.slice(start, stop - start) - part.first
            start = stop


def _between(table: Table, terms: Range, columns: Sequence[str]) -> Table:
    low, high = terms
    if isinstance(table, pl.LazyFrame):
        return table.filter(pl.col("term").is_between(pl.lit(low), pl.lit(high))).select(columns)
    start = bisect_left(every := table.get_column("term"), low)
    rows = table.slice(start, bisect_right(every, high, start) - start)
    return pl.DataFrame([rows.get_column(name) for name in columns])


def _gathered(table: Table, rows: pl.Series, columns: list[str]) -> Table:
    if isinstance(table, pl.LazyFrame):
        span = table.slice(rows[0], rows[-1] - rows[0] + 1)
        return span.select(pl.col(columns).gather(rows - rows[0]))
    return table.slice(rows[0], 1) if len(rows) == 1 else table[rows]
