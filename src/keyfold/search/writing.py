"""Writing an index's files, from many tasks at once."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple, Self

import polars as pl

from keyfold.options import KB, MB
from keyfold.search.layout import DOCUMENTS, MANIFEST, POSTINGS, TEXTS, Manifest, Part
from keyfold.storage.commit import JobCommitter, StagingFolder

_ROW_GROUP_SIZES = {POSTINGS: 256 * KB, DOCUMENTS: 4 * MB, TEXTS: 64 * KB}
"""A row group is the least that a search can read."""


class Note(NamedTuple):
    part: Part
    attempt: str
    words: int


@dataclass(frozen=True)
class IndexWriter:
    staging: StagingFolder
    part_size: int

    @classmethod
    def for_collection(cls, staging: StagingFolder, size: int) -> Self:
        """A search checks each file that it reads, so files are small, but never too many."""
        return cls(staging, max(4 * MB, size // 2000))

    def write(self, kind: str, frame: pl.DataFrame, sizes: pl.Series, name: str) -> Iterator[Note]:
        """`sizes` has each row's bytes in memory. Names must sort as the frames do."""
        starts, done = sizes.cast(pl.Int64).cum_sum().shift(fill_value=0), 0
        for number, height in enumerate((starts // self.part_size).rle().struct.field("len")):
            groups = int(sizes.slice(done, height).sum()) // _ROW_GROUP_SIZES[kind] + 1
            yield self._write_part(kind, frame.slice(done, height), groups, f"{name}-{number:04}")
            done += height

    def _write_part(self, kind: str, rows: pl.DataFrame, groups: int, name: str) -> Note:
        buffer, file = BytesIO(), f"{kind}/part-{name}.parquet"
        rows.write_parquet(
            buffer,
            compression_level=1,
            row_group_size=-(-rows.height // groups),
            statistics=kind == POSTINGS,
        )
        with self.staging.attempt() as (attempt, stream):
            size = stream.write(buffer.getbuffer())
        part = Part(file, rows[0, 0], rows[-1, 0], size, zlib.crc32(buffer.getbuffer()))
        words = rows["length"].cast(pl.Int64).sum() if kind == DOCUMENTS else 0
        return Note(part, attempt, int(words))


def finish(
    committer: JobCommitter,
    notes: list[Note],
    language: str | None,
    documents: int,
    integer_ids: bool,
) -> None:
    committer.accepted.update((note.part.file, note.attempt) for note in notes)
    parts = sorted((note.part for note in notes), key=lambda part: part.file)
    manifest = Manifest(language, documents, sum(note.words for note in notes), integer_ids, parts)
    with committer.create(MANIFEST) as file:
        file.write(manifest.encoded())
