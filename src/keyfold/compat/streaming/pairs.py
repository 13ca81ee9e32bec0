"""A program's lines as keys and values, and those as rows of the shuffle."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Self

import polars as pl

from keyfold.compat import text
from keyfold.compat.environment import TaskEnvironment
from keyfold.compat.streaming.job import KeyValueFormat, StreamingJob
from keyfold.compat.streaming.keys import hash_of_text
from keyfold.compat.text import LINES
from keyfold.compiler.layout import to_python
from keyfold.formats.lines import LineEnds
from keyfold.runtime.shuffle import KeyRange
from keyfold.types.rowwise import computed
from keyfold.types.views import frame_of
from keyfold.udf.columnar import KEY

PARTITION, _VALUE, _ORDER = "partition", "value", "order"


def cut(data: bytes, format: KeyValueFormat) -> pl.DataFrame:
    """With too few separators, the whole line is the key."""
    split = pl.first().str.splitn(format.separator, format.key_fields + 1)
    *parts, value = computed([text.as_column(data, LineEnds.ANY)], split).struct.unnest()
    key = computed(parts, pl.concat_str(pl.all(), separator=format.separator, ignore_nulls=True))
    return frame_of({KEY: key, _VALUE: computed([value], pl.first().fill_null(""))}, len(key))


def joined(pairs: pl.DataFrame, separator: str) -> pl.Series:
    line = pl.concat_str(KEY, _VALUE, separator=separator).alias(LINES)
    return computed(pairs.get_columns(), line)


def sort_column(job: StreamingJob) -> str:
    return _ORDER if job.comparator else KEY


def in_order(keys: KeyRange, job: StreamingJob) -> Iterator[pl.DataFrame]:
    return filter(len, keys.sorted_frames((sort_column(job),)))


def grouped(keys: KeyRange, job: StreamingJob) -> Iterator[tuple[str, Iterator[str]]]:
    """A reducer's keys and their values, as text."""
    rows = (row for frame in in_order(keys, job) for row in frame.select(KEY, LINES).iter_rows())
    for key, own in groupby(rows, itemgetter(0)):
        lines = chain.from_iterable(readable(run).split("\n") for _, run in own)
        start = len(readable(key + job.shuffle_separator))
        yield readable(key), map(itemgetter(slice(start, None)), lines)


def readable(latin_1: str) -> str:
    return latin_1.encode("latin-1").decode(errors="replace")


@dataclass(frozen=True)
class StreamingPairs:
    """A batch of a mapper or a combiner. It is a `MapOutput`, for `--explain` and `--report`."""

    frame: pl.DataFrame
    job: StreamingJob
    task: TaskEnvironment
    """The combiner runs where the mapper did."""
    partition: int | None = None
    """A combiner's pairs stay in their partition, even if it changes their keys."""

    def __len__(self) -> int:
        return self.frame.height

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((readable(key), readable(value)) for key, value in self.frame.iter_rows())

    def only(self, keys: Collection[str]) -> Self:
        kept = pl.Series([key in keys for key, _ in self], dtype=pl.Boolean)
        return replace(self, frame=self.frame.filter(kept))

    def commonest(self, count: int) -> Iterator[tuple[str, int]]:
        counts = self.frame[KEY].value_counts(sort=True).head(count)
        return ((readable(key), n) for key, n in counts.iter_rows())

    def received(self, keys: KeyRange) -> Iterator[tuple[str, str]]:
        return ((key, value) for key, values in grouped(keys, self.job) for value in values)

    def to_frame(self) -> pl.DataFrame:
        return self.rows(self.job.shuffle_separator)

    def rows(self, separator: str) -> pl.DataFrame:
        """One for each key: its lines, its partition, and what it sorts by."""
        job = self.job
        lines = {KEY: self.frame[KEY], LINES: joined(self.frame, separator)}
        rows = text.by_key(frame_of(lines, len(self)))
        if job.comparator:
            rows.insert_column(0, _for_each(rows[KEY], job.comparator.order, _ORDER, pl.Binary()))
        if job.partitions == 1 or self.partition is not None:
            return rows.with_columns(pl.lit(self.partition or 0, pl.UInt64).alias(PARTITION))
        hash = job.partitioner.hash if job.partitioner else hash_of_text
        hashes = _for_each(rows[KEY], hash, PARTITION, pl.UInt64())
        return rows.with_columns(hashes % job.partitions)


def _for_each(
    keys: pl.Series, function: Callable[[bytes], object], name: str, dtype: pl.DataType
) -> pl.Series:
    return pl.Series(name, [function(key.encode("latin-1")) for key in to_python(keys)], dtype)
