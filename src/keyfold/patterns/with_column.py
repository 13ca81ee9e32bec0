"""Adding a column. It is map-only, and runs in one task with whatever is around it."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.nodes import WithColumn
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Frames, Step
from keyfold.types.views import written


def mapper(
    node: WithColumn, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.with_columns(node.value.evaluate(frame, context).alias(written(node.name)))


def lower(node: WithColumn, driver: Driver, source: Frames) -> Frames:
    return source.then(Step(partial(mapper, node), f"works out {node.name} as {node.value}"))
