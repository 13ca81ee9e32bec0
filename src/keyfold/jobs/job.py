"""A Python job as a stage: the user's mapper, combiner and reducer, each run by one step."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from keyfold.core.convert import Typing, convert
from keyfold.core.shuffle import KeyRange
from keyfold.core.stage import Answers, Flow, Stage, Step
from keyfold.core.table import Columns, Table, View
from keyfold.core.task import Context
from keyfold.errors import UsageError
from keyfold.jobs.blame import Feed, Records, failure, shown
from keyfold.jobs.groups import KEY, Groups, regroup
from keyfold.jobs.pairs import emitting, listed
from keyfold.jobs.records import PAIR_COLUMNS, RECORDS_IN_A_BATCH, as_columns, records_of
from keyfold.jobs.shipping import Shipped

Mapper = Callable[[Any], Iterable[Any] | None]
Reducer = Callable[[Any, Iterator[Any]], Iterable[Any] | None]


@dataclass(frozen=True)
class Job:
    mapper: Mapper
    combiner: Reducer | None
    reducer: Reducer | None

    def __post_init__(self) -> None:
        require_function("mapper", self.mapper, "record")
        for role, function in ("combiner", self.combiner), ("reducer", self.reducer):
            if function is not None:
                require_function(role, function, "key", "values")
        if self.combiner and not self.reducer:
            raise UsageError("A combiner only saves work for a reducer, and this job has none.")


class JobTable(Table):
    """The pairs that a job gives."""

    columns = Columns(PAIR_COLUMNS)
    shape = "pair"

    def __init__(self, source: Table, job: Job) -> None:
        self._source, self._job = source, job

    @cached_property
    def pairs(self) -> Flow:
        job, steps = self._job, _Steps(Shipped(self._job, "job"))
        records = python_records(self._source)
        calls = f"calls {name_of(job.mapper)} on each {self._source.shape}"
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
                reducer=f"calls {name_of(job.reducer)} on each key and its values",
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
        feed = Feed("mapper", batches)
        pairs = chain.from_iterable(map(emitting(self.job.load().mapper), feed.records))
        groups, held = Groups(), 0
        with feed.blaming():
            while groups.add(islice(pairs, RECORDS_IN_A_BATCH)):
                held += RECORDS_IN_A_BATCH
                if groups.is_full(held, context):
                    yield groups
                    groups, held = Groups(), 0
        yield groups

    def map_only(self, batches: Iterator[Records], context: Context) -> Iterator[Records]:
        feed = Feed("mapper", batches)
        pairs = chain.from_iterable(map(emitting(self.job.load().mapper), feed.records))
        with feed.blaming():
            yield from _in_batches(pairs)

    def combine(self, batches: Iterator[Groups], context: Context) -> Iterator[Groups]:
        combiner = self.job.load().combiner
        assert combiner
        emit = emitting(combiner)
        for groups in batches:
            feed, combined = Feed("combiner", [Records(list(groups.values))], noun="key"), Groups()
            with feed.blaming():
                values = map(iter, groups.values.values())
                combined.add(chain.from_iterable(map(emit, feed.records, values)))
            groups.values.clear()
            yield combined

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Records]:
        reducer = self.job.load().reducer
        assert reducer
        emit = emitting(reducer)
        current: list[Any] = []

        def calls() -> Iterator[Iterable[Any]]:
            for key, values in regroup(ranges):
                current.append(key)
                yield emit(key, values)
                current.clear()

        try:
            yield from _in_batches(chain.from_iterable(calls()))
        except (Exception, SystemExit) as error:
            if not current:
                raise
            raise failure("reducer", error, None, f"the key {shown(current[0])}") from error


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
