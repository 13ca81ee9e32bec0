"""Finding the file and line of a record that turns out to be bad in another task than read it.

Such a record carries its origin: one number that holds the serial of the task that read it, its
position in that task's split, and its file's notation of numbers. If the record is rejected, the
driver reads that split again.
"""

import copy
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, cast

import polars as pl

from keyfold.errors import KeyfoldError, Place
from keyfold.options import BadRecordPolicy
from keyfold.runtime.blocks import BlockStore
from keyfold.runtime.context import Context, TaskSettings
from keyfold.runtime.skipped import ORIGIN
from keyfold.runtime.stage import Frames, Split, Step, stored_first
from keyfold.runtime.task import Task
from keyfold.runtime.verify import Verifier
from keyfold.types.numerals import NOTATIONS, Notation
from keyfold.types.views import ROW

_PER_RECORD, _PER_TASK = 8, 2**36
_STORED = "@origin"


def origins_of(frame: pl.DataFrame, context: Context) -> pl.Series:
    """They are missing if the frame wasn't read from the input by this task."""
    if not (context.locate and ROW in frame.columns):
        return pl.repeat(None, frame.height, dtype=pl.Int64, eager=True)
    if context.origins is not None:
        return context.origins.gather(frame[ROW])
    first = context.serial * _PER_TASK + context.rows_before * _PER_RECORD
    return frame[ROW].cast(pl.Int64) * _PER_RECORD + (first + NOTATIONS.index(context.notation))


def notations_of(origins: pl.Series) -> Notation | pl.Series:
    """The one that they share, or else an index of `NOTATIONS` for each."""
    indexes = origins & (_PER_RECORD - 1)
    if indexes.min() != indexes.max():
        return indexes.fill_null(0)
    return NOTATIONS[cast(int, indexes.min() or 0)]


def untraced(origins: pl.Series, row: int) -> Place | None:
    """A place for a task to report, which the driver turns into the real one."""
    return None if origins[row] is None else _untraced(origins, row)


def _untraced(origins: pl.Series, row: int) -> Place:
    return Place("", origins[row] + 1, "", unit=ORIGIN)


def stored_with_origins(flow: Frames, policy: BadRecordPolicy | None) -> Frames:
    """Store a flow, such that later steps can name and skip its records as if just read."""
    stored = stored_first(flow.then(Step(_with_origins)))
    return stored.then(Step(partial(_as_if_read, policy=policy)))


def _with_origins(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    for frame in frames:
        is_from_a_file = context.locate and ROW in frame.columns and frame.height
        yield frame.hstack([origins_of(frame, context).alias(_STORED)]) if is_from_a_file else frame


def _as_if_read(
    frames: Iterator[pl.DataFrame], context: Context, *, policy: BadRecordPolicy | None
) -> Iterator[pl.DataFrame]:
    context.outcome.skipped.policy = policy or context.outcome.skipped.policy
    for frame in frames:
        if _STORED in frame.columns:
            origins = context.origins = frame[_STORED]
            context.locate = partial(_untraced, origins)
            context.notation = NOTATIONS[origins[0] % _PER_RECORD if len(origins) else 0]
            frame = frame.with_row_index(ROW).drop(_STORED)
        yield frame


def _shifted(firsts: list[int], shifts: list[int], origins: pl.Series) -> pl.Series:
    if not origins.count():
        return origins
    scans = pl.Series(firsts).search_sorted(origins.fill_null(2**62) // _PER_TASK, "right") - 1
    return origins + pl.Series(shifts).gather(scans) * _PER_TASK


class Origins:
    """The splits that a run has read, by their tasks' serials."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._scans = scratch, [Verifier([])]
        self._adopted = set[Verifier]()

    def register(self, splits: Sequence[Split[Any]]) -> Verifier:
        last = self._scans[-1]
        self._scans.append(Verifier(splits, last.first_serial + len(last.splits)))
        return self._scans[-1]

    @property
    def scans(self) -> list[Verifier]:
        return self._scans[1:]

    def adopt(self, scans: Sequence[Verifier]) -> Callable[[pl.Series], pl.Series]:
        """Register those of another run. It gives a function from that run's origins to ours."""
        shifts = []
        for scan in scans:
            own = next((each for each in self._scans if each.splits is scan.splits), None)
            if own is None:
                own, last = copy.copy(scan), self._scans[-1]
                own.first_serial = last.first_serial + len(last.splits)
                self._scans.append(own)
                self._adopted.add(own)
            shifts.append(own.first_serial - scan.first_serial)
        return partial(_shifted, [scan.first_serial for scan in scans], shifts)

    def traced(self, place: Place | None) -> Place | None:
        return next(self.trace([place.line])) if place and place.unit == ORIGIN else place

    def trace(self, lines: Iterable[int]) -> Iterator[Place]:
        """The real places for the lines of untraced ones, which must ascend."""
        for serial, origins in groupby((line - 1 for line in lines), lambda n: n // _PER_TASK):
            scan = self._scans[bisect_right(self._scans, serial, key=lambda s: s.first_serial) - 1]
            positions = deque(origin % _PER_TASK // _PER_RECORD for origin in origins)
            count = len(positions)
            try:
                places = self._read_again(scan.splits[serial - scan.first_serial], positions)
            except KeyfoldError:
                if scan not in self._adopted:
                    raise
                yield from [Place("", 0, "")] * count  # a cache outlasts its files
            else:
                yield from map(scan.from_the_top, places)

    def _read_again(self, split: Split[Any], positions: deque[int]) -> list[Place]:
        places = []

        def locate(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[bytes]:
            while positions and (frame := next(frames, None)) is not None:
                assert context.locate
                while positions and (row := positions[0] - context.rows_before) < frame.height:
                    places.append(context.locate(row))
                    positions.popleft()
            yield from ()

        task = Task(split, (Step(locate),), TaskSettings(0, {}, BadRecordPolicy()), {}, 1)
        if failure := task.run(BlockStore(self._scratch)).failure:
            raise failure
        return places + [Place("", 0, "")] * len(positions)  # the file has changed meanwhile
