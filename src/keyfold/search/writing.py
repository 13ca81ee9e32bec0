"""Writing an index's files, from many tasks at once."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import Self

import polars as pl
from isal.isal_zlib import crc32

from keyfold.options import KB, MB
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.parts import PartWriter
from keyfold.search.layout import DELETED, DOCUMENTS, POSTINGS, TEXTS, ManifestEntry
from keyfold.storage.commit import JobCommitter, StagingFolder
from keyfold.types.rowwise import without_scalars

_ROW_GROUP_SIZES = {POSTINGS: 256 * KB, TEXTS: 64 * KB}
"""A row group is the least that a search can read. Other files are read whole."""


@dataclass
class _IndexPart(PartFile):
    entry: ManifestEntry
    """For the manifest."""
    words: list[int]
    """In each text column, if it is a file of documents."""


@dataclass(frozen=True)
class SegmentWriter(PartWriter):
    segment: int
    lengths: list[str]
    """The columns of a file of documents that have the text columns' lengths."""
    part_size: int

    @classmethod
    def for_size(cls, staging: StagingFolder, segment: int, lengths: list[str], size: int) -> Self:
        """A search checks each file that it reads, so files are small, but never too many."""
        return cls(staging, segment, lengths, max(4 * MB, size // 2000))

    def write(
        self, kind: str, frame: pl.DataFrame, sizes: pl.Series, name: str, context: Context
    ) -> None:
        """`sizes` has each row's bytes in memory. Names must sort as the frames do."""
        ends = sizes.cast(pl.Int64).cum_sum()
        marks = range(self.part_size, ends[-1] if len(ends) else 0, self.part_size)
        cuts = sorted({0, *(bisect_left(ends, mark) + 1 for mark in marks), frame.height})
        for number, (start, stop) in enumerate(pairwise(cuts)):
            rows, size = without_scalars(frame[start:stop]), sizes[start:stop].sum()
            groups = int(size) // _ROW_GROUP_SIZES.get(kind, self.part_size) + 1
            entry, data = self._encoded(kind, f"{name}-{number:04}", rows, groups)
            lengths = [rows[name] for name in self.lengths if kind == DOCUMENTS]
            words = [int(own.cast(pl.Int64).sum()) for own in lengths]
            with self.create(_IndexPart(entry, words, records=rows.height), context) as file:
                file.write(data)

    def write_marks(self, deleted: pl.Series, committer: JobCommitter) -> ManifestEntry:
        entry, data = self._encoded(DELETED, "0000", deleted.to_frame("document"), 1)
        with committer.create(entry.file) as file:
            file.write(data)
        return entry

    def accept(
        self, written: Iterable[PartFile], committer: JobCommitter
    ) -> tuple[list[ManifestEntry], list[int]]:
        """The tasks' files in order, and the words in each column of their documents."""
        parts = [part for part in written if isinstance(part, _IndexPart)]
        committer.accepted.update((part.entry.file, part.attempt) for part in parts)
        counts = [part.words for part in parts if part.words]
        words = [sum(own[column] for own in counts) for column in range(len(self.lengths))]
        return sorted((part.entry for part in parts), key=lambda entry: entry.file), words

    def _encoded(
        self, kind: str, name: str, rows: pl.DataFrame, groups: int
    ) -> tuple[ManifestEntry, memoryview]:
        rows.write_parquet(
            buffer := BytesIO(),
            compression_level=1,
            row_group_size=-(-rows.height // groups),
            statistics=kind == POSTINGS,
        )
        data, path = buffer.getbuffer(), f"{kind}/segment-{self.segment:06}-{name}.parquet"
        return ManifestEntry(path, rows[0, 0], rows[-1, 0], len(data), crc32(data)), data
