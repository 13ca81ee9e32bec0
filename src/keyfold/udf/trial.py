"""Trying a combiner on the mapper's real output."""

import io
import logging
import math
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from keyfold.errors import WrongCombiner
from keyfold.formats.lines import LONG_LINE
from keyfold.runtime import trail
from keyfold.udf import groupings
from keyfold.udf.attempts import Attempt
from keyfold.udf.diagnosis import Fault
from keyfold.udf.failures import RecordCursor, Records
from keyfold.udf.groupings import Grouping
from keyfold.udf.groups import ObjectGroups
from keyfold.udf.job import Job
from keyfold.udf.pairs import Emit, Pair, emitting
from keyfold.udf.serialization import AS_OBJECTS
from keyfold.wording import counted, shown

_RECORDS, _PAIRS, _KEYS, _VALUES = 20_000, 3_000, 30, 100
"""The commonest key is tried on all its values, and each other on so many."""
_MOST_REPEATED = 20_000
_SECONDS = 0.15
"""For mapping, and again for trying."""


def run(job: Job, batches: Iterable[Records]) -> str:
    sample = sorted(_sample(job, batches).values.items(), key=lambda item: -len(item[1]))
    deadline, tried = time.monotonic() + _SECONDS, list[int]()
    chosen = sample[: _KEYS // 2] + sample[_KEYS // 2 :: len(sample) * 2 // _KEYS + 1]
    for key, values in trail.following(chosen, _note):
        values = values[:_VALUES] if tried else _enough_to_answer(job, key, values, deadline)
        if fault := _fault(job, key, values):
            smallest = groupings.shrunk(values, partial(_fault, job, key), fault)
            raise WrongCombiner(smallest.message(fault.kind()))
        tried.append(len(values))
        if time.monotonic() > deadline:
            break
    if not tried:
        return "The combiner wasn't tried: the mapper gave no pair for the sample."
    some_keys, their_values = counted(len(tried), "key"), counted(sum(tried), "value")
    return f"The combiner kept the answer for {some_keys} with {their_values}."


def _note(group: tuple[Any, list[Any]]) -> trail.Note:
    return f"in the combiner or the reducer, on the key {shown(group[0])}", None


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


def _sample(job: Job, batches: Iterable[Records]) -> ObjectGroups:
    groups, emit, count, deadline = ObjectGroups(AS_OBJECTS), emitting(job.mapper), 0, None
    with closing(RecordCursor("mapper", batches)) as cursor, suppress(Exception, SystemExit):
        for record in islice(cursor.records, _RECORDS):
            deadline = deadline or time.monotonic() + _SECONDS
            with suppress(Exception, SystemExit):
                groups.add(pairs := _first_pairs(emit, record))
                count += len(pairs)
            if count >= _PAIRS or time.monotonic() > deadline:
                break
    return groups


def _first_pairs(emit: Emit, record: Any) -> list[Pair]:
    """The start of a very long line serves if it gives enough. All its words would fill memory."""
    if isinstance(record, str) and len(record) > LONG_LINE:
        with suppress(Exception):
            if len(pairs := AS_OBJECTS.listed(islice(emit(record[:LONG_LINE]), _PAIRS))) == _PAIRS:
                return pairs
    return AS_OBJECTS.listed(islice(emit(record), _PAIRS))


def _enough_to_answer(job: Job, key: Any, values: list[Any], deadline: float) -> list[Any]:
    """Below a reducer's threshold all answers are empty, so there the values are repeated."""
    more = values
    while len(more) <= _MOST_REPEATED and time.monotonic() < deadline:
        if Attempt(job, key, more, range(len(more))).answer:
            return more
        more = more * 2
    return values


def _fault(job: Job, key: Any, values: list[Any]) -> Fault | None:
    plain = Attempt(job, key, values, range(len(values)))
    for grouping in groupings.to_try(len(values)):
        combined = Attempt(job, key, values, grouping)
        if not combined.calls:
            return None  # it fails on the mapper's own values, as the job will show
        differs = plain.distance(combined) > groupings.ROUNDING
        if combined.other_keys or (differs and _is_sure(job, key, values, grouping)):
            return Fault(plain, combined)
    return None


def _is_sure(job: Job, key: Any, values: list[Any], grouping: Grouping) -> bool:
    """A suspicion must also hold where sums are exact, and however the last digits fall."""
    attempt = partial(Attempt, job, key, groupings.on_a_grid(values))
    plain, combined = attempt(range(len(values))), attempt(grouping)
    if any(first.distance(attempt(first.grouping)) for first in [plain, combined] * 5):
        return False  # its answers are random
    nudged = [attempt(grouping, sign * 1e-14) for sign in (-1, 1)]
    noise = max(filter(math.isfinite, [0, *map(combined.distance, nudged)]))
    return min(map(plain.distance, [combined, *nudged])) > max(groupings.ROUNDING, 10 * noise)
