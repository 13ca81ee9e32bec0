"""The first records. It is map-only: tasks are taken in turn, until they have given enough.

How the scheduler stops them is in `runtime/limiting.py`.
"""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from keyfold.patterns import sort
from keyfold.plan.arranging import Limit, Sort
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.origins import stored_with_origins
from keyfold.runtime.stage import (
    Barrier,
    Description,
    Flow,
    Frames,
    Outline,
    Placement,
    Step,
    Stored,
)
from keyfold.types.objects import pickled, python_values
from keyfold.types.views import Form, View
from keyfold.wording import counted

if TYPE_CHECKING:
    from keyfold.udf.columnar import Pairs
    from keyfold.udf.failures import Records

_PAIR, _TEXT = View("pair", Form.WRITTEN), View("pair", Form.TEXT)


def first(frames: Frames, count: int) -> Frames:
    description = Description(
        mapper=f"stops reading once the tasks so far have given {counted(count, 'record')}",
        emits="those records, with no key",
    )
    return Flow(Barrier((frames,), Stored.frames, Outline("limit", (frames,), description), count))


def lower(limit: Limit, driver: Driver, source: Flow[Any]) -> Flow[Any]:
    if not limit.holds_pairs:
        stored = stored_with_origins(source, limit.columns.default.bad_records)
        return Flow(first(stored.inputs[0], limit.count).source, stored.steps)
    frames = source.then(Step(partial(_as_rows, with_text=not limit.ordered)))
    if not limit.ordered:
        by_text = Sort((), (), (), ties=(_TEXT,), limit=limit.count, views=frozenset({_PAIR}))
        frames = sort.lower(by_text, driver, frames)
    return first(frames, limit.count).then(Step(_as_pairs, placement=Placement.PYTHON))


def _as_rows(
    batches: Iterator["Records | Pairs"], context: Context, *, with_text: bool
) -> Iterator[pl.DataFrame]:
    def rows(pairs: list[Any]) -> pl.DataFrame:
        texts = {_TEXT.name: pl.Series(map(repr, pairs), dtype=pl.String)} if with_text else {}
        return pl.DataFrame({_PAIR.name: pickled(pairs), **texts})

    yield rows([])  # even a task without pairs leaves a block
    yield from (rows(list(batch)) for batch in batches)


def _as_pairs(frames: Iterator[pl.DataFrame], context: Context) -> Iterator["Records"]:
    from keyfold.udf.failures import Records

    return (Records(python_values(frame[_PAIR.name])) for frame in frames if frame.height)
