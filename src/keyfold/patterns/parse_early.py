"""Parsing numbers ahead of a shuffle, on the guess that every value is one. If not, text travels.

A number is never rejected, so its origin's column is free. Among floats it tells which were written
as integers, since the rows that remain after the shuffle may hold no others.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.nodes import ParseEarly
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.guesses import Guess
from keyfold.runtime.origins import origins_of
from keyfold.runtime.parsing import parsing, raised_guess
from keyfold.runtime.stage import Frames, Step
from keyfold.types.kinds import Cells, Integer, Kind, Reading, Real, are_small
from keyfold.types.views import Form, View, frame_of, written

_INTEGERS, _FLOATS, _TEXT = Guess(0, final=False), Guess(1, final=False), Guess(2, final=True)
_NEVER_REJECTED = (pl.Int32, pl.Int64, pl.Float32, pl.Float64)


def mapper(
    node: ParseEarly, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    position = next(context.guessing_steps)

    def parsed(frame: pl.DataFrame) -> pl.DataFrame:
        columns, nothing = frame.to_dict(), pl.Series(dtype=pl.Null).clear(frame.height)
        for name in node.names:
            column, marks, slot = columns[written(name)], None, (position, name)
            if column.dtype == pl.String:
                known = context.outcome.guesses.get(slot) or context.guesses.get(slot, _INTEGERS)
                cells = Cells(column, context.notation)
                guess, column, marks = _first_fit(cells, known.rung, padded=name not in node.ranked)
                raised_guess(context, slot, guess)
            if marks is None:
                marks = nothing if column.dtype in _NEVER_REJECTED else origins_of(frame, context)
            columns[written(name)], columns[View(name, Form.ORIGIN).name] = column, marks
        return frame_of(columns, frame.height)

    return map(parsed, frames)


def _first_fit(cells: Cells, rung: int, padded: bool) -> tuple[Guess, pl.Series, pl.Series | None]:
    """Floats come with their marks. Unless `padded`, 007 is a code, and stays text."""
    if rung <= _INTEGERS.rung and (found := _all_as(Integer(padded=padded), cells)):
        return _INTEGERS, found.values, None
    if rung <= _FLOATS.rung and (found := _all_as(Real(padded=padded), cells)):
        floats = found.values
        rows = (floats == floats.floor()).arg_true()
        if are_small(floats.gather(rows)):
            whole = Cells(cells.text.gather(rows).str.strip_chars(), cells.notation)
            marks = floats.is_null().scatter(rows, whole.cast(pl.Int64()).is_not_null())
            return _FLOATS, floats, marks
    return _TEXT, cells.text, None


def _all_as(kind: Kind, cells: Cells) -> Reading | None:
    """The first values can save parsing a whole batch in vain."""
    if len(kind.read(Cells(cells.text.head(10), cells.notation)).misfits):
        return None
    return None if len((found := kind.read(cells)).misfits) else found


def lower(node: ParseEarly, driver: Driver, source: Frames) -> Frames:
    dates = (v for v in node.views if v.form == Form.YEAR_FIRST and v.column in node.names)
    numbers = source.then(Step(partial(mapper, node), guesses=True))
    return numbers.then(parsing(dates, node.views, node.columns))
