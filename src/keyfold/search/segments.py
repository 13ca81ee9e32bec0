"""What an update needs of the earlier segments: which to merge, their ids and their documents."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from keyfold.runtime.blocks import groups_by_size
from keyfold.runtime.context import Context
from keyfold.search import sets
from keyfold.search.layout import DOCUMENTS, IDS, TEXTS, Manifest, ManifestEntry, Segment
from keyfold.search.reading import PartReader
from keyfold.search.store import IndexFiles
from keyfold.storage.location import Location
from keyfold.wording import counted

MOST_SEGMENTS = 10


def segments_to_keep(segments: Sequence[Segment], deleted: int) -> int:
    """How many stay as they are. The later ones are merged with the update's own.

    A merge starts at the oldest segment that is no larger than all later ones together. So each
    merge about doubles a document's segment, and n updates rewrite it some log n times.
    """
    if 2 * deleted > sum(segment.documents for segment in segments):
        return 0
    if len(segments) < MOST_SEGMENTS:
        return len(segments)
    sizes = [segment.size for segment in segments]
    return next((n for n, size in enumerate(sizes) if size <= sum(sizes[n + 1 :])), len(sizes) - 1)


@dataclass(frozen=True)
class DeletionMarks:
    """The deletion marks of a new segment."""

    documents: pl.Series
    words: list[int]
    """That those documents have in each text column."""

    @classmethod
    def of(cls, store: IndexFiles, kept: Manifest, deleted: pl.Series) -> Self | None:
        """For the deleted documents of the kept segments, if those don't mark them themselves."""
        marks = sets.difference(deleted, store.marks_of(kept.segments))
        if (marks := marks.filter(marks < kept.next_document)).is_empty():
            return None
        lengths = (store.documents(marks, name) for name in kept.per_column("length"))
        return cls(marks, [int(own.cast(pl.Int64).sum()) for own in lengths])


@dataclass(frozen=True)
class StoredIds:
    """Finds documents by id. It is sent to tasks."""

    folder: Location
    integer_ids: bool
    sorted_parts: list[ManifestEntry]
    unsorted_parts: list[ManifestEntry]
    """Version 1 has ids only in order of document."""

    @classmethod
    def of(cls, store: IndexFiles) -> Self:
        manifest = store.manifest
        unsorted = [
            p for s in manifest.segments if not s.parts_of(IDS) for p in s.parts_of(DOCUMENTS)
        ]
        return cls(store.reader.folder, manifest.integer_ids, [*manifest.parts_of(IDS)], unsorted)

    def find(self, ids: pl.Series) -> pl.DataFrame:
        """The `id` and `document` of all that have one of these ids, deleted or not."""
        ids = sets.distinct(self._comparable(ids))
        found = [pl.DataFrame(schema={"id": ids.dtype, "document": pl.UInt32})]
        spans = [
            (part, ids[bisect_left(ids, part.first) : bisect_right(ids, part.last)])
            for part in self.sorted_parts
        ]
        for part, own in spans + [(part, ids) for part in self.unsorted_parts]:
            if len(own):
                rows = PartReader(self.folder).scan(part).select("id", "document").collect()
                found.append(rows.filter(sets.places(rows["id"], own)[1]))
        return pl.concat(found)

    def _comparable(self, ids: pl.Series) -> pl.Series:
        if not (self.integer_ids and ids.dtype == pl.String):
            return ids.cast(pl.Int64 if self.integer_ids else pl.String)
        return ids.filter(are_integers(ids)).cast(pl.Int64)


def are_integers(ids: pl.Series) -> pl.Series:
    """Which texts are a whole number's own spelling, as 7 is and 007 isn't."""
    return ids.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(ids)


@dataclass(frozen=True)
class _StoredTexts:
    texts: ManifestEntry
    documents: list[ManifestEntry]
    """Those with its documents' ids."""
    deleted: pl.Series

    @property
    def size(self) -> int:
        return 2 * self.texts.bytes

    def read(self, reader: PartReader) -> pl.DataFrame:
        texts, start = reader.scan(self.texts).collect(), self.texts.first - self.documents[0].first
        ids = pl.concat(reader.scan(part).select("id") for part in self.documents)
        rows = texts.hstack(ids.slice(start, texts.height).collect())
        return rows.filter(~rows["document"].is_in(self.deleted.implode())).drop("document")


@dataclass(frozen=True)
class LiveDocuments:
    """The input of a merge: the ids and texts that some segments still hold, in order.

    It is the scan, and with fewer files each of its splits.
    """

    folder: Location
    files: Sequence[_StoredTexts]

    @classmethod
    def of(cls, store: IndexFiles, segments: Sequence[Segment], deleted: pl.Series) -> Self:
        documents = [part for segment in segments for part in segment.parts_of(DOCUMENTS)]
        firsts, files = [part.first for part in documents], []
        for texts in (part for segment in segments for part in segment.parts_of(TEXTS)):
            own = documents[
                bisect_right(firsts, texts.first) - 1 : bisect_right(firsts, texts.last)
            ]
            marks = deleted[bisect_left(deleted, texts.first) : bisect_right(deleted, texts.last)]
            files.append(_StoredTexts(texts, own, marks))
        return cls(store.reader.folder, files)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def description(self) -> str:
        return f"{counted(len(self.files), 'file')} of the index"

    def inferred(self) -> list[str]:
        return []

    def splits(self, size: int, shared: bool) -> list["LiveDocuments"]:
        return [LiveDocuments(self.folder, some) for some in groups_by_size(self.files, size)]

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        """Small files make one batch, since each batch leaves files of its own."""
        reader = PartReader(self.folder)
        for some in groups_by_size(self.files, context.settings.memory_budget // 4):
            context.report()
            yield pl.concat(file.read(reader) for file in some)
