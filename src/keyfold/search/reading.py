"""Reading an index's Parquet files, each checked before it is believed."""

from collections.abc import Collection, Sequence
from itertools import chain

import polars as pl
from isal.isal_zlib import crc32

from keyfold.search.layout import ManifestEntry, damaged
from keyfold.storage.location import Location, Stamp

Table = pl.DataFrame | pl.LazyFrame
Parts = tuple[ManifestEntry, ...]

_EXPANSION = 4
"""About how many times its bytes a file takes once it is decoded."""


class PartReader:
    """It keeps the columns that it has read, until they fill `cache_size`.

    Nothing is evicted. Decoding a whole file costs more than reading a few rows, so a cache that
    changed with each query would make a large index slower.
    """

    def __init__(self, folder: Location) -> None:
        self.name, self.folder, self.cache_size = folder, folder.absolute(), 0
        self._scans: dict[ManifestEntry, tuple[Stamp, pl.LazyFrame]] = {}
        self._cached: dict[Parts, pl.DataFrame] = {}
        self._sizes: dict[Parts, int] = {}

    def table(self, part: ManifestEntry, columns: Sequence[str]) -> Table:
        """At least these columns: in memory if they are cached, and else as a scan."""
        cached = self.cached((part,), columns)
        return self.scan(part) if cached is None else cached

    def cached(self, parts: Parts, columns: Sequence[str]) -> pl.DataFrame | None:
        """At least these columns of some files, one after the other, if the cache has room."""
        cached = self._cached.get(parts)
        missing = [name for name in columns if cached is None or name not in cached.columns]
        if not missing:
            return cached
        needed = _EXPANSION * sum(part.bytes for part in parts)
        if not parts or sum(self._sizes.copy().values()) + needed > self.cache_size:
            return None
        new = pl.concat(self.scan(part).select(missing) for part in parts).collect().rechunk()
        self._cached[parts] = cached = new if cached is None else cached.hstack(new)
        self._sizes[parts] = int(cached.estimated_size())
        return cached

    def scan(self, part: ManifestEntry) -> pl.LazyFrame:
        """A local file's scan is kept, with its footer, for as long as the file stays the same."""
        path, stamp = self.folder / part.file, self.stamp(part)
        if (known := self._scans.get(part)) and known[0] == stamp:
            return known[1]
        if crc32(data := path.read_bytes()) != part.crc32:
            raise damaged(self.name, f"{part.file} has been changed")
        scan = pl.scan_parquet(path.local or data, glob=False, hive_partitioning=False)
        scan.collect_schema()
        if path.local:
            self._scans[part] = stamp, scan
        return scan

    def stamp(self, part: ManifestEntry) -> Stamp:
        try:
            stamp = (self.folder / part.file).stamp()
        except FileNotFoundError:
            raise damaged(self.name, f"{part.file} is missing") from None
        if stamp[0] != part.bytes:
            raise damaged(self.name, f"{part.file} has {stamp[0]:,} bytes, not {part.bytes:,}")
        return stamp

    def forget_all_but(self, kept: Collection[Parts]) -> None:
        for part in self._scans.keys() - chain(*kept):
            self._scans.pop(part, None)
        for parts in self._cached.keys() - kept:
            self._cached.pop(parts, None)
            self._sizes.pop(parts, None)


def collected(tables: Sequence[Table]) -> list[pl.DataFrame]:
    """The scans among them are read at the same time."""
    scans = [table for table in tables if isinstance(table, pl.LazyFrame)]
    read = iter(pl.collect_all(scans) if scans else [])
    return [table if isinstance(table, pl.DataFrame) else next(read) for table in tables]
