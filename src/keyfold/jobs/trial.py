"""Trying a combiner on the mapper's real output, and explaining what is wrong with it."""

import io
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from statistics import fmean
from typing import Any

from keyfold.errors import WrongCombiner, excerpt, first_line
from keyfold.jobs import keys, laws
from keyfold.jobs.blame import Records, shown
from keyfold.jobs.groups import Groups
from keyfold.jobs.job import Job
from keyfold.jobs.laws import Grouping, alike, numbers_in
from keyfold.jobs.pairs import Pair, emitting, listed, taken

_RECORDS, _PAIRS, _KEYS, _VALUES = 20_000, 3_000, 30, 100
"""The commonest key is tried on all its values, and each other on so many."""
_SECONDS = 0.15
"""For mapping, and again for trying."""

SKIP_IT = "To run the job as it is, add --no-check. To leave the combiner out, add --no-combiner."
_MENDS = {
    "changes the key": "Yield the key that it was given. Change keys in the mapper or reducer.",
    "changes the shape of the values": "Let the mapper yield the shape that the combiner does, "
    "such as (value, 1). A combiner may run never, or on its own output.",
    "drops values too early": "Test a threshold in the reducer only: a combiner sees just a part.",
    "leads to a count of groups, not of values": "Yield 1 from the mapper, and take sum(values) in "
    "place of len(values).",
    "leads to a mean of means, or of other partial results": "Emit the sum and the count: yield "
    "(value, 1) from the mapper, add up both parts in the combiner, and divide in the reducer.",
    "changes the answer": "Its output must serve wherever its input does. Yield a partial state, "
    "and finish it in the reducer.",
}
_KEY, _SHAPE, _THRESHOLD, _COUNT, _MEAN, _OTHER = _MENDS


def run(job: Job, batches: Iterable[Records]) -> str:
    sample = sorted(_sample(job, batches).values.items(), key=lambda item: -len(item[1]))
    deadline, tried = time.monotonic() + _SECONDS, list[int]()
    for key, values in sample[: _KEYS // 2] + sample[_KEYS // 2 :: len(sample) * 2 // _KEYS + 1]:
        values = values[:_VALUES] if tried else values
        if fault := _fault(job, key, values):
            raise WrongCombiner(laws.shrunk(values, partial(_fault, job, key), fault).message())
        tried.append(len(values))
        if time.monotonic() > deadline:
            break
    if not tried:
        return "The combiner wasn't tried: the mapper gave no pair for the sample."
    counted = f"{len(tried):,} key{'s' * (len(tried) > 1)} with {sum(tried):,} value"
    return f"The combiner kept the answer for {counted}{'s' * (sum(tried) > 1)}."


@contextmanager
def unobserved() -> Iterator[None]:
    """Nothing is printed or logged, and a breakpoint gets no input to wait for."""
    streams, level = (sys.stdin, sys.stdout, sys.stderr), logging.root.manager.disable
    sys.stdin, sys.stdout, sys.stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in streams)
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)
        sys.stdin, sys.stdout, sys.stderr = streams


def _sample(job: Job, batches: Iterable[Records]) -> Groups:
    groups, emit, count, deadline = Groups(), emitting(job.mapper), 0, None
    with suppress(Exception, SystemExit):
        for record in islice(chain.from_iterable(batch.items for batch in batches), _RECORDS):
            deadline = deadline or time.monotonic() + _SECONDS
            with suppress(Exception, SystemExit):
                groups.add(pairs := listed(islice(emit(record), _PAIRS)))
                count += len(pairs)
            if count >= _PAIRS or time.monotonic() > deadline:
                break
    return groups


@dataclass(frozen=True)
class _Raised:
    kind: str
    problem: str


class _Attempt:
    """One way to take a key's values through the job."""

    def __init__(self, job: Job, key: Any, values: list[Any], grouping: Grouping, nudge: float = 1):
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
            self.answer = _Raised(type(error).__name__, first_line(error))

    def _place(self, value: Any) -> bytes:
        assert self.job.order_by
        return keys.encode_all([keys.admit(self.job.order_by(value))])[0]

    def _call(self, function: Any, values: list[Any]) -> list[Pair]:
        return listed(emitting(function)(self.key, map(taken, values)))

    def _through(self, grouping: Grouping) -> list[Any]:
        values = []
        for part in grouping:
            if isinstance(part, int):
                values.append(self.values[part])
            elif given := self._through(part.parts):
                self.calls.append((given, pairs := self._call(self.job.combiner, given)))
                values += laws.with_floats([value for _, value in pairs], lambda x: x * self._nudge)
        return values

    @property
    def other_keys(self) -> list[Any]:
        own = self.key
        return [k for _, pairs in self.calls for k, _ in pairs if k is not own and k != own]


@dataclass(frozen=True)
class _Fault:
    plain: _Attempt
    combined: _Attempt

    def message(self) -> str:
        kind, values = self._kind(), list(map(shown, self.plain.values))
        lines = {
            "key": shown(self.plain.key),
            "values": excerpt(", ".join(values)),
            "grouped as": excerpt(laws.described(self.combined.grouping, values)),
            "it yields": _pairs([pair for _, pairs in self.combined.calls for pair in pairs]),
            "without it": _pairs(self.plain.answer),
            "with it": _pairs(self._real_answer()),
        }
        table = "".join(f"  {label + ':':<13}{text}\n" for label, text in lines.items())
        return f"The combiner {kind}.\n{table}{_MENDS[kind]}\n{SKIP_IT}"

    def _real_answer(self) -> Any:
        """The reducer would get the key that the combiner made."""
        combined = self.combined
        if not combined.other_keys or not combined.reduced:
            return combined.answer
        values = combined.reduced
        return _Attempt(combined.job, combined.other_keys[0], values, range(len(values))).answer

    def _kind(self) -> str:
        plain, combined = self.plain, self.combined
        made = [value for _, pairs in combined.calls for _, value in pairs]
        if combined.other_keys:
            return _KEY
        if any(isinstance(attempt.answer, _Raised) for attempt in (plain, combined)) or (
            set(map(_shape, made)) - set(map(_shape, plain.values))
        ):
            return _SHAPE
        if any(not pairs for _, pairs in combined.calls):
            return _THRESHOLD
        calls = [(a.reduced, a.answer) for a in (plain, combined)]
        for kind, statistic in (_COUNT, len), (_MEAN, _mean):
            for some in calls, combined.calls:
                if len(plain.values) > 1 and all(_gives(statistic, *call) for call in some):
                    return kind
        return _OTHER


def _fault(job: Job, key: Any, values: list[Any]) -> _Fault | None:
    """A suspicion must also hold where sums are exact, and however the last digit falls."""
    plain = _Attempt(job, key, values, range(len(values)))
    for grouping in laws.groupings(len(values)):
        combined = _Attempt(job, key, values, grouping)
        if not combined.calls:
            return None  # it fails on the mapper's own values, as the job will show
        if combined.other_keys or (
            _differ(plain, combined) and _is_sure(job, key, laws.on_a_grid(values), grouping)
        ):
            return _Fault(plain, combined)
    return None


def _differ(a: _Attempt, b: _Attempt) -> bool:
    if isinstance(a.answer, _Raised) or isinstance(b.answer, _Raised):
        return type(a.answer) is not type(b.answer)
    try:
        return not alike(a.answer, b.answer)
    except Exception:  # objects that can't be compared prove nothing
        return False


def _is_sure(job: Job, key: Any, values: list[Any], grouping: Grouping) -> bool:
    attempt = partial(_Attempt, job, key, values)
    plain, combined = attempt(range(len(values))), attempt(grouping)
    is_random = any(
        _differ(first, attempt(first.grouping)) for first in (plain, combined) for _ in range(5)
    )
    nudged = (attempt(grouping, 1 + sign * 1e-13) for sign in (-1, 1))
    return not is_random and all(_differ(plain, other) for other in (combined, *nudged))


def _shape(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_shape, value))
    return float if isinstance(value, int) else type(value)


def _mean(values: list[Any]) -> float:
    return fmean(list(numbers_in(values)) or [float("nan")])


def _gives(statistic: Callable[[list[Any]], float], values: list[Any], pairs: list[Pair]) -> bool:
    wanted, given = statistic(values), numbers_in([value for _, value in pairs])
    return any(abs(number - wanted) <= 0.051 for number in given)  # it may be rounded


def _pairs(answer: Any) -> str:
    if isinstance(answer, _Raised):
        return f"{answer.kind}: {answer.problem}"
    return excerpt(", ".join(map(shown, answer))) or "nothing"
