"""A Python job as a stage: the user's mapper, combiner and reducer, each run by one step."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from keyfold.core.shuffle import KeyRange
from keyfold.core.stage import Answers, Flow, Stage, Step
from keyfold.core.task import Context
from keyfold.errors import UsageError
from keyfold.jobs.blame import Feed, Records, failure, shown
from keyfold.jobs.groups import KEY, ORDER, Groups, regroup
from keyfold.jobs.pairs import Pair, emitting, listed
from keyfold.jobs.records import PAIR_COLUMNS, RECORDS_IN_A_BATCH, as_columns, records_of
from keyfold.jobs.shipping import Shipped
from keyfold.tables.convert import convert
from keyfold.tables.table import Columns, Derived, Table, Typing, View

Mapper = Callable[[Any], Iterable[Any] | None]
Reducer = Callable[[Any, Iterator[Any]], Iterable[Any] | None]


@dataclass(frozen=True)
class Job:
    mapper: Mapper
    combiner: Reducer | None
    reducer: Reducer | None
    order_by: Callable[[Any], Any] | None = None
    """Gives a value's place among those of its key."""

    def __post_init__(self) -> None:
        require_function("mapper", self.mapper, "record")
        for role, function in ("combiner", self.combiner), ("reducer", self.reducer):
            if function is not None:
                require_function(role, function, "key", "values")
        if self.order_by is not None:
            require_function("order_by", self.order_by, "value")
        if (self.combiner or self.order_by) and not self.reducer:
            raise UsageError("A combiner or order_by only serves a reducer, and this job has none.")


class JobTable(Derived):
    """The pairs that a job gives."""

    def __init__(self, source: Table, job: Job) -> None:
        super().__init__(source)
        self._job, self.columns, self.shape = job, Columns(PAIR_COLUMNS), "pair"

    @cached_property
    def pairs(self) -> Flow:
        job, steps = self._job, _Steps(Shipped(self._job, "job"))
        records = python_records(self.source)
        calls = f"calls {name_of(job.mapper)} on each {self.source.shape}"
        if not job.reducer:
            return records.then(Step(steps.map_only, calls, python=True))
        combiner = None
        if job.combiner:
            does = f"calls {name_of(job.combiner)} on each key of a map task"
            combiner = Step(steps.combine, does, python=True)
        stage = Stage(
            "map_reduce",
            mappers=(records.then(Step(steps.map, python=True)),),
            combiner=combiner,
            key=(KEY,),
            reducer=Step(steps.reduce, python=True),
            answers=Answers(
                mapper=calls,
                emits="the key and value of each pair that it yields",
                reducer=f"calls {name_of(job.reducer)} on each key and its values"
                + (f", in order of {name_of(job.order_by)}" if job.order_by else ""),
                output="the pairs that it yields, in order of their reducer's key",
            ),
        )
        return Flow(stage)

    @cached_property
    def _frames(self) -> Flow:
        return as_columns(self.pairs)

    def flow(self, views: Set[View]) -> Flow:
        return self._frames.then(convert(views, PAIR_COLUMNS, Typing()))


def python_records(table: Table) -> Flow:
    """A flow of `Records`. Those of a job are the very objects that it yielded."""
    return table.pairs if isinstance(table, JobTable) else records_of(table)


@dataclass(frozen=True)
class _Steps:
    job: Shipped[Job]

    def map(self, batches: Iterator[Records], context: Context) -> Iterator[Groups]:
        job, feed = self.job.load(context), Feed("mapper", batches)
        pairs = _mapped(job.mapper, feed, context)
        groups, held = Groups(job.order_by), 0
        with feed.blaming():
            while groups.add(islice(pairs, RECORDS_IN_A_BATCH)):
                held += RECORDS_IN_A_BATCH
                if groups.is_full(held, context):
                    yield groups
                    groups, held = Groups(job.order_by), 0
        yield groups

    def map_only(self, batches: Iterator[Records], context: Context) -> Iterator[Records]:
        feed = Feed("mapper", batches)
        pairs = _mapped(self.job.load(context).mapper, feed, context)
        with feed.blaming():
            yield from _in_batches(pairs)

    def combine(self, batches: Iterator[Groups], context: Context) -> Iterator[Groups]:
        combiner = self.job.load(context).combiner
        assert combiner
        emit = emitting(combiner)
        for groups in batches:
            feed = Feed("combiner", [Records(list(groups.values))], noun="key")
            combined = Groups(groups.order_by)
            with feed.blaming():
                values = map(iter, groups.values.values())
                combined.add(chain.from_iterable(map(emit, feed.records, values)))
            groups.values.clear()
            yield combined

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Records]:
        job = self.job.load(context)
        assert job.reducer
        emit, by = emitting(job.reducer), (KEY, ORDER) if job.order_by else (KEY,)
        current: list[Any] = []

        def calls() -> Iterator[Iterable[Any]]:
            for key, values in regroup(ranges, by):
                current.append(key)
                yield emit(key, values)
                current.clear()

        try:
            yield from _in_batches(chain.from_iterable(calls()))
        except (Exception, SystemExit) as error:
            if not current:
                raise
            raise failure("reducer", error, None, f"the key {shown(current[0])}") from error


def _mapped(mapper: Mapper, feed: Feed, context: Context) -> Iterator[Any]:
    emit = emitting(mapper)
    if context.skips:  # a record gives all its pairs or none
        whole = feed.sparing(lambda record: listed(emit(record)), context, list[Pair]())
        return chain.from_iterable(map(whole, feed.records))
    return chain.from_iterable(map(emit, feed.records))


def _in_batches(emitted: Iterator[Any]) -> Iterator[Records]:
    while pairs := listed(islice(emitted, RECORDS_IN_A_BATCH)):
        yield Records(pairs)


def name_of(function: Callable[..., Any]) -> str:
    return f"{getattr(function, '__name__', type(function).__name__)}()"


def require_function(role: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise UsageError(f"The {role} must be a function of ({', '.join(parameters)}).") from None
    except ValueError:
        pass  # a built-in that doesn't tell its signature
