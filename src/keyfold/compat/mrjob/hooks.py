"""A phase's hooks, translated into the runners of keyfold's own functions."""

import ast
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, groupby
from typing import Any

import polars as pl

from keyfold.compat import text
from keyfold.compat.mrjob import json_lines
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.phases import Phase, belongs_to
from keyfold.compat.mrjob.protocol import (
    JSONValueProtocol,
    TextValueProtocol,
    to_text,
)
from keyfold.compat.mrjob.serialization import AS_JSON
from keyfold.compat.mrjob.step import by_key
from keyfold.compat.text import LineBatch
from keyfold.compiler.ir import Refusal
from keyfold.compiler.purity import Function, pure
from keyfold.compiler.source import Sources
from keyfold.formats.text import LINE
from keyfold.runtime.context import Context
from keyfold.types.views import ROW, Form, View
from keyfold.udf.columnar import Pairs, WeightedPairs
from keyfold.udf.failures import Records
from keyfold.udf.frames import FrameFormat, FrameSlice
from keyfold.udf.groups import Collected
from keyfold.udf.mapping import MapRunner
from keyfold.udf.pairs import Emit, PairStream, calling
from keyfold.udf.records import RecordLayout
from keyfold.udf.reducing import ReduceRunner

TEXT_LINES = FrameFormat(RecordLayout((View(LINE, Form.WRITTEN),), "line"), unparsed=True)
_RETURNS_AT_THE_END = re.compile(rb"(?<!\r)\r+\n")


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
        self._read, self._write = job.pick_protocols(phase.step, role)
        init, self._emit, final = self._step.emitters(role)
        self.init = calling(f"{role}_init", init, f"step {phase.step + 1}")
        self._final = calling(f"{role}_final", final, f"step {phase.step + 1}")

    def streams(self, given: Any, context: Context, in_order: bool) -> Iterator[PairStream]:
        """Each is made once the one before is spent, so the compiler sees what the init set."""
        yield self.init
        if not self._phase.is_sorted:
            yield from self._mapped(given, context, grouped=not in_order)
        elif not self._phase.takes_pairs:
            pairs = chain.from_iterable(map(self._pairs_in, map(_stripped, given)))
            yield self.reduce_runner().on_groups(by_key(pairs))
        elif isinstance(given, Collected):
            yield from self.reduce_runner().combine(given, context, in_order)
        else:
            yield from self.reduce_runner().reduce(given)
        yield self._final

    def reduce_runner(self) -> ReduceRunner:
        hook, has_combiner = self._step[self._phase.role], bool(self._step.hooks_of("combiner"))
        name = str(self._phase)
        runner = ReduceRunner(name, hook, self._emit, AS_JSON, self._sources, has_combiner)
        return replace(runner, programs=self._programs)

    def pure_mapper(self) -> Function:
        """As a function of the line alone."""
        if not (self._takes(TextValueProtocol) or self._takes(JSONValueProtocol)):
            raise Refusal("it doesn't get lines of text")
        function = pure(self._step["mapper"], self._sources)
        if len(function.signature.parameters) != 2:
            raise Refusal("it doesn't take a key and a line")
        key, line = function.signature.parameters.values()
        signature = inspect.Signature([line, key.replace(default=None, kind=key.KEYWORD_ONLY)])
        loading = [_loading(line.name, function.body[0])] * self._takes(JSONValueProtocol)
        return replace(function, signature=signature, body=loading + function.body)

    def written(self, streams: Iterable[PairStream], context: Context) -> Iterator[bytes]:
        """As lines, through the phase's protocol."""
        held, write = bytearray(), self._write
        for given, errors in streams:
            pairs = given.written_out() if isinstance(given, WeightedPairs) else given
            columns = (
                isinstance(pairs, Pairs) and json_lines.is_json(write) and AS_JSON.columns(pairs)
            )
            with errors:
                for some in (
                    json_lines.of_columns(columns, write)
                    if columns
                    else json_lines.of_objects(pairs, write)
                ):
                    if held and not columns:  # a few lines aren't worth a worker
                        context.require_process()
                    held += some
                    if len(held) >= text.batch_size(context):
                        yield bytes(held)
                        held.clear()
        yield bytes(held)

    def _pairs_in(self, batch: LineBatch) -> Iterable[Any]:
        return json_lines.in_columns(batch, self._read) or (
            self._read(line) for line in batch.lines.as_bytes()
        )

    def _takes(self, protocol: type) -> bool:
        return belongs_to(self._read, protocol) and "mapper_raw" not in self._phase.hooks

    def _mapped(self, given: Any, context: Context, grouped: bool) -> Iterator[PairStream]:
        mapper = MapRunner(str(self._phase), self._emit, context, arguments=iter)
        if "mapper_raw" in self._phase.hooks:
            yield mapper.on_records([Records([self._job.options.args])], noun="file")
        elif self._phase.takes_pairs:
            yield mapper.on_records(given)
        elif self._takes(TextValueProtocol):
            yield from self._on_texts(given, mapper, partial(self._emit, None), grouped)
        elif self._takes(JSONValueProtocol) and self._may_compile():
            for are_texts, batches in groupby(given, _is_utf_8):
                if are_texts:
                    yield from self._on_texts(batches, mapper, self._emit_for_json, grouped)
                else:
                    yield from self._through_the_protocol(batches, mapper)
        else:
            yield from self._through_the_protocol(given, mapper)

    def _may_compile(self) -> bool:
        with suppress(Refusal):
            return self._is_pure or bool(self.pure_mapper())
        return False

    def _emit_for_json(self, line: str) -> Any:
        return self._emit(None, json.loads(line))

    def _through_the_protocol(
        self, given: Iterable[LineBatch], mapper: MapRunner
    ) -> Iterator[PairStream]:
        reading = replace(mapper, arguments=lambda lines: (self._read(line) for line in lines))
        batches: Iterator[Any] = (
            json_lines.in_columns(batch, self._read)
            or Records(batch.lines.as_bytes(), batch.locate)
            for batch in map(_stripped, given)
        )
        for kind, alike in groupby(batches, type):
            yield (mapper if kind is Pairs else reading).on_records(alike)

    def _on_texts(
        self, given: Iterable[LineBatch], mapper: MapRunner, emit: Emit, grouped: bool
    ) -> Iterable[PairStream]:
        mapper = replace(mapper, emit=emit, arguments=None)
        with suppress(Refusal):
            prove = cache(self.pure_mapper)
            if self._is_pure or prove():
                mapper = replace(mapper, grouped=grouped, programs=self._programs)
                return mapper.on_frames((as_frame(b) for b in given if b.data), TEXT_LINES, prove)
        return [mapper.on_records(chain.from_iterable(map(_as_records, given)))]


def _loading(name: str, first: ast.stmt) -> ast.stmt:
    """`name = json.loads(name)`, to go before a function's first statement."""
    loads: Any = json.loads
    value = ast.Call(ast.Constant(loads), [ast.Name(name, ast.Load())], [])
    statement = ast.Assign([ast.Name(name, ast.Store())], value)
    return ast.fix_missing_locations(ast.copy_location(statement, first))


def _as_records(batch: LineBatch) -> Iterator[Records]:
    """So few lines at a time that they stay in the processor's cache."""
    batch = _as_utf_8(batch)
    data, start, before = batch.data, 0, 0
    while start < len(data):
        end = data.find(b"\n", start + 2**17) + 1 or len(data)
        lines = str(memoryview(data)[start:end], "utf-8").split("\n")[:-1]
        yield Records(lines, partial(lambda first, row: batch.locate(first + row), before))
        start, before = end, before + len(lines)


def as_frame(batch: LineBatch) -> FrameSlice:
    """Its lines are split only if the compiled mapper needs them whole."""
    batch = _as_utf_8(batch)
    lines, name = batch.lines, TEXT_LINES.views[0].name
    rows = pl.int_range(len(batch), dtype=pl.UInt32, eager=True).to_frame(ROW)
    return FrameSlice(rows, batch.locate, lambda some: [lines.take(some).alias(name)], lines.data)


def _stripped(batch: LineBatch) -> LineBatch:
    if batch.is_plain or b"\r" not in batch.data:
        return batch
    data = batch.data.replace(b"\r\n", b"\n")
    return replace(batch, data=_RETURNS_AT_THE_END.sub(b"\n", data) if b"\r" in data else data)


def _is_utf_8(batch: LineBatch) -> bool:
    with suppress(UnicodeDecodeError):
        return batch.is_plain or batch.lines.are_surely_utf_8 or bool(batch.data.decode())
    return False


def _as_utf_8(batch: LineBatch) -> LineBatch:
    """A line that isn't UTF-8 is read as Latin-1."""
    batch = _stripped(batch)
    if _is_utf_8(batch):
        return batch
    return replace(batch, data="\n".join(map(to_text, batch.data.split(b"\n"))).encode())
