"""The steps that run a job's functions. Each takes columns where it can, and else calls Python."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from typing import Any

from keyfold.compiler.ir import Refusal
from keyfold.compiler.source import Sources
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import folding, trial
from keyfold.udf.blame import Feed, Records, failure, shown
from keyfold.udf.columnar import KEY, Pairs, Runs
from keyfold.udf.groups import ORDER, Groups, regroup
from keyfold.udf.job import Job
from keyfold.udf.mapping import CompiledMapper, Input, parts_of
from keyfold.udf.pairs import emitting, listed, mapped
from keyfold.udf.records import RECORDS_IN_A_BATCH
from keyfold.udf.shipping import Shipped
from keyfold.udf.translation import Compiler


@dataclass(frozen=True)
class Steps:
    job: Shipped[Job]
    sources: Sources
    input: Input | None
    """If the mapper may compile, it gets frames. Otherwise it gets `Records`."""
    are_pure: bool
    combines: bool

    def _compiler(self, job: Job) -> Compiler:
        return Compiler(job, self.sources, self.combines)

    def map(self, batches: Iterator[Any], context: Context) -> Iterator[Groups | Pairs]:
        job, is_empty = self.job.load(context), True
        for feed, pairs in self._mapped(job, batches, context):
            is_empty = False
            if isinstance(pairs, Pairs) and not job.order_by and pairs.can_be_grouped():
                yield pairs
            else:
                with feed.blaming():
                    yield from _grouped(iter(pairs), job, context)
        if is_empty:
            yield Groups(job.order_by)  # the shuffle needs a block

    def map_only(self, batches: Iterator[Any], context: Context) -> Iterator[Records | Pairs]:
        for feed, pairs in self._mapped(self.job.load(context), batches, context):
            with feed.blaming():
                yield from _in_batches(pairs, context)

    def trial(self, batches: Iterator[Any], context: Context) -> Iterator[bytes]:
        if input := self.input:
            parts = parts_of(batches, context, input.unparsed)
            batches = chain.from_iterable(map(input.records, parts))
        job = self.job.load(context)
        with nullcontext() if self.are_pure else trial.unobserved():
            verdict = trial.run(job, batches)
        yield verdict.encode()

    def _mapped(
        self, job: Job, batches: Iterator[Any], context: Context
    ) -> Iterator[tuple[Feed, Iterable[Any]]]:
        """Stretches of pairs, each with the feed of records to blame while it is consumed."""
        if self.input:
            parts = parts_of(batches, context, self.input.unparsed)
            batches = chain.from_iterable(map(self.input.records, parts))
            with suppress(Refusal):
                pure = self._compiler(job).pure("mapper")
                mapper = CompiledMapper(job.mapper, pure, self.input, bool(job.reducer), context)
                batches = mapper.batches(parts)
        for are_records, alike in groupby(batches, lambda b: not self.input or type(b) is Records):
            if are_records:
                context.require_process()
                yield (feed := Feed("mapper", alike)), mapped(job.mapper, feed, context)
            else:
                yield from ((Feed("mapper", []), pairs) for pairs in alike)

    def combine(self, batches: Iterator[Groups | Pairs], context: Context) -> Iterator[Any]:
        job = self.job.load(context)
        assert job.combiner
        emit, compiler = emitting(job.combiner), self._compiler(job)
        for batch in batches:
            if isinstance(batch, Pairs):
                program = compiler.fold("combiner", batch.column.dtype)
                if program and isinstance(pairs := folding.combined(program, batch), Pairs):
                    yield Runs.singly(pairs.keys, pairs.values)
                    continue
                context.require_process()
                batch = Groups.of(Runs.grouped(batch))
            feed = Feed("combiner", [Records(list(batch.values))], noun="key")
            combined = Groups(batch.order_by)
            with feed.blaming():
                values = map(iter, batch.values.values())
                combined.add(chain.from_iterable(map(emit, feed.records, values)))
            batch.values.clear()
            yield combined

    def derive(self, batches: Iterator[Groups | Pairs], context: Context) -> Iterator[Any]:
        reducer = partial(self._compiler(self.job.load(context)).fold, "reducer")
        yield from folding.deriving(batches, reducer, context)

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Records | Pairs]:
        job = self.job.load(context)
        reducer = partial(self._compiler(job).fold, "reducer")
        for keys in ranges:
            folded = folding.reduced(keys, reducer) if self.input else None
            yield from _reduced(job, keys) if folded is None else _in_batches(folded, context)


def _grouped(pairs: Iterator[Any], job: Job, context: Context) -> Iterator[Groups]:
    groups, held = Groups(job.order_by), 0
    while groups.add(islice(pairs, RECORDS_IN_A_BATCH)):
        context.require_process()
        held += RECORDS_IN_A_BATCH
        if groups.is_full(held, context):
            yield groups
            groups, held = Groups(job.order_by), 0
    yield groups


def _reduced(job: Job, keys: KeyRange) -> Iterator[Records | Pairs]:
    assert job.reducer
    keys.context.require_process()
    emit, current = emitting(job.reducer), list[Any]()

    def calls() -> Iterator[Iterable[Any]]:
        for key, values in regroup(keys, (KEY, ORDER) if job.order_by else (KEY,)):
            current.append(key)
            yield emit(key, values)
            current.clear()

    try:
        yield from _in_batches(chain.from_iterable(calls()), keys.context)
    except (Exception, SystemExit) as error:
        if not current:
            raise
        raise failure("reducer", error, None, f"the key {shown(current[0])}") from error


def _in_batches(emitted: Iterable[Any], context: Context) -> Iterator[Records | Pairs]:
    if isinstance(emitted, Pairs):
        size = 10 * RECORDS_IN_A_BATCH
        yield from (Pairs(emitted.column.slice(n, size)) for n in range(0, len(emitted), size))
        return
    rest = iter(emitted)
    while pairs := listed(islice(rest, RECORDS_IN_A_BATCH)):
        context.require_process()
        yield Records(pairs)
