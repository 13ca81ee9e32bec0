"""The inverted index: mappers emit term, document and positions, and reducers only write."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.options import MB
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import NUMBER, Description, Flow, Frames, Stage, Step
from keyfold.runtime.stats import count_records
from keyfold.search import postings
from keyfold.search.layout import DOCUMENTS, POSTINGS, TEXTS
from keyfold.search.words import Analyzer
from keyfold.search.writing import IndexWriter, finish
from keyfold.storage.commit import JobCommitter
from keyfold.types.rowwise import computed, without_scalars
from keyfold.types.views import frame_of

_MOST_DOCUMENTS = 2**32 - 1


@dataclass(frozen=True)
class IndexJob:
    analyzer: Analyzer
    writer: IndexWriter | None
    """There is none for `--explain`, where the reducer shows what it would write."""

    def mapper(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        size = max(context.settings.memory_budget // 6, MB)  # a word takes ten times its letters
        for frame in (part for whole in frames for part in _in_parts(whole, size)):
            first = frame[NUMBER][0] if frame.height else 0
            rows, lengths = zip(*postings.invert(frame["text"], self.analyzer, first), strict=True)
            if self.writer:
                _store_documents(self.writer, frame, first, pl.concat(lengths), context)
            yield from rows

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        frames = (frame for terms in ranges for frame in terms.sorted_frames(("term",)))
        if not self.writer:
            yield from frames
            return
        for number, frame in enumerate(frames):
            context.outcome.metrics["records_reduced"] += frame.height
            name = f"{context.number:06}-{number:04}"
            self.writer.write(POSTINGS, frame, postings.sizes(frame), name, context)

    def flow(self, documents: Frames) -> Frames:
        writes = bool(self.writer)
        mappers = (documents.then(Step(self.mapper, numbered=True, writes=writes)),)
        reducer = Step(self.reducer, writes=writes)
        return Flow(Stage("index", mappers, None, ("term",), reducer, _DESCRIPTION))


def _in_parts(documents: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """Each has about so many bytes of text."""
    if documents.height < 2:
        yield documents
        return
    lengths = documents["text"].str.len_bytes().fill_null(0).cast(pl.Int64)
    total, start = int(lengths.sum()), 0
    even = total // (total // size + 1) + 1
    for height in (lengths.cum_sum().shift(fill_value=0) // even).rle().struct.field("len"):
        yield without_scalars(documents.slice(start, height))
        start += height


def _store_documents(
    writer: IndexWriter, frame: pl.DataFrame, first: int, lengths: pl.Series, context: Context
) -> None:
    numbers = pl.int_range(first, first + frame.height, dtype=pl.UInt32, eager=True)
    ids = frame.get_column("id", default=numbers.cast(pl.Int64) + 1)
    listed = pl.DataFrame({"document": numbers, "id": ids, "length": lengths})
    texts = frame_of({"document": numbers, "text": frame["text"]}, frame.height)
    name = f"{first:010}"
    writer.write(DOCUMENTS, listed, ids.cast(pl.String).str.len_bytes() + 8, name, context)
    sizes = computed([frame["text"]], pl.first().str.len_bytes() + 4)
    writer.write(TEXTS, texts, sizes, name, context)


_DESCRIPTION = Description(
    mapper="cuts each document into terms, and stores its id, length and text",
    emits="key: the term; value: the documents of this batch that have it, and its positions there",
    reducer="only writes",
    output="Parquet files in order of term",
)


def outline(documents: Frames, analyzer: Analyzer) -> Frames:
    """The job as `--explain` shows it, which writes nothing."""
    return IndexJob(analyzer, None).flow(documents)


def build(driver: Driver, documents: Frames, analyzer: Analyzer, committer: JobCommitter) -> None:
    """The documents are read first: a mapper must know the numbers of its own."""
    stored = driver.store(documents.then(count_records("records_written")))
    count = sum(block.rows for block in stored.blocks)
    if count > _MOST_DOCUMENTS:
        raise KeyfoldError(f"An index holds up to {_MOST_DOCUMENTS:,} documents, not {count:,}.")
    integer_ids = stored.schema.get("id") != pl.String
    steps = IndexJob(analyzer, IndexWriter.for_collection(committer.staging, stored.size))
    notes = driver.write(steps.flow(stored.frames()))
    finish(committer, notes, analyzer.language, count, integer_ids)
