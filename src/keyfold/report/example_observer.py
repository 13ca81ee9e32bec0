"""An observer that takes chosen records through a flow, and notes what they become."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import Place
from keyfold.report.batches import Batch, InputBatch, MapOutput, keys_of
from keyfold.runtime import samples
from keyfold.runtime.blocks import BlockStore, MemoryBudget, concat
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.driver import Driver
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.observer import Observer, Selection
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Flow, InputFormat, Stage, Step
from keyfold.runtime.task import Task
from keyfold.udf.pairs import snapshot

_KEYS_FOLLOWED = 3

Chosen = Mapping[int, Sequence[Sequence[int]]]
"""By the id of a scan, the rows of its first batch for each map task."""

ByTask = dict[tuple[int, int], list[Batch]]
"""By input and task. A task that runs again replaces its batches."""


@dataclass
class StageLog:
    """What happened in one stage, to the keys that were followed."""

    stage: Stage[Any]
    keys: dict[tuple[int, int], list[Any]] = field(default_factory=dict)
    """Of all that the mappers emitted."""
    followed: list[Any] = field(default_factory=list)
    mapped: ByTask = field(default_factory=dict)
    combined: ByTask = field(default_factory=dict)
    received: ByTask = field(default_factory=dict)
    reduced: ByTask = field(default_factory=dict)
    shuffled: MapOutput | None = None
    """One of the mappers' batches, unless they are frames."""


class Detail(Enum):
    KEYS = "what the first mappers emit, after which it raises FirstShuffle"
    RESULT = "the result for all keys"
    EVERY_STEP = "all that becomes of a few keys"


class FirstShuffle(Exception):
    pass


class ExampleObserver(Observer):
    def __init__(self, real: Driver, chosen: Chosen, detail: Detail) -> None:
        self._real, self._chosen, self._detail = real, chosen, detail
        self.places: dict[tuple[int, int], Callable[[], Place | None]] = {}
        self.logs: list[StageLog] = []
        self._mapping: dict[Stage[Any], StageLog] = {}

    def result(self, flow: Flow[Any]) -> pl.DataFrame | bytes:
        here = _ThisThread(
            replace(self._real.options, check=False, partitions=2), self._real.scratch
        )
        blocks = list(self._real.uncounted(self, here).stream(flow))
        are_frames = any(block.schema is not None for block in blocks)
        return concat(blocks) if are_frames else b"".join(block.data() for block in blocks)

    def select(self, scan: InputFormat[Any]) -> Selection:
        def pick(batches: Iterator[Any], context: Context) -> Iterator[Any]:
            wanted = tasks[context.number]
            for number, batch in enumerate(batches):
                if not isinstance(batch, pl.DataFrame | InputBatch):  # a whole file is a document
                    yield from [batch] * (number in wanted)
                    continue
                rows, context.lines = [row for row in wanted if row < len(batch)], None
                if isinstance(batch, pl.DataFrame):
                    locate: Callable[[int], Place | None] = partial(replace(context).place, batch)
                    yield batch[rows] if rows else batch.clear()
                else:
                    locate = batch.locate
                    yield batch.take(rows)
                self.places.update({(id(scan), row): partial(locate, row) for row in rows})
                if len(batch) or isinstance(batch, pl.DataFrame):  # else it only names its file
                    return

        tasks = self._chosen[id(scan)]
        return [samples.first_split(scan)] * len(tasks), Step(pick)

    def before_stage(self, stage: Stage[Any]) -> Stage[Any]:
        if self._detail == Detail.RESULT:
            return stage
        log = StageLog(stage)
        mappers = (
            m.then(Step(partial(_only_followed_keys, log, n))) for n, m in enumerate(stage.mappers)
        )
        combiner = stage.combiner and _noting(stage.combiner, log.combined)
        reducer = _noting(stage.reducer, log.reduced)
        reducer = replace(reducer, run=partial(_receiving, log, reducer.run))
        observed = replace(
            stage, mappers=tuple[Flow[Any], ...](mappers), combiner=combiner, reducer=reducer
        )
        self._mapping[observed] = log
        return observed

    def after_shuffle(self, stage: Stage[Any]) -> None:
        if stage in self._mapping:
            self.logs.append(self._mapping[stage])
        if self._detail == Detail.KEYS:
            raise FirstShuffle


def _only_followed_keys(
    log: StageLog, side: int, batches: Iterator[pl.DataFrame | MapOutput], context: Context
) -> Iterator[pl.DataFrame | MapOutput]:
    keys = log.keys[side, context.number] = []
    noted = log.mapped[side, context.number] = []
    for batch in batches:
        keys += (own := keys_of(batch, log.stage.readable_key))
        for key in own:  # mrjob's keys may be lists, which no set can hold
            if len(log.followed) < _KEYS_FOLLOWED and key not in log.followed:
                log.followed.append(key)
        if isinstance(batch, pl.DataFrame):
            batch = batch.filter(pl.Series([key in log.followed for key in own], dtype=pl.Boolean))
        else:
            batch = log.shuffled = batch.only(log.followed)
        noted.append(_copy(batch))
        yield batch


def _noting(step: Step[Any, Any], by_task: ByTask) -> Step[Any, Any]:
    def run(batches: Iterator[Any], context: Context) -> Iterator[Batch]:
        noted = by_task[0, context.number] = []
        for batch in step.run(batches, context):
            noted.append(_copy(batch))
            yield batch

    return replace(step, run=run)


def _receiving(
    log: StageLog,
    reduce: Callable[..., Iterator[Batch]],
    ranges: Iterator[KeyRange],
    context: Context,
) -> Iterator[Batch]:
    held, like = list(ranges), log.shuffled
    for side in range(len(log.stage.mappers)):
        log.received[side, context.number] = [
            batch
            for keys in held
            for batch in (keys.frames(side) if like is None else [_copy(like.received(keys))])
        ]
    return reduce(iter(held), context)


def _copy(batch: Batch) -> Batch:
    """The next step may empty a batch of pairs, or change their values."""
    return batch if isinstance(batch, pl.DataFrame | bytes) else list(map(snapshot, batch))


class _ThisThread(Engine):
    def split_size(self, input_size: int, python: bool) -> int:
        return samples.SIZE

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        yield from (task.run(BlockStore(self.scratch, MemoryBudget(sys.maxsize))) for task in tasks)

    def close(self) -> None:
        pass
