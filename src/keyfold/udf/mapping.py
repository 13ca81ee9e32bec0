"""Running a mapper. Where it compiles, only the records that fail a guard go through Python."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, starmap
from typing import Any

from keyfold.compiler import layout
from keyfold.compiler.execute import Result, Unfit, execute
from keyfold.compiler.lists import TooLarge
from keyfold.compiler.programs import PairProgram, Use
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.symbols import Function
from keyfold.compiler.totals import Updates
from keyfold.runtime.context import Context
from keyfold.udf import keys
from keyfold.udf.columnar import in_order
from keyfold.udf.failures import RecordCursor, Records
from keyfold.udf.frames import FEW, PROBE, FrameFormat, FrameSlice
from keyfold.udf.pairs import FEW_CALLS, Emit, Pair, PairStream
from keyfold.udf.reducing import how_it_runs
from keyfold.udf.serialization import AS_OBJECTS, Serialization
from keyfold.warning import warn


@dataclass(frozen=True)
class MapRunner:
    name: str
    emit: Emit
    context: Context
    arguments: Callable[[Iterator[Any]], Iterator[Any]] | None = None
    """Makes the arguments of each call from the records, unless a record is the only one."""
    use: Use = field(default_factory=Use)
    programs: dict[Any, Any] = field(default_factory=dict)
    """What this task or others have compiled."""
    serialization: Serialization = AS_OBJECTS
    """What it can't carry must fail at once, before a later record that is left to Python does."""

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
                result, updates = None, []
                try:
                    if program and (result := self._attempt(program, part, format)):
                        updates = Updates.all_of(program.totals, result, program.is_whole)
                except Unfit:
                    result = None
                except TooLarge:
                    if half := len(part) // 2:
                        waiting += [part[range(half, len(part))], part[range(half)]]
                        continue
                if program and result:
                    if not program.has_sampled:
                        self.programs[purpose] = program
                    yield self._completed(result, updates, part, format)
                else:
                    program = None
                    self.programs.pop(purpose, None)
                    yield from format.records(part)

    def _tried(
        self, first: FrameSlice, format: FrameFormat, prove: Callable[[], Function]
    ) -> PairProgram | None:
        program = None
        with suppress(Refusal, TooLarge):
            program = format.compiled(prove(), first, self.use)
            try:
                is_tried = len(first) > FEW
                if is_tried and not self._attempt(program, first[range(PROBE)], format):
                    return None
            except Unfit:
                return None
        return program

    def _attempt(
        self, program: PairProgram, part: FrameSlice, format: FrameFormat
    ) -> Result | None:
        if format.has_gaps(part):
            return None
        tallies = self.use.is_grouped or program.emitted_type is None
        result = execute(program.block, format.columns(part), len(part), part.lines, tallies)
        if len(result.left) > max(len(part) // 2, 100):
            warn(
                f"The {self.name} compiles, but most records ran as Python: {result.reason}.\n"
                "The result is the same, and only slower.",
                kind=f"guards of the {self.name}",
            )
        return result if _pays(result, part) else None

    def _completed(
        self, result: Result, updates: list[Updates], part: FrameSlice, format: FrameFormat
    ) -> Iterable[Any]:
        self.context.outcome.metrics["records_compiled"] += len(part) - len(result.left)
        self.context.outcome.counters.update(result.counters)
        pairs, records, left = [], [], result.left.to_list()
        if len(left) > max(len(part) // 50, 100) or result.python_calls > FEW_CALLS:
            self.context.require_process()
        if left:
            rest = part[result.left]
            cursor = RecordCursor(self.name, [Records(format.objects(rest.whole), rest.locate)])

            def in_its_turn(*arguments: Any) -> Iterable[Any]:
                for each in updates:
                    each.apply(before=left[cursor.index])
                return self.emit(*arguments)

            with cursor.reporting():
                for pair in (replace(self, emit=in_its_turn) if updates else self)._calls(cursor):
                    given = [self.serialization.as_pair(pair)]
                    if self.serialization.is_json:
                        self.serialization.listed(given)
                    pairs += AS_OBJECTS.listed(given)  # whose tuples fit the compiled columns
                    records.append(left[cursor.index])
                    if self.use.needs_hashes:
                        keys.admit(pairs[-1][0])
        for each in updates:
            each.apply()
        return in_order(result.emitted, pairs, records, self.use.is_grouped)


def _pays(result: Result, part: FrameSlice) -> bool:
    return len(result.left) <= max(len(part) // 3, 100)


def described(
    name: str, mapper: Function, first: FrameSlice | None, format: FrameFormat, use: Use
) -> tuple[str, Any]:
    """For `--explain`: how it runs on its first records, and the type of its pairs."""
    if first is None:
        return f"the {name} is pure, and compiles if the types of its records allow", None
    program = format.compiled(mapper, first, use)
    with suppress(TooLarge, Unfit):
        result = execute(program.block, format.columns(first), len(first), first.lines)
        if not _pays(result, first) or len(result.left) == len(first) > 0:
            return f"the {name} compiles, but many records run as Python: {result.reason}", None
        if types := [each.values.dtype for each in result.emitted]:
            return how_it_runs(name, program), layout.pair_type(types)
    return how_it_runs(name, program), program.emitted_type
