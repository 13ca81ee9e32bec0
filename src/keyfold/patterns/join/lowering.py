"""From a join's node to its sides: frames that hold the key, and the views that they pass on."""

from collections.abc import Iterator, Mapping, Set
from functools import partial

import polars as pl

from keyfold.patterns.join.choice import StrategyChooser
from keyfold.patterns.join.keys import text_column, typed_column
from keyfold.patterns.join.rows import JoinType
from keyfold.plan.join import FILTERING, Join
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import (
    Frames,
    Step,
)
from keyfold.types.views import Form, View, keep, renamed


def lower(join: Join, driver: Driver, *inputs: Frames) -> Frames:
    first = join.keys[0]
    key_columns = {name(i): i for i in range(len(first)) for name in (typed_column, text_column)}
    key_columns |= {v.name: first.index(v.column) for v in sorted(join.views) if v.column in first}
    sides, sizes = [], []
    for number, flow in enumerate(inputs):
        origins = join.passed_on(number, join.views)
        for index, name in enumerate(join.keys[number]):
            origins[typed_column(index)] = View(name, Form.KEY)
            origins[text_column(index)] = View(name, Form.TEXT)
        only_keys = bool(number) and join.how in FILTERING
        sides.append(flow.then(Step(partial(_as_side, origins=origins, only_keys=only_keys))))
        share = len({view.column for view in origins.values()}) / (join.widths[number] or 1)
        sizes.append(int(join.sizes[number] * min(share, 1)))
    chooser = StrategyChooser(driver, JoinType(join.how, key_columns), join.strategy)
    return chooser.plan(sides, sizes).then(Step(partial(_as_result, views=join.views)))


def _as_side(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    origins: Mapping[str, View],
    only_keys: bool,
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        side = renamed(frame, origins)
        yield side.unique() if only_keys else side


def _as_result(
    frames: Iterator[pl.DataFrame], context: Context, *, views: Set[View]
) -> Iterator[pl.DataFrame]:
    return (keep(frame, views) for frame in frames)
