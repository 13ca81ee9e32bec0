"""Trying a user's aggregate: its answer mustn't depend on how the values are cut into parts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import WrongCombiner
from keyfold.patterns.states import States, Statistic
from keyfold.runtime.context import Context
from keyfold.udf import groupings
from keyfold.udf.groupings import Combined, Grouping
from keyfold.wording import excerpt, shown

_ROWS, _VALUES = 10_000, 1000
_TOLERANCE = 1e-7
"""A state in Polars can't be nudged to see how far its rounding carries."""


def run(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    statistics: Sequence[Statistic],
) -> Iterator[bytes]:
    sample = pl.DataFrame()
    for frame in frames:
        sample = pl.concat([sample, frame.head(_ROWS)], how="diagonal")
        if sample.height >= _ROWS:
            break
    for name, aggregate, view in statistics if sample.height else ():
        states = States((), [(name, aggregate, view)])
        column = states.values(sample)[0].gather_every(sample.height // _VALUES + 1)
        fault, rows = partial(_fault, name, states, column), list(range(len(column)))
        if found := fault(rows):
            raise WrongCombiner(groupings.shrunk(rows, fault, found))
        yield f"The aggregate {name!r} kept its answer for {len(rows):,} values.".encode()


def _fault(name: str, states: States, column: pl.Series, rows: list[int]) -> str | None:
    values = column.gather(rows)
    exact = pl.Series(
        values.name, groupings.on_a_grid(values.to_list()), values.dtype, strict=False
    )
    whole = [Combined(range(len(rows)))]
    for grouping in groupings.to_try(len(rows)):
        answers = [_answer(states, values, way) for way in (whole, grouping)]
        exactly = (_answer(states, exact, way) for way in (whole, grouping))
        if groupings.distance(*answers) <= _TOLERANCE or groupings.distance(*exactly) <= _TOLERANCE:
            continue
        texts = list(map(shown, values))
        return (
            f"The aggregate {name!r} depends on how its values are combined.\n"
            f"  grouped as:  {excerpt(groupings.described(grouping, texts))}\n"
            f"  in one part: {shown(answers[0])}\n"
            f"  in these:    {shown(answers[1])}\n"
            "merge() must give what partial() would give for all the values. For a mean, keep the "
            "sum and the count.\nTo run the job as it is, add --no-check."
        )
    return None


def _answer(states: States, values: pl.Series, grouping: Grouping) -> Any:
    def state(parts: Grouping) -> pl.DataFrame:
        rows = [part for part in parts if isinstance(part, int)]
        return states.partial(values.gather(rows).to_frame()) if rows else merged(parts)

    def merged(parts: Grouping) -> pl.DataFrame:
        each = (state([part] if isinstance(part, int) else part.parts) for part in parts)
        return states.merge(pl.concat(each, how="vertical_relaxed"))

    return states.finish(merged(grouping))[0].to_list()[0]
