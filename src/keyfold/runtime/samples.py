"""Small parts of the input, to try a job on."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from keyfold.options import MB
from keyfold.runtime.blocks import groups_by_size
from keyfold.runtime.context import Context
from keyfold.runtime.observer import Observer, Selection
from keyfold.runtime.stage import InputFormat, InTurn, Split, Step

SIZE = 1 * MB
ROWS = 10_000


def first_split(scan: InputFormat[Any]) -> Split[Any]:
    return scan.splits(SIZE, shared=True)[0]


def for_trials(splits: Sequence[Split[Any]]) -> list[Split[Any]]:
    """From the start, and from the middle."""
    starts = sorted({0, len(splits) // 2})
    return [InTurn(groups_by_size([*splits[n:], *splits[:n]], SIZE)[0]) for n in starts if splits]


class FirstRows(Observer):
    """Flows run with all that they depend on, but on the start of each input only."""

    def select(self, scan: InputFormat[Any]) -> Selection:
        return [first_split(scan)], Step(_first_rows)


def _first_rows(frames: Iterator[Any], context: Context) -> Iterator[Any]:
    wanted = ROWS
    for frame in frames:
        if not isinstance(frame, pl.DataFrame):  # what a survey has found
            yield frame
            return
        context.lines = None
        yield frame.head(wanted)
        if (wanted := wanted - frame.height) <= 0:
            return
