"""The figures of a run. Only accepted outcomes count, so a rerun counts once."""

import time
from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from keyfold.core.stage import Step
from keyfold.core.task import Context, Outcome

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


class Stats:
    def __init__(self) -> None:
        self.tallies: Counter[str] = Counter()
        self.counters: Counter[str] = Counter()
        self.joins: list[str] = []
        """The strategy that each join came to use."""
        self._stages: list[StageStats] = []
        self._started = time.perf_counter()

    def begin(self, stage: StageStats) -> StageStats:
        if stage not in self._stages:
            self._stages.append(stage)
        return stage

    def add(
        self,
        outcome: Outcome,
        seconds: float,
        mapping: StageStats | None,
        reducing: StageStats | None,
    ) -> None:
        """Count a task. One that reduces a stage may also map for the next."""
        self.tallies.update(outcome.tallies, bad_records=outcome.skipped.count)
        self.tallies["tasks_reused" if outcome.reused else "tasks_run"] += 1
        self.counters.update(outcome.counters)
        if mapping:
            mapping.map_tasks += 1
            mapping.records_mapped += outcome.tallies["records_mapped"]
            mapping.records_shuffled += outcome.tallies["records_shuffled"]
        if reducing:
            reducing.reduce_tasks += 1
        if timed := reducing or mapping:
            timed.seconds = round(timed.seconds + seconds, 6)

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": STATS_FORMAT_VERSION,
            **{name: self.tallies[name] for name in _TOTALS},
            "bytes_shuffled": sum(stage.bytes_shuffled for stage in self._stages),
            "seconds": round(time.perf_counter() - self._started, 6),
            "counters": dict(sorted(self.counters.items())),
            "joins": self.joins,
            "stages": list(map(asdict, self._stages)),
        }


def tally(name: str) -> Step:
    """A step that counts the records that pass it."""
    return Step(partial(_tally, name=name))


def _tally(batches: Iterator[Sized], context: Context, *, name: str) -> Iterator[Sized]:
    for batch in batches:
        context.outcome.tallies[name] += len(batch)
        yield batch
