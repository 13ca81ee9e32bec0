"""Filtering. It is map-only: each mapper keeps or drops its rows, and nothing is shuffled."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.computations import Computation
from keyfold.plan.nodes import Filter
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import fetch_late
from keyfold.runtime.stage import Frames, Step
from keyfold.types.views import keep


def mapper(
    node: Filter, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield keep(frame, node.views).filter(holds(node.condition, frame, context))


def holds(condition: Computation, frame: pl.DataFrame, context: Context) -> pl.Series:
    results = condition.evaluate(frame, context)
    if results.dtype != pl.Boolean and results.null_count() < len(results):
        raise TypeMismatch(f"The condition {condition} doesn't give true or false.")
    return results.cast(pl.Boolean)


def lower(node: Filter, driver: Driver, source: Frames) -> Frames:
    does = f"keeps the rows where {node.condition}"
    kept = source.then(Step(partial(mapper, node), does, node.condition.placement))
    return kept.then(Step(fetch_late)) if node.fetches else kept
