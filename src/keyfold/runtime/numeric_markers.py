"""`--null 1.1` also names `1.10`, but only in a column of numbers. All its rows decide that."""

from collections.abc import Hashable, Iterator, Sequence

import polars as pl

from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess
from keyfold.runtime.parsing import raised_guess
from keyfold.types.kinds import Cells, Real
from keyfold.types.nulls import without_numbers

_NUMBERS, _TEXT = Guess(0, final=False), Guess(1, final=True)


def mapper(
    names: Sequence[str], null: tuple[str, ...], frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    position = next(context.guessing_steps)

    def marked(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(
            _marked(frame[name], null, (position, name), context) for name in names
        )

    return map(marked, frames)


def _marked(text: pl.Series, null: tuple[str, ...], slot: Hashable, context: Context) -> pl.Series:
    if _TEXT in (context.guesses.get(slot), context.outcome.guesses.get(slot)):
        return text
    cells = Cells(text, context.notation)
    if len(Real(padded=True).read(cells).misfits):
        raised_guess(context, slot, _TEXT)
        return text
    # A batch without another spelling of a marker is the same either way, and needn't wait.
    new = without_numbers(cells, null)
    return text if new is cells or raised_guess(context, slot, _NUMBERS) else new.text
