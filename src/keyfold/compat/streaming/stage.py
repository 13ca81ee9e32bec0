"""A Streaming job as a stage, whose mapper, combiner and reducer are programs."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from operator import attrgetter

import polars as pl

from keyfold.compat import text
from keyfold.compat.environment import JobEnvironment, TaskEnvironment
from keyfold.compat.streaming import pairs
from keyfold.compat.streaming.aggregate import aggregated
from keyfold.compat.streaming.job import StreamingJob
from keyfold.compat.streaming.pairs import PARTITION, StreamingPairs, cut, joined
from keyfold.compat.text import LINES, InputSplit, LineBatch
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Placement, Stage, Step
from keyfold.wording import counted


@dataclass(frozen=True)
class StreamingTasks:
    job: StreamingJob
    environment: JobEnvironment

    def flow(self, lines: Flow[LineBatch]) -> Flow[bytes]:
        """It gives the bytes of the output."""
        job, python = self.job, Placement.PYTHON
        mapped = lines.then(Step(self._map, job.describe("mapper"), python))
        if not job.partitions:
            return mapped.then(Step(self._as_output))
        combiner = Step(self._combine, job.describe("combiner"), python)
        stage = Stage(
            "streaming",
            mappers=(mapped,),
            combiner=combiner if "combiner" in job.commands else None,
            key=(PARTITION,) * (job.partitions > 1) + (pairs.sort_column(job),),
            reducer=Step(self._reduce, placement=python),
            description=self._description(),
            partitions=job.partitions,
            prepartitioned=True,
        )
        return Flow(stage)

    def _map(self, batches: Iterator[LineBatch], context: Context) -> Iterator[StreamingPairs]:
        with self._task(context, next(batches).split) as task:
            output = self._piped("mapper", (batch.data for batch in batches), task, context)
            output = chain([b""], output)  # even a task without output shows its columns
            frames = map(partial(cut, format=self.job.mapped), output)
            yield from map(partial(StreamingPairs, job=self.job, task=task), frames)
        deque(batches, maxlen=0)  # the next task starts where this one's lines end

    def _combine(
        self, batches: Iterator[StreamingPairs], context: Context
    ) -> Iterator[StreamingPairs]:
        job = self.job
        yield next(batches)  # the empty one
        for batch in batches:
            rows = batch.rows(job.reducer_separator)
            for (number,), own in rows.group_by(PARTITION, maintain_order=True):
                lines = text.as_bytes(own.sort(pairs.sort_column(job))[LINES])
                for data in self._piped("combiner", lines, batch.task, context):
                    yield replace(batch, frame=cut(data, job.reduced), partition=number)

    def _reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[bytes]:
        job = self.job
        if job.aggregates:
            groups = chain.from_iterable(pairs.grouped(keys, job) for keys in ranges)
            yield from aggregated(groups, pairs.readable(job.output_separator))
            return
        frames = chain.from_iterable(pairs.in_order(keys, job) for keys in ranges)
        lines = chain.from_iterable(text.as_bytes(frame[LINES]) for frame in frames)
        if "reducer" not in job.commands:
            yield from lines
        elif first := next(lines, None):  # Hadoop drops what it writes for no input
            lines = chain(iter([first]), lines)
            del first  # or it would be held to the end
            with self._task(context, None) as task:
                output = self._piped("reducer", lines, task, context)
                reduced = map(partial(cut, format=job.reduced), output)
                yield from chain.from_iterable(map(self._output_lines, reduced))

    def _as_output(self, batches: Iterator[StreamingPairs], context: Context) -> Iterator[bytes]:
        """Unlike a loop, `map` doesn't hold on to one batch while the next is made."""
        return chain.from_iterable(map(self._output_lines, map(attrgetter("frame"), batches)))

    def _output_lines(self, frame: pl.DataFrame) -> Iterator[bytes]:
        return text.as_bytes(joined(frame, self.job.output_separator))

    def _piped(
        self, role: str, lines: Iterable[bytes], task: TaskEnvironment, context: Context
    ) -> Iterable[bytes]:
        command = self.job.commands.get(role)
        return command.run(lines, task, text.batch_size(context)) if command else lines

    def _task(
        self, context: Context, split: InputSplit | None
    ) -> AbstractContextManager[TaskEnvironment]:
        return self.environment.for_task(
            bool(split), context.number, split, context.outcome.counters, context.store.path.parent
        )

    def _description(self) -> Description:
        job = self.job
        partitioner = f"KeyFieldBasedPartitioner {job.partitioner}" if job.partitioner else None
        comparator = f"KeyFieldBasedComparator {job.comparator}" if job.comparator else None
        return Description(
            mapper="",
            emits=f"{job.mapped}; partitioned by {partitioner or 'HashPartitioner'}",
            reducer=f"{job.describe('reducer')}, with keys sorted by {comparator or 'their bytes'}",
            output=f"lines, in {counted(job.partitions, 'part file')}",
        )
