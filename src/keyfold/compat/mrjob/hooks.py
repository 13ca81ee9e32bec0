"""A phase's hooks, translated into the runners of keyfold's own functions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

from keyfold.compat import text
from keyfold.compat.mrjob import bulk_lines, input_lines, packed_pairs, sorted_values
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.input_lines import as_frame, as_records, is_utf_8, stripped
from keyfold.compat.mrjob.phases import Phase, belongs_to
from keyfold.compat.mrjob.protocol import TextValueProtocol
from keyfold.compat.mrjob.serialization import AS_JSON
from keyfold.compat.mrjob.step import by_key
from keyfold.compat.text import LineBatch
from keyfold.compiler.programs import Use
from keyfold.compiler.purity import pure
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.source import Sources
from keyfold.compiler.symbols import Function
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.chaining import ChainedFormat
from keyfold.udf.columnar import Pairs, WeightedPairs
from keyfold.udf.failures import Records
from keyfold.udf.frames import FrameFormat
from keyfold.udf.groups import Collected
from keyfold.udf.mapping import MapRunner
from keyfold.udf.pairs import Pair, PairStream, calling
from keyfold.udf.reducing import ReduceRunner


def _key_and_value(pair: Pair) -> Pair:
    return pair


PAIRS = ChainedFormat(arguments=_key_and_value)


class Hooks:
    def __init__(
        self,
        job: JobDefinition,
        phase: Phase,
        sources: Sources | None,
        programs: dict[Any, Any] | None = None,
    ) -> None:
        """`programs` are shared among the tasks of a phase that is known to be pure."""
        self._job, self._phase, self._sources = job, phase, sources
        self._is_pure, self._programs = programs is not None, {} if programs is None else programs
        self._step, role = job.steps()[phase.step], phase.role
        protocols: tuple[Any, Any] = job.pick_protocols(phase.step, role)
        self._read, self._write = protocols
        self.use = Use(is_grouped=phase.is_shuffled, is_json=bulk_lines.is_json(self._write))
        init, self._emit, final = self._step.emitters(role)
        self.init = calling(f"{role}_init", init, f"step {phase.step + 1}")
        self._final = calling(f"{role}_final", final, f"step {phase.step + 1}")

    def streams(self, given: Any, context: Context) -> Iterator[PairStream]:
        """Each is made once the one before is spent, so the compiler sees what the init set."""
        yield self.init
        if not self._phase.is_sorted:
            yield from self._mapped(given, context)
        elif self._phase.takes_packed:
            protocol = self._read.__self__
            yield self.reduce_runner().on_groups(packed_pairs.groups_in(given, protocol))
        elif not self._phase.takes_pairs:
            pairs = chain.from_iterable(map(self.pairs_in, map(stripped, given)))
            yield self.reduce_runner().on_groups(by_key(pairs))
        elif isinstance(given, Collected):
            yield from self.reduce_runner().combine(given, context, not self._phase.is_shuffled)
        elif self._phase.sorts_values:
            yield from self._with_sorted_values(given)
        else:
            yield from self.reduce_runner().reduce(given)
        yield self._final

    def reduce_runner(self) -> ReduceRunner:
        hook, has_combiner = self._step[self._phase.role], bool(self._step.hooks_of("combiner"))
        name = str(self._phase)
        runner = ReduceRunner(name, hook, self._emit, AS_JSON, self._sources, has_combiner)
        return replace(runner, use=self.use, programs=self._programs)

    def mapper_format(self) -> FrameFormat:
        """How a compiled mapper gets its input."""
        if "mapper_raw" in self._phase.hooks:
            raise Refusal("it reads whole files")
        if format := None if self._phase.takes_pairs else input_lines.format_of(self._read):
            return format
        if self._phase.takes_pairs or bulk_lines.is_json(self._read):
            return PAIRS
        raise Refusal("its input protocol isn't compiled", "Those for text and JSON are.")

    def pure_mapper(self) -> Function:
        self.mapper_format()
        return pure(self._step["mapper"], self._sources, keeps_totals=True)

    def written(self, streams: Iterable[PairStream], context: Context) -> Iterator[bytes]:
        """As lines, through the phase's protocol."""
        held, write = bytearray(), self._write
        for given, errors in streams:
            pairs = given.written_out() if isinstance(given, WeightedPairs) else given
            in_bulk = bulk_lines.of_columns(pairs, write) if isinstance(pairs, Pairs) else None
            with errors:
                for some in in_bulk or bulk_lines.of_objects(pairs, write):
                    if held and not in_bulk:  # a few lines aren't worth a worker
                        context.require_process()
                    held += some
                    if len(held) >= text.batch_size(context):
                        yield bytes(held)
                        held.clear()
        yield bytes(held)

    def packed(self, streams: Iterable[PairStream], context: Context) -> Iterator[Any]:
        return packed_pairs.collect(streams, self._write.__self__, context)

    def pairs_in(self, batch: LineBatch) -> Iterable[Any]:
        return bulk_lines.pairs_in(batch, self._read)

    def _with_sorted_values(self, ranges: Iterable[KeyRange]) -> Iterator[PairStream]:
        runner = self.reduce_runner()
        for keys in ranges:
            if in_order := sorted_values.in_columns(keys):
                yield from runner.reduce([in_order])
            else:
                keys.context.require_process()
                yield runner.on_groups(sorted_values.as_objects(keys))

    def _mapped(self, given: Any, context: Context) -> Iterator[PairStream]:
        mapper = MapRunner(str(self._phase), self._emit, context, iter, self.use, self._programs)
        mapper = replace(mapper, serialization=AS_JSON) if self.use.is_json else mapper
        prove, format = cache(self.pure_mapper), None
        with suppress(Refusal):
            format = self.mapper_format() if self._is_pure or prove() else None
        if "mapper_raw" in self._phase.hooks:
            yield mapper.on_records([Records([self._job.options.args])], noun="file")
        elif self._phase.takes_pairs:
            yield from PAIRS.mapped(mapper, given, prove) if format else [mapper.on_records(given)]
        elif belongs_to(self._read, TextValueProtocol):
            mapper = replace(mapper, emit=partial(self._emit, None), arguments=None)
            if format:
                yield from mapper.on_frames((as_frame(b) for b in given if b.data), format, prove)
            else:
                yield mapper.on_records(chain.from_iterable(map(as_records, given)))
        elif format and format is not PAIRS:
            reading = replace(mapper, arguments=partial(map, format.arguments))
            for are_texts, batches in groupby((b for b in given if b.data), is_utf_8):
                if are_texts:
                    yield from reading.on_frames(map(as_frame, batches), format, prove)
                else:
                    yield from self._through_the_protocol(batches, mapper, None)
        else:
            yield from self._through_the_protocol(given, mapper, format and prove)

    def _through_the_protocol(
        self, given: Iterable[LineBatch], mapper: MapRunner, prove: Any
    ) -> Iterator[PairStream]:
        """`prove` is None unless the mapper may compile."""
        reading = replace(mapper, arguments=lambda lines: (self._read(line) for line in lines))
        batches: Iterator[Any] = (
            bulk_lines.in_columns(batch, self._read)
            or Records(batch.lines.as_bytes(), batch.locate)
            for batch in map(stripped, given)
        )
        for kind, alike in groupby(batches, type):
            if kind is Pairs and prove:
                yield from PAIRS.mapped(mapper, alike, prove)
            else:
                yield (mapper if kind is Pairs else reading).on_records(alike)
