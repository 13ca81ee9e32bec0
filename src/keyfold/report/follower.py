"""An observer that takes chosen records through a flow, and notes what they become."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import Place
from keyfold.report.batches import Batch, keys_of, pairs_of
from keyfold.runtime import samples
from keyfold.runtime.blocks import BlockStore, MemoryBudget, concat
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.driver import Driver
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.observer import Observer, Selection
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Flow, Scan, Stage, Step
from keyfold.runtime.task import Task
from keyfold.udf.columnar import KEY
from keyfold.udf.groups import ORDER, Groups, regroup

_KEYS_FOLLOWED = 3

Chosen = Mapping[int, Sequence[Sequence[int]]]
"""By the id of a scan, the rows of its first batch for each map task."""

ByTask = dict[tuple[int, int], list[Batch]]
"""By input and task. A task that runs again replaces its batches."""


@dataclass
class Seen:
    """What happened in one stage, to the keys that were followed."""

    stage: Stage[Any]
    keys: dict[tuple[int, int], list[Any]] = field(default_factory=dict)
    """Of all that the mappers emitted."""
    followed: list[Any] = field(default_factory=list)
    mapped: ByTask = field(default_factory=dict)
    combined: ByTask = field(default_factory=dict)
    received: ByTask = field(default_factory=dict)
    reduced: ByTask = field(default_factory=dict)


class Aim(Enum):
    KEYS = "what the first mappers emit, after which it raises FirstShuffle"
    RESULT = "the result for all keys"
    STORY = "all that becomes of a few keys"


class FirstShuffle(Exception):
    pass


class Follower(Observer):
    def __init__(self, real: Driver, chosen: Chosen, aim: Aim) -> None:
        self._real, self._chosen, self._aim = real, chosen, aim
        self.places: dict[tuple[int, int], Callable[[], Place | None]] = {}
        self.seen: list[Seen] = []
        self._mapping: dict[Stage[Any], Seen] = {}

    def result(self, flow: Flow[Any]) -> pl.DataFrame:
        here = _ThisThread(
            replace(self._real.options, check=False, partitions=2), self._real.scratch
        )
        return concat(self._real.uncounted(self, here).stream(flow))

    def select(self, scan: Scan[Any]) -> Selection:
        def pick(batches: Iterator[Any], context: Context) -> Iterator[Any]:
            wanted = tasks[context.number]
            for number, batch in enumerate(batches):
                if not isinstance(batch, pl.DataFrame):  # a whole file is one document
                    yield from [batch] * (number in wanted)
                    continue
                rows, context.lines = [row for row in wanted if row < batch.height], None
                for row in rows:
                    self.places[id(scan), row] = partial(replace(context).place, batch, row)
                yield batch[rows] if rows else batch.clear()
                return

        tasks = self._chosen[id(scan)]
        return [samples.first_split(scan)] * len(tasks), Step(pick)

    def before_stage(self, stage: Stage[Any]) -> Stage[Any]:
        if self._aim == Aim.RESULT:
            return stage
        seen = Seen(stage)
        mappers = (m.then(Step(partial(_thinned, seen, n))) for n, m in enumerate(stage.mappers))
        combiner = stage.combiner and _noting(stage.combiner, seen.combined)
        reducer = _noting(stage.reducer, seen.reduced)
        reducer = replace(reducer, run=partial(_receiving, seen, reducer.run))
        tapped = replace(
            stage, mappers=tuple[Flow[Any], ...](mappers), combiner=combiner, reducer=reducer
        )
        self._mapping[tapped] = seen
        return tapped

    def after_shuffle(self, stage: Stage[Any]) -> None:
        if stage in self._mapping:
            self.seen.append(self._mapping[stage])
        if self._aim == Aim.KEYS:
            raise FirstShuffle


def _thinned(seen: Seen, side: int, batches: Iterator[Batch], context: Context) -> Iterator[Batch]:
    """Only a few keys go on. Compiled pairs become Python's, so the user's own functions run."""
    keys = seen.keys[side, context.number] = []
    noted = seen.mapped[side, context.number] = []
    for batch in batches:
        keys += (own := keys_of(batch, seen.stage.readable_key))
        seen.followed = list(dict.fromkeys([*seen.followed, *own]))[:_KEYS_FOLLOWED]
        if isinstance(batch, pl.DataFrame):
            batch = batch.filter(pl.Series([key in seen.followed for key in own], dtype=pl.Boolean))
        else:
            pairs, batch = pairs_of(batch), Groups(getattr(batch, "order_by", None))
            batch.add(pair for pair in pairs if pair[0] in seen.followed)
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
    seen: Seen, reduce: Callable[..., Iterator[Batch]], ranges: Iterator[KeyRange], context: Context
) -> Iterator[Batch]:
    held = list(ranges)
    for side in range(len(seen.stage.mappers)):
        seen.received[side, context.number] = [
            b for keys in held for b in _batches(keys, side, seen.stage)
        ]
    return reduce(iter(held), context)


def _batches(keys: KeyRange, side: int, stage: Stage[Any]) -> Iterator[Batch]:
    if not stage.reducer.calls_python:
        yield from keys.frames(side)
        return
    groups, is_ordered = Groups(), ORDER in (keys.sides[0][0].schema or ())
    groups.values = {k: list(v) for k, v in regroup(keys, (KEY, ORDER) if is_ordered else (KEY,))}
    yield groups


def _copy(batch: Batch) -> Batch:
    """A combiner empties the groups that it is given."""
    if not isinstance(batch, Groups):
        return batch
    copy = Groups()
    copy.add(pairs_of(batch))
    return copy


class _ThisThread(Engine):
    def split_size(self, input_size: int, python: bool) -> int:
        return samples.SIZE

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        yield from (task.run(BlockStore(MemoryBudget(sys.maxsize), self.scratch)) for task in tasks)

    def close(self) -> None:
        pass
