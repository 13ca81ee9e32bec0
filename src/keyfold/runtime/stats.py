"""The figures of a run, for `--stats` and `--report`."""

import time
from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, TypeVar

from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.stage import Step

B = TypeVar("B", bound=Sized)

STATS_FORMAT_VERSION = 1

_TOTALS = (
    "records_read",
    "records_shuffled",
    "records_written",
    "records_compiled",
    "bad_records",
    "blank_rows",
    "tasks_run",
    "tasks_reused",
)


@dataclass(eq=False)
class StageStats:
    name: str
    map_tasks: int = 0
    reduce_tasks: int = 0
    records_mapped: int = 0
    """What the mapper emitted. The combiner's saving is the difference to the next."""
    records_shuffled: int = 0
    bytes_shuffled: int = 0
    seconds: float = 0

    @property
    def label(self) -> str:
        return "map" if self.name == "map" else f"{self.name}: map"


@dataclass
class TaskSet:
    """The tasks of one flow. Those that reduce a stage may also map for the next."""

    origin: StageStats | str
    """The stage that they reduce, or else what they read."""
    mapping: StageStats | None
    splits: list[int]
    """Their sizes."""
    metrics: Counter[str] = field(default_factory=Counter)
    hot_keys: Counter[str] = field(default_factory=Counter)

    @property
    def reducing(self) -> StageStats | None:
        return self.origin if isinstance(self.origin, StageStats) else None

    @property
    def label(self) -> str:
        if self.reducing:
            return f"{self.reducing.name}: reduce"
        return self.mapping.label if self.mapping else "write"

    def add_time(self, seconds: float) -> None:
        if timed := self.reducing or self.mapping:
            timed.seconds = round(timed.seconds + seconds, 6)


class Stats:
    def __init__(self) -> None:
        self.metrics: Counter[str] = Counter()
        self.counters: Counter[str] = Counter()
        self.joins: list[str] = []
        """The strategy that each join came to use."""
        self.stages: list[StageStats] = []
        self.passes: list[TaskSet] = []
        self.timeline: list[tuple[str, float, float]] = []
        """Every task that ran, for `--report`: what it was for, its start and its end."""
        self._started = time.perf_counter()

    def begin(self, tasks: TaskSet) -> None:
        if tasks.mapping and tasks.mapping not in self.stages:
            self.stages.append(tasks.mapping)
        self.passes.append(tasks)

    def add(self, outcome: Outcome, seconds: float, to: TaskSet) -> None:
        self.metrics.update(outcome.metrics)
        self.metrics["tasks_reused" if outcome.reused else "tasks_run"] += 1
        self.counters.update(outcome.counters)
        to.metrics.update(outcome.metrics)
        to.metrics["records_left"] += sum(block.rows for block in outcome.blocks)
        to.metrics["records_left bytes"] += sum(block.size for block in outcome.blocks)
        to.hot_keys.update(outcome.hot_keys)
        if to.mapping:
            to.mapping.map_tasks += 1
            to.mapping.records_mapped += outcome.metrics["records_mapped"]
            to.mapping.records_shuffled += outcome.metrics["records_shuffled"]
        if to.reducing:
            if outcome.partition_size is not None:
                to.splits[to.metrics["tasks"]] = outcome.partition_size
            to.reducing.reduce_tasks += 1
        to.metrics["tasks"] += 1
        to.add_time(seconds)

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": STATS_FORMAT_VERSION,
            **{name: self.metrics[name] for name in _TOTALS},
            "bytes_shuffled": sum(stage.bytes_shuffled for stage in self.stages),
            "seconds": round(time.perf_counter() - self._started, 6),
            "counters": dict(sorted(self.counters.items())),
            "joins": self.joins,
            "stages": list(map(asdict, self.stages)),
        }


def count_records(name: str, key: tuple[str, ...] = ()) -> Step[B, B]:
    """A step that counts the records that pass it."""
    return Step(partial(_count, name=name, key=key))


def _count(
    batches: Iterator[B], context: Context, *, name: str, key: tuple[str, ...]
) -> Iterator[B]:
    for batch in batches:
        records = batch.count(b"\n") if isinstance(batch, bytes) else len(batch)
        context.outcome.metrics[name] += records
        if context.settings.meter:
            context.settings.meter(batch, name, key, context.outcome)
        yield batch
