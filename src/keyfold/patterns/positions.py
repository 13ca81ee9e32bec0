"""Row positions, by which a reducer can restore the order of the input."""

from collections.abc import Iterator

import polars as pl

from keyfold.runtime.context import Context

_ROWS_IN_A_TASK = 2**40


def with_positions(
    frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[tuple[pl.DataFrame, pl.Series]]:
    """Positions rise from task to task, with gaps, so no task has to count the rows before it."""
    start = context.number * _ROWS_IN_A_TASK
    for frame in frames:
        yield frame, pl.int_range(start, start + frame.height, dtype=pl.UInt64, eager=True)
        start += frame.height
