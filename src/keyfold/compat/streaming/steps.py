"""A Streaming job as a stage."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter

import polars as pl

from keyfold.compat import text
from keyfold.compat.commands import Command
from keyfold.compat.environment import JobEnvironment, TaskEnvironment
from keyfold.compat.streaming.aggregate import aggregate
from keyfold.compat.streaming.job import Fields, Job
from keyfold.compat.text import LINES, InputSplit, LineBatch
from keyfold.compiler.layout import to_python
from keyfold.formats.lines import LineEnds
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Placement, Scan, Stage, Step
from keyfold.udf.columnar import KEY

_VALUE, _PARTITION, _ORDER = "value", "partition", "order"


@dataclass(frozen=True)
class Steps:
    job: Job
    surroundings: JobEnvironment

    def flow(self, scan: Scan[LineBatch]) -> Flow[bytes]:
        """It gives the bytes of the output."""
        if not self.job.partitions:
            return Flow(scan).then(Step(self._map_only, placement=Placement.PYTHON))
        stage = Stage(
            "streaming",
            mappers=(Flow(scan).then(Step(self._map, placement=Placement.PYTHON)),),
            combiner=None,
            key=(_PARTITION,) * (self.job.partitions > 1) + (self._order,),
            reducer=Step(self._reduce, placement=Placement.PYTHON),
            description=Description(
                "pipes its lines through a program", "each line's key and value"
            ),
            partitions=self.job.partitions,
            prepartitioned=True,
        )
        return Flow(stage)

    def _map_only(self, texts: Iterator[LineBatch], context: Context) -> Iterator[bytes]:
        with self._workplace(context, next(texts).split) as place:
            for pairs in self._mapped(texts, place, context):
                yield from text.as_bytes(_lines(pairs, self.job.output_separator))

    def _map(self, texts: Iterator[LineBatch], context: Context) -> Iterator[pl.DataFrame]:
        job = self.job
        separator = job.reducer_separator if job.reducer else job.output_separator
        with self._workplace(context, next(texts).split) as place:
            yield self._partitioned(self._rows(_pairs(b"", job.mapped), separator))
            for pairs in self._mapped(texts, place, context):
                if not job.combiner:
                    yield self._partitioned(self._rows(pairs, separator))
                    continue
                rows = self._partitioned(self._rows(pairs, job.reducer_separator))
                for (number,), own in rows.group_by(_PARTITION, maintain_order=True):
                    lines = text.as_bytes(own.sort(self._order)[LINES])
                    for combined in _through(job.combiner, lines, job.reduced, place, context):
                        partition = pl.lit(number, pl.UInt64).alias(_PARTITION)
                        yield self._rows(combined, separator).with_columns(partition)

    def _reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[bytes]:
        job = self.job
        frames = filter(len, chain.from_iterable(r.sorted_frames((self._order,)) for r in ranges))
        if job.aggregates:
            yield from _aggregated(frames, job.output_separator)
        elif not job.reducer:
            yield from _in_order(frames)
        elif (first := next(frames, None)) is not None:  # Hadoop drops what it writes for no input
            with self._workplace(context, None) as place:
                lines = _in_order(chain([first], frames))
                for pairs in _through(job.reducer, lines, job.reduced, place, context):
                    yield from text.as_bytes(_lines(pairs, job.output_separator))

    def _mapped(
        self, texts: Iterator[LineBatch], place: TaskEnvironment, context: Context
    ) -> Iterator[pl.DataFrame]:
        lines = (each.data for each in texts)
        yield from _through(self.job.mapper, lines, self.job.mapped, place, context)
        deque(texts, maxlen=0)  # the next task starts where this one's lines end

    @property
    def _order(self) -> str:
        return _ORDER if self.job.order else KEY

    def _rows(self, pairs: pl.DataFrame, separator: str) -> pl.DataFrame:
        rows = text.by_key(pl.DataFrame([pairs[KEY], _lines(pairs, separator)]))
        if not self.job.order:
            return rows
        return rows.with_columns(_for_each(rows[KEY], self.job.order, pl.Binary()).alias(_ORDER))

    def _partitioned(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self.job.partitions == 1:
            return rows.with_columns(pl.lit(0, pl.UInt64).alias(_PARTITION))
        hashes = _for_each(rows[KEY], self.job.hash, pl.UInt64())
        return rows.with_columns((hashes % self.job.partitions).alias(_PARTITION))

    def _workplace(
        self, context: Context, piece: InputSplit | None
    ) -> AbstractContextManager[TaskEnvironment]:
        return self.surroundings.for_task(
            bool(piece), context.number, piece, context.outcome.counters, context.store.path.parent
        )


def _in_order(frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
    return chain.from_iterable(text.as_bytes(frame[LINES]) for frame in frames)


def _through(
    command: Command | None,
    lines: Iterable[bytes],
    fields: Fields,
    place: TaskEnvironment,
    context: Context,
) -> Iterator[pl.DataFrame]:
    output = command.run(lines, place, text.batch_size(context)) if command else lines
    return (_pairs(data, fields) for data in output)


def _pairs(data: bytes, fields: Fields) -> pl.DataFrame:
    """With too few separators, the whole line is the key."""
    lines = text.as_column(data, LineEnds.ANY)
    *parts, value = lines.str.splitn(fields.separator, fields.in_key + 1).struct.unnest()
    key = (
        pl.when(value.is_null())
        .then(lines)
        .otherwise(pl.concat_str(parts, separator=fields.separator))
    )
    return pl.select(key.alias(KEY), value.fill_null("").alias(_VALUE))


def _lines(pairs: pl.DataFrame, separator: str) -> pl.Series:
    return pairs.select(pl.concat_str(KEY, _VALUE, separator=separator).alias(LINES)).to_series()


def _for_each(
    keys: pl.Series, function: Callable[[bytes], object], dtype: pl.DataType
) -> pl.Series:
    return pl.Series([function(key.encode("latin-1")) for key in to_python(keys)], dtype=dtype)


def _aggregated(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    def decoded(text: str) -> str:
        return text.encode("latin-1").decode(errors="replace")

    def answers() -> Iterator[str]:
        rows = chain.from_iterable(frame.select(KEY, LINES).iter_rows() for frame in frames)
        for encoded, own in groupby(rows, itemgetter(0)):
            key = decoded(encoded)
            lines = (line for _, run in own for line in decoded(run).split("\n"))
            name, answer = aggregate(key, (line[len(key + between) :] for line in lines))
            yield f"{name}{between}{answer}\n"

    between, remaining = decoded(separator), answers()
    while batch := "".join(islice(remaining, 10_000)):
        yield batch.encode()
