"""The inverted index: mappers emit term, document and positions, and reducers only write."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from keyfold.options import MB
from keyfold.runtime.context import Context
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import NUMBER, Description, Flow, Frames, Stage, Step
from keyfold.search import postings
from keyfold.search.layout import DOCUMENTS, IDS, POSTINGS, TEXTS, Manifest
from keyfold.search.writing import SegmentWriter
from keyfold.types.rowwise import computed, without_scalars
from keyfold.types.views import frame_of

_TO_SORT_AN_ID = 48
"""The bytes that sorting takes for each integer id. That is four times its row's size, so
partitions of the usual size would pass the memory budget."""
_FEW_PARTITIONS = 16
"""If no more than these are needed, the shuffle chooses the number itself."""


@dataclass(frozen=True)
class IndexJob:
    """Makes one segment."""

    settings: Manifest
    writer: SegmentWriter | None = None
    """There is none for `--explain`, where the reducer shows what it would write."""
    first_document: int = 0
    first_id: int = 1
    """A row without an id gets this, plus its place among the job's rows."""

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        size = max(context.settings.memory_budget // 6, MB)  # a word takes ten times its letters
        columns = self.settings.per_column("text")
        for frame in (part for whole in frames for part in _in_parts(whole, columns, size)):
            first, lengths = self.first_document + (frame[NUMBER][0] if frame.height else 0), []
            for number, name in enumerate(columns):
                inverted = postings.invert(frame[name], self.settings.analyzer, first)
                parts, own_lengths = zip(*inverted, strict=True)
                lengths.append(pl.concat(own_lengths))
                column = pl.lit(number, pl.UInt32)
                yield from (p.with_columns(column=column) if columns[1:] else p for p in parts)
            if self.writer:
                self._store_documents(self.writer, frame, lengths, f"{first:010}", context)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        if not self.writer:
            yield from _sorted(ranges, "term")
            return
        names = _file_names(context)
        for frame in _sorted(ranges, "term"):
            context.outcome.metrics["records_reduced"] += frame.height
            self.writer.write(POSTINGS, frame, postings.sizes(frame), next(names), context)
            del frame  # or it would be held while the next is sorted

    def flow(self, documents: Frames) -> Frames:
        writes = bool(self.writer)
        mappers = (documents.then(Step(self.mapper, numbered=True, writes=writes)),)
        reducer = Step(self.reducer, writes=writes)
        return Flow(Stage("index", mappers, None, ("term",), reducer, _DESCRIPTION))

    def flow_of_ids(self, documents: Frames, count: int, memory_budget: int) -> Frames:
        """Sorted ids let an update find the documents that it replaces, without reading all."""
        mappers = (documents.then(Step(self._ids_mapper, numbered=True)),)
        reducer = Step(self._ids_reducer, writes=True)
        stage = Stage("sort ids", mappers, None, ("id",), reducer, _OF_IDS)
        needed = count * _TO_SORT_AN_ID // max(memory_budget, MB) + 1
        has_many = self.settings.integer_ids and needed > _FEW_PARTITIONS
        return Flow(replace(stage, partitions=needed) if has_many else stage)

    def _ids_mapper(self, frames: Iterator[pl.DataFrame], _: Context) -> Iterator[pl.DataFrame]:
        return map(self._ids, frames)

    def _ids_reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        assert self.writer
        names = _file_names(context)
        for frame in _sorted(ranges, "id"):
            self.writer.write(IDS, frame, _sizes(frame["id"]), next(names), context)
            del frame
        yield from ()

    def _ids(self, frame: pl.DataFrame) -> pl.DataFrame:
        numbers = frame[NUMBER].cast(pl.Int64)
        ids = frame["id"] if "id" in frame.columns else numbers + self.first_id
        ids = ids.cast(pl.Int64 if self.settings.integer_ids else pl.String)
        return pl.DataFrame(
            {"id": ids, "document": (numbers + self.first_document).cast(pl.UInt32)}
        )

    def _store_documents(
        self,
        writer: SegmentWriter,
        frame: pl.DataFrame,
        lengths: list[pl.Series],
        name: str,
        context: Context,
    ) -> None:
        ids, numbers = self._ids(frame)
        listed = {"document": numbers, "id": ids, "length": sum(lengths[1:], lengths[0])}
        listed |= zip(writer.lengths, lengths, strict=True)
        writer.write(DOCUMENTS, pl.DataFrame(listed), _sizes(ids), name, context)
        texts = {column: frame[column] for column in self.settings.per_column("text")}
        stored = frame_of({"document": numbers, **texts}, frame.height)
        writer.write(TEXTS, stored, _text_bytes(frame, list(texts)) + 4, name, context)


def _sorted(ranges: Iterator[KeyRange], key: str) -> Iterator[pl.DataFrame]:
    return map(
        partial(sorted_by, key=[key]), itertools.chain.from_iterable(map(KeyRange.frames, ranges))
    )


def _file_names(context: Context) -> Iterator[str]:
    """They sort as the task's frames come."""
    return (f"{context.number:06}-{number:04}" for number in itertools.count())


def _in_parts(documents: pl.DataFrame, columns: list[str], size: int) -> Iterator[pl.DataFrame]:
    """Each has about so many bytes of text."""
    if documents.height < 2:
        yield documents
        return
    lengths = _text_bytes(documents, columns)
    total, start = int(lengths.sum()), 0
    even = total // (total // size + 1) + 1
    for height in (lengths.cum_sum().shift(fill_value=0) // even).rle().struct.field("len"):
        yield without_scalars(documents.slice(start, height))
        start += height


def _text_bytes(documents: pl.DataFrame, columns: list[str]) -> pl.Series:
    total = pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))
    return computed([documents[name] for name in columns], total)


def _sizes(ids: pl.Series) -> pl.Series:
    if ids.dtype == pl.String:
        return ids.str.len_bytes() + 8
    return pl.repeat(16, len(ids), dtype=pl.UInt8, eager=True)


_DESCRIPTION = Description(
    mapper="cuts each document into terms, and stores its id, length and text",
    emits="key: the term; value: the documents of this batch that have it, and its positions there",
    reducer="only writes",
    output="Parquet files in order of term",
)
_OF_IDS = Description(
    mapper="takes each document's id",
    emits="key: the id; value: the document's number",
    reducer="only writes",
    output="Parquet files in order of id",
)
