"""Running a mapper. Where it compiles, only the records that fail a guard go through Python."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, starmap
from typing import Any

from keyfold.compiler.execute import Result, TooLarge, Unfit, execute
from keyfold.compiler.ir import Refusal
from keyfold.compiler.programs import PairProgram
from keyfold.compiler.purity import Function
from keyfold.runtime.context import Context
from keyfold.udf import keys
from keyfold.udf.columnar import in_order
from keyfold.udf.failures import RecordCursor, Records
from keyfold.udf.frames import FEW, PROBE, FrameFormat, FrameSlice
from keyfold.udf.pairs import Emit, Pair, PairStream
from keyfold.udf.serialization import AS_OBJECTS


@dataclass(frozen=True)
class MapRunner:
    name: str
    emit: Emit
    context: Context
    arguments: Callable[[Iterator[Any]], Iterator[Any]] | None = None
    """Makes the arguments of each call from the records, unless a record is the only one."""
    keyed: bool = False
    """What it emits is grouped next, so a key must be hashable."""
    grouped: bool = False
    """What it emits goes to a combiner or a shuffle, so weights may stand for repeats."""
    programs: dict[Any, Any] = field(default_factory=dict)
    """Those that have served other tasks."""

    def on_records(self, batches: Iterable[Records], noun: str = "record") -> PairStream:
        self.context.require_process()
        cursor = RecordCursor(self.name, batches, noun)
        return PairStream(self._calls(cursor), cursor.reporting())

    def on_frames(
        self, parts: Iterator[FrameSlice], format: FrameFormat, prove: Callable[[], Function]
    ) -> Iterator[PairStream]:
        """`prove` gives the mapper as a pure function of one record, or raises `Refusal`."""
        batches = self._compiled(parts, format, prove)
        for kind, alike in groupby(batches, type):
            if kind is Records:
                yield self.on_records(alike)
            else:
                yield from map(PairStream, alike)

    def _calls(self, cursor: RecordCursor) -> Iterator[Any]:
        emit = self.emit
        if self.arguments:
            return chain.from_iterable(starmap(emit, self.arguments(cursor.records)))
        if self.context.skips:  # a record gives all its pairs or none
            listed = AS_OBJECTS.lister()
            emit = cursor.skipping_bad_records(
                lambda record: listed(AS_OBJECTS, self.emit(record)), self.context, list[Pair]()
            )
        return chain.from_iterable(map(emit, cursor.records))

    def _compiled(
        self, parts: Iterator[FrameSlice], format: FrameFormat, prove: Callable[[], Function]
    ) -> Iterator[Any]:
        """Pairs, or once compiling has stopped paying, `Records` that are still to be mapped."""
        program = None
        for number, part in enumerate(parts):
            if number == 0:
                purpose = self.name, format.types(part)
                program = self.programs.get(purpose) or self._tried(part, format, prove)
            waiting = [part]
            while waiting:
                part = waiting.pop()
                try:
                    result = program and self._attempt(program, part, format)
                except TooLarge:
                    if half := len(part) // 2:
                        waiting += [part[range(half, len(part))], part[range(half)]]
                        continue
                    result = None
                if program and result:
                    if not program.has_sampled:
                        self.programs[purpose] = program
                    yield self._completed(result, part, format)
                else:
                    program = None
                    self.programs.pop(purpose, None)
                    yield from format.records(part)

    def _tried(
        self, first: FrameSlice, format: FrameFormat, prove: Callable[[], Function]
    ) -> PairProgram | None:
        program = None
        with suppress(Refusal, TooLarge):
            program = format.compiled(prove(), first, self.keyed)
            if len(first) > FEW and not self._attempt(program, first[range(PROBE)], format):
                return None
        return program

    def _attempt(
        self, program: PairProgram, part: FrameSlice, format: FrameFormat
    ) -> Result | None:
        if format.has_gaps(part):
            return None
        try:
            columns, tallies = format.columns(part), self.keyed or self.grouped
            result = execute(program.block, columns, len(part), part.lines, tallies)
        except Unfit:
            return None
        return result if len(result.left) <= max(len(part) // 3, 100) else None

    def _completed(self, result: Result, part: FrameSlice, format: FrameFormat) -> Iterable[Any]:
        self.context.outcome.metrics["records_compiled"] += len(part) - len(result.left)
        self.context.outcome.counters.update(result.counters)
        pairs, records, left = [], [], result.left.to_list()
        if len(left) > max(len(part) // 50, 100):
            self.context.require_process()
        if left:
            rest = part[result.left]
            items = format.objects(rest.whole)
            cursor = RecordCursor(self.name, [Records(items, rest.locate)])
            with cursor.reporting():
                for pair in self._calls(cursor):
                    pairs += AS_OBJECTS.listed([pair])
                    records.append(left[cursor.index])
                    if self.keyed:
                        keys.admit(pairs[-1][0])
        return in_order(result.emitted, pairs, records)
