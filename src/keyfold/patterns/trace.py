"""Tracing: every record of each thread of events in which something of interest happened."""

from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from keyfold.patterns.filter import holds
from keyfold.plan.secondary_sort import Trace
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.types.views import View, keep

_MEETS = "@meets"


def mapper(node: Trace, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    # A Python condition gives no answer for a bad record that is skipped.
    required = [*_names(node.key), *[_MEETS] * (node.having.placement == Placement.PYTHON)]
    for frame in frames:
        meets = holds(node.having, frame, context).alias(_MEETS)
        yield (
            keep(frame, [*node.views, *node.key, *node.order]).hstack([meets]).drop_nulls(required)
        )


def reducer(node: Trace, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    id = _names(node.key)
    for keys in ranges:
        met = pl.concat(frame.filter(_MEETS).select(id).unique() for frame in keys.frames())
        if met.is_empty():
            yield keep(next(keys.frames()).clear(), node.views)
            continue
        for frame in keys.sorted_frames(id + _names(node.order)):
            yield keep(frame.join(met, on=id, how="semi", maintain_order="left"), node.views)


def _names(views: Iterable[View]) -> tuple[str, ...]:
    return tuple(view.name for view in views)


def lower(node: Trace, driver: Driver, source: Frames) -> Frames:
    stage = Stage(
        "trace",
        mappers=(source.then(Step(partial(mapper, node), placement=node.having.placement)),),
        combiner=None,
        key=_names(node.key),
        reducer=Step(partial(reducer, node)),
        description=Description(
            mapper=f"marks the rows where {node.having}",
            emits=f"key: {', '.join(node.id)}; value: the row and its mark",
            reducer="keeps a key's rows if any of them is marked",
            output=f"those rows, by key and then in order of {', '.join(node.order_by) or 'input'}",
        ),
    )
    return Flow(stage)
