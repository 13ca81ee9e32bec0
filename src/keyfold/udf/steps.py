"""The steps that run the functions of a keyfold job."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from keyfold.compiler.programs import Use
from keyfold.compiler.purity import pure
from keyfold.compiler.source import Sources
from keyfold.pickling import Unsent
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import trial
from keyfold.udf.chaining import ChainedFormat
from keyfold.udf.collector import collect, in_batches
from keyfold.udf.columnar import Pairs
from keyfold.udf.failures import Records
from keyfold.udf.frames import FrameFormat, slices_of
from keyfold.udf.groups import Collected
from keyfold.udf.job import Job
from keyfold.udf.mapping import MapRunner
from keyfold.udf.pairs import PairStream, emitting
from keyfold.udf.reducing import ReduceRunner
from keyfold.udf.serialization import AS_OBJECTS, Serialization
from keyfold.udf.shipping import Pickled


@dataclass(frozen=True)
class JobSteps:
    job: Pickled[Job]
    sources: Sources | None
    """None if nothing is to be compiled."""
    format: FrameFormat | None
    """If the mapper may compile, it gets frames. Otherwise it gets `Records`."""
    are_pure: bool
    combines: bool
    programs: Unsent = field(default_factory=Unsent)

    def map(self, batches: Iterator[Any], context: Context) -> Iterator[Collected]:
        job = self.job.load(context)
        streams = self._mapped(job, batches, context)
        yield from collect(streams, Serialization(job.order_by), context)

    def map_only(self, batches: Iterator[Any], context: Context) -> Iterator[Records | Pairs]:
        streams = self._mapped(self.job.load(context), batches, context)
        yield from in_batches(streams, AS_OBJECTS, context)

    def trial(self, batches: Iterator[Any], context: Context) -> Iterator[bytes]:
        if (format := self.format) and not isinstance(format, ChainedFormat):
            parts = slices_of(batches, context, format.unparsed)
            batches = chain.from_iterable(map(format.records, parts))
        job = self.job.load(context)
        with nullcontext() if self.are_pure else trial.unobserved():
            verdict = trial.run(job, batches)
        yield verdict.encode()

    def combine(self, batches: Iterator[Collected], context: Context) -> Iterator[Collected]:
        job = self.job.load(context)
        combiner = self._runner(job, "combiner", context)
        for batch in batches:
            if not self.format:  # the mapper may have changed what was compiled as a constant
                combiner = self.runner(job, "combiner")
            streams = combiner.combine(batch, context, in_order=False)
            yield from collect(streams, batch.serialization, context)

    def derive(self, batches: Iterator[Collected], context: Context) -> Iterator[Collected]:
        yield from self._runner(self.job.load(context), "reducer", context).derive(batches, context)

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Records | Pairs]:
        streams = self._runner(self.job.load(context), "reducer", context).reduce(ranges)
        yield from in_batches(streams, AS_OBJECTS, context)

    def runner(self, job: Job, role: str) -> ReduceRunner:
        return ReduceRunner(
            role,
            function := getattr(job, role),
            emitting(function),
            Serialization(job.order_by),
            self.sources,
            regroups_floats=self.combines and job.combiner is not None,
            use=Use(needs_hashes=role == "combiner"),
        )

    def _runner(self, job: Job, role: str, context: Context) -> ReduceRunner:
        return replace(self.runner(job, role), programs=self._programs(context))

    def _programs(self, context: Context) -> dict[Any, Any]:
        """Elsewhere, a task's Python may have changed what was a constant to the compiler."""
        return self.programs if context.shares_process else {}

    def _mapped(self, job: Job, batches: Iterator[Any], context: Context) -> Iterator[PairStream]:
        mapper = MapRunner(job.role, emitting(job.mapper), context, use=job.use)
        if not self.format:
            return iter([mapper.on_records(batches)])
        mapper = replace(mapper, programs=self._programs(context))
        if isinstance(self.format, ChainedFormat):
            return self.format.mapped(mapper, batches, lambda: pure(job.mapper, self.sources))
        parts = slices_of(batches, context, self.format.unparsed)
        return mapper.on_frames(parts, self.format, lambda: pure(job.mapper, self.sources))
