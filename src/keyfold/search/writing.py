"""Writing an index's files, from many tasks at once."""

import zlib
from dataclasses import dataclass
from io import BytesIO
from typing import Self

import polars as pl

from keyfold.options import KB, MB
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.parts import PartWriter
from keyfold.search.layout import DOCUMENTS, MANIFEST, POSTINGS, TEXTS, Manifest, ManifestEntry
from keyfold.storage.commit import JobCommitter, StagingFolder
from keyfold.types.rowwise import without_scalars

_ROW_GROUP_SIZES = {POSTINGS: 256 * KB, DOCUMENTS: 4 * MB, TEXTS: 64 * KB}
"""A row group is the least that a search can read."""


@dataclass
class _IndexPart(PartFile):
    entry: ManifestEntry
    """For the manifest."""
    words: int


@dataclass(frozen=True)
class IndexWriter(PartWriter):
    part_size: int

    @classmethod
    def for_collection(cls, staging: StagingFolder, size: int) -> Self:
        """A search checks each file that it reads, so files are small, but never too many."""
        return cls(staging, max(4 * MB, size // 2000))

    def write(
        self, kind: str, frame: pl.DataFrame, sizes: pl.Series, name: str, context: Context
    ) -> None:
        """`sizes` has each row's bytes in memory. Names must sort as the frames do."""
        starts, done = sizes.cast(pl.Int64).cum_sum().shift(fill_value=0), 0
        for number, height in enumerate((starts // self.part_size).rle().struct.field("len")):
            rows, buffer = without_scalars(frame.slice(done, height)), BytesIO()
            groups = int(sizes.slice(done, height).sum()) // _ROW_GROUP_SIZES[kind] + 1
            rows.write_parquet(
                buffer,
                compression_level=1,
                row_group_size=-(-height // groups),
                statistics=kind == POSTINGS,
            )
            data, path = buffer.getbuffer(), f"{kind}/part-{name}-{number:04}.parquet"
            entry = ManifestEntry(path, rows[0, 0], rows[-1, 0], len(data), zlib.crc32(data))
            words = int(rows["length"].cast(pl.Int64).sum()) if kind == DOCUMENTS else 0
            with self.create(_IndexPart(entry, words, records=height), context) as file:
                file.write(data)
            done += height


def finish(
    committer: JobCommitter,
    written: list[PartFile],
    language: str | None,
    documents: int,
    integer_ids: bool,
) -> None:
    parts = [part for part in written if isinstance(part, _IndexPart)]
    committer.accepted.update((part.entry.file, part.attempt) for part in parts)
    entries = sorted((part.entry for part in parts), key=lambda entry: entry.file)
    words = sum(part.words for part in parts)
    with committer.create(MANIFEST) as file:
        file.write(Manifest(language, documents, words, integer_ids, entries).encoded())
