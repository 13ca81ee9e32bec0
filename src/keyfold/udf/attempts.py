"""A key's values, taken through the combiner in some grouping, and then through the reducer."""

import math
from dataclasses import dataclass
from typing import Any

from keyfold.udf import groupings, keys
from keyfold.udf.groupings import Grouping
from keyfold.udf.job import Job
from keyfold.udf.pairs import Pair, emitting, snapshot
from keyfold.udf.serialization import AS_OBJECTS
from keyfold.wording import first_line


@dataclass(frozen=True)
class Failed:
    kind: str
    problem: str


class Attempt:
    def __init__(self, job: Job, key: Any, values: list[Any], grouping: Grouping, nudge: float = 0):
        self.job, self.key, self.values, self.grouping = job, key, values, grouping
        self._nudge = nudge
        self.calls: list[tuple[list[Any], list[Pair]]] = []
        """What the combiner was given each time, and what it gave."""
        self.reduced: list[Any] = []
        try:
            self.reduced = self._through(grouping)
            ordered = sorted(self.reduced, key=self._place) if job.order_by else self.reduced
            self.answer: Any = self._call(job.reducer, ordered) if ordered else []
        except (Exception, SystemExit) as error:
            self.answer = Failed(type(error).__name__, first_line(error))

    def _place(self, value: Any) -> bytes:
        assert self.job.order_by
        return keys.encode_all([keys.admit(self.job.order_by(value))])[0]

    def _call(self, function: Any, values: list[Any]) -> list[Pair]:
        return AS_OBJECTS.listed(emitting(function)(self.key, map(snapshot, values)))

    def _through(self, grouping: Grouping) -> list[Any]:
        values = []
        for part in grouping:
            if isinstance(part, int):
                values.append(self.values[part])
            elif given := self._through(part.parts):
                self.calls.append((given, pairs := self._call(self.job.combiner, given)))
                values += groupings.with_floats([value for _, value in pairs], self._nudged)
        return values

    def _nudged(self, number: float) -> float:
        """Up and down by turns, which shows how far rounding can carry."""
        return number * (1 + self._nudge * (-1 if len(self.calls) % 2 else 1))

    def distance(self, other: "Attempt") -> float:
        if isinstance(self.answer, Failed) or isinstance(other.answer, Failed):
            return 0 if type(self.answer) is type(other.answer) else math.inf
        try:
            return groupings.distance(self.answer, other.answer)
        except Exception:  # objects that can't be compared prove nothing
            return 0

    @property
    def other_keys(self) -> list[Any]:
        own = self.key
        return [k for _, pairs in self.calls for k, _ in pairs if k is not own and k != own]
