"""Reading the parts of an index that a search needs, each checked before it is believed."""

import os
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

import polars as pl

from keyfold.index.layout import DOCUMENTS, POSTINGS, TEXTS, Manifest, Part, damaged

Range = tuple[str, str]
"""The terms from one to another, both included."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.read(folder)
        self._name, self._folder = folder, folder.absolute()
        self._parts = {
            kind: [part for part in self.manifest.parts if part.file.startswith(kind)]
            for kind in (POSTINGS, DOCUMENTS, TEXTS)
        }
        self._checked: dict[str, tuple[int, int]] = {}
        self._documents: dict[str, pl.DataFrame] = {}
        for part in self.manifest.parts:
            self._status(part)

    def postings(self, ranges: Sequence[Range], columns: Sequence[str]) -> list[pl.DataFrame]:
        """For each range, these columns of its terms' rows."""
        lists = pl.List(pl.UInt32)
        nothing = pl.LazyFrame(
            schema={name: pl.String if name == "term" else lists for name in columns}
        )
        queries = []
        for low, high in ranges:
            parts = self._parts[POSTINGS]
            start = bisect_left(parts, low, key=attrgetter("last"))
            stop = bisect_right(parts, high, key=attrgetter("first"))
            wanted = pl.col("term").is_between(pl.lit(low), pl.lit(high))
            scans = [self._scan(part).filter(wanted).select(columns) for part in parts[start:stop]]
            queries.append(pl.concat(scans) if scans else nothing)
        return _collected(queries)

    def documents(self, numbers: pl.Series) -> pl.DataFrame:
        """The id and length of these documents, which must be some, and in order."""
        found = []
        for part, rows in self._holding(DOCUMENTS, numbers):
            if part.file not in self._documents:
                self._documents[part.file] = self._scan(part).collect().rechunk()
            found.append(self._documents[part.file][rows])
        return pl.concat(found)

    def texts(self, numbers: pl.Series) -> Iterator[pl.Series]:
        """The text of these documents, which must be in order, some files' worth at a time."""
        queries = []
        for part, rows in self._holding(TEXTS, numbers):
            span = self._scan(part).slice(rows[0], rows[-1] - rows[0] + 1)
            queries.append(span.select(pl.col("text").gather(rows - rows[0])))
        for start in range(0, len(queries), 10):
            yield pl.concat(_collected(queries[start : start + 10])).to_series()

    def _holding(self, kind: str, numbers: pl.Series) -> Iterator[tuple[Part, pl.Series]]:
        parts = self._parts[kind]
        ends = numbers.search_sorted(
            pl.Series([part.last for part in parts], dtype=pl.UInt32), "right"
        )
        for part, start, stop in zip(parts, [0, *ends], ends, strict=False):
            if start < stop:
                yield part, numbers[start:stop] - part.first

    def _scan(self, part: Part) -> pl.LazyFrame:
        path, status = self._folder / part.file, self._status(part)
        if self._checked.get(part.file) != (status.st_ino, status.st_mtime_ns):
            if zlib.crc32(path.read_bytes()) != part.crc32:
                raise damaged(self._name, f"{part.file} has been changed")
            self._checked[part.file] = status.st_ino, status.st_mtime_ns
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)

    def _status(self, part: Part) -> os.stat_result:
        try:
            status = (self._folder / part.file).stat()
        except FileNotFoundError:
            raise damaged(self._name, f"{part.file} is missing") from None
        if status.st_size != part.bytes:
            raise damaged(
                self._name, f"{part.file} has {status.st_size:,} bytes, not {part.bytes:,}"
            )
        return status


def _collected(queries: list[pl.LazyFrame]) -> list[pl.DataFrame]:
    return pl.collect_all(queries) if queries else []
