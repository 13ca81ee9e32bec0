"""Reading the parts of an index that a search needs, each checked before it is believed."""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter

import polars as pl

from keyfold.search.layout import (
    DOCUMENTS,
    MANIFEST,
    POSTINGS,
    TEXTS,
    Manifest,
    ManifestEntry,
    damaged,
)
from keyfold.storage.location import Location, Stamp

Range = tuple[str, str]
"""The terms from one to another, both included."""

_FILES_AT_ONCE = 10
_POSTINGS = {"term": pl.String()} | dict.fromkeys(
    ("documents", "counts", "positions"), pl.List(pl.UInt32)
)


class IndexFiles:
    def __init__(self, folder: Location) -> None:
        self._name, self._folder = folder, folder.absolute()
        self._version = self._manifest_version()
        self.manifest = Manifest.read(folder)
        self._parts = {
            kind: [part for part in self.manifest.parts if part.file.startswith(kind)]
            for kind in (POSTINGS, DOCUMENTS, TEXTS)
        }
        self._scans: dict[tuple[str, Stamp], pl.LazyFrame] = {}
        self._documents: dict[str, pl.DataFrame] = {}
        if folder.local:  # elsewhere, each would take a request
            for part in self.manifest.parts:
                self._stamp(part)

    def up_to_date(self) -> "IndexFiles":
        """These files, or new ones if the index has been built again."""
        return self if self._manifest_version() == self._version else IndexFiles(self._folder)

    def _manifest_version(self) -> Stamp | None:
        manifest = self._folder / MANIFEST
        return manifest.stamp() if manifest.is_file() else None

    def postings(self, ranges: Sequence[Range], columns: Sequence[str]) -> list[pl.DataFrame]:
        """For each range, these columns of its terms' rows."""
        parts, queries = self._parts[POSTINGS], []
        for low, high in ranges:
            start = bisect_left(parts, low, key=attrgetter("last"))
            stop = bisect_right(parts, high, key=attrgetter("first"))
            wanted = pl.col("term").is_between(pl.lit(low), pl.lit(high))
            scans = [self._scan(part).filter(wanted).select(columns) for part in parts[start:stop]]
            queries.append(pl.concat(scans or [pl.LazyFrame(schema=_POSTINGS).select(columns)]))
        return pl.collect_all(queries) if queries else []

    def documents(self, numbers: pl.Series) -> pl.DataFrame:
        """The id and length of these documents, which must be in order."""
        id = pl.Int64 if self.manifest.integer_ids else pl.String
        found = [pl.DataFrame(schema={"document": pl.UInt32, "id": id, "length": pl.UInt32})]
        for part, rows in self._holding(DOCUMENTS, numbers):
            if part.file not in self._documents:
                self._documents[part.file] = self._scan(part).collect().rechunk()
            found.append(self._documents[part.file][rows])
        return pl.concat(found)

    def texts(self, numbers: pl.Series) -> Iterator[pl.Series]:
        """The text of these documents, which must be in order, some files' worth at a time."""
        wanted = list(self._holding(TEXTS, numbers))
        for start in range(0, len(wanted), _FILES_AT_ONCE):
            some = wanted[start : start + _FILES_AT_ONCE]
            scans = [self._scan(part)[rows[0] : rows[-1] + 1].select("text") for part, rows in some]
            yield pl.concat(
                span.to_series().gather(rows - rows[0])
                for span, (_, rows) in zip(pl.collect_all(scans), some, strict=True)
            )

    def _holding(self, kind: str, numbers: pl.Series) -> Iterator[tuple[ManifestEntry, pl.Series]]:
        parts = self._parts[kind]
        lasts = pl.Series([part.last for part in parts], dtype=pl.UInt32)
        ends = numbers.search_sorted(lasts, "right")
        for part, start, stop in zip(parts, [0, *ends], ends, strict=False):
            if start < stop:
                yield part, numbers[start:stop] - part.first

    def _scan(self, part: ManifestEntry) -> pl.LazyFrame:
        """A file's scan is kept, with its footer, for as long as the file stays the same."""
        path, version = self._folder / part.file, (part.file, self._stamp(part))
        if version not in self._scans:
            if zlib.crc32(data := path.read_bytes()) != part.crc32:
                raise damaged(self._name, f"{part.file} has been changed")
            source = path.local or data
            self._scans[version] = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            self._scans[version].collect_schema()
        return self._scans[version]

    def _stamp(self, part: ManifestEntry) -> Stamp:
        try:
            stamp = (self._folder / part.file).stamp()
        except FileNotFoundError:
            raise damaged(self._name, f"{part.file} is missing") from None
        if stamp[0] != part.bytes:
            raise damaged(self._name, f"{part.file} has {stamp[0]:,} bytes, not {part.bytes:,}")
        return stamp
