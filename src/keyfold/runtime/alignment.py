"""Making each split start where the one before it ended.

Only the first wrong start can be corrected for sure. But a task that starts inside a record mostly
finds the true records before its end, so that end is a good guess at the next start. All wrong
starts are therefore corrected at once, and the new outcomes are verified like the first.
"""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import Any

from keyfold.formats.reader import Extent
from keyfold.runtime.context import Outcome
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.stage import Split

Run = Callable[[Iterable[int]], Generator[Outcome]]
"""Runs the splits of these indexes."""

_MOST_GUESSES = 2
"""After so many corrections, a split waits for a start that is sure. So the work stays linear."""
_ROUNDS, _LEAST_WAITING = 8, 256
"""Outcomes wait behind a wrong start, and take up space, but only those of a part of the job."""


def start_after(previous: Extent | None, split: Split[Any]) -> int | None:
    """Where a split must start, unless that doesn't depend on the one before it."""
    return previous.end if _goes_on(split) and previous and previous.file else None


def _goes_on(split: Split[Any]) -> bool:
    """With the file of the split before it."""
    return isinstance(split, SpanSplit) and bool(split.span.start)


def starts_at(start: int | None, outcome: Outcome) -> bool:
    return start is None or bool(outcome.extent and outcome.extent.start == start)


def aligned(splits: list[Any], run: Run) -> Generator[Outcome]:
    """An outcome with the right start for each split, in order. It corrects `splits` meanwhile."""
    waiting, previous = dict[int, Outcome](), None
    with closing(run(range(len(splits)))) as first_tries:
        for index, outcome in enumerate(first_tries):
            if not waiting and starts_at(start_after(previous, splits[index]), outcome):
                previous = outcome.extent
                yield outcome
                continue
            waiting[index] = outcome
            if len(waiting) >= max(len(splits) // _ROUNDS, _LEAST_WAITING):
                for outcome in _corrected(waiting, previous, splits, run):
                    previous = outcome.extent
                    yield outcome
    yield from _corrected(waiting, previous, splits, run)


def _corrected(
    waiting: dict[int, Outcome], previous: Extent | None, splits: list[Any], run: Run
) -> Iterator[Outcome]:
    """It empties `waiting`, whose first outcome follows `previous`."""
    first, suspects, tries = min(waiting, default=0), set(waiting), Counter[int]()
    given: dict[int, int | None] = {}  # a task that can't open its file reports no start
    while waiting:
        start = start_after(previous, splits[first])
        if starts_at(start, waiting[first]) or given.get(first) == start:
            previous = waiting[first].extent
            yield waiting.pop(first)
            first += 1
            continue
        starts, queue = {first: start}, deque(sorted({first + 1, *suspects}))
        while queue:
            index = queue.popleft()
            if index in starts or index not in waiting or tries[index] >= _MOST_GUESSES:
                continue
            end = _likely_end(splits[index - 1], waiting[index - 1], starts.get(index - 1))
            if _goes_on(splits[index]) and not starts_at(end, waiting[index]):
                starts[index] = end
                queue.appendleft(index + 1)
        for index, start in starts.items():
            splits[index] = splits[index].starting_at(start)
            waiting[index].blocks.clear()
        with closing(run(list(starts))) as outcomes:
            waiting.update(zip(starts, outcomes, strict=True))
        given |= starts
        tries.update(starts.keys())
        suspects = {index + 1 for index in starts}


def _likely_end(split: Split[Any], outcome: Outcome, new_start: int | None) -> int | None:
    """None if its task didn't get that far."""
    if not (isinstance(split, SpanSplit) and split.span.stop):
        return None
    if new_start and new_start >= split.span.stop:  # it lies within one record
        return new_start
    end = outcome.extent.end if outcome.extent and outcome.extent.file else 0
    return end if end >= split.span.stop else None
