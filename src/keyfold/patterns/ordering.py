"""Sorting rows by their content. The shuffle sorts, so the reducer only passes them on."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.nodes import SortByContent
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.views import Form, keep

_DESCRIPTION = Description("", "key: the whole row", "passes them on", "the rows in a fixed order")


def reducer(
    node: SortByContent, ranges: Iterator[KeyRange], context: Context
) -> Iterator[pl.DataFrame]:
    for keys in ranges:
        yield from (keep(frame, node.views) for frame in keys.sorted_frames(_key(node)))


def _key(node: SortByContent) -> tuple[str, ...]:
    return tuple(view.name for view in node.columns.views(Form.TEXT))


def lower(node: SortByContent, driver: Driver, source: Frames) -> Frames:
    return Flow(
        Stage("sort", (source,), None, _key(node), Step(partial(reducer, node)), _DESCRIPTION)
    )
