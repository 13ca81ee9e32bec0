"""From a join's node to its sides: frames that hold the key, and the views that they pass on."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial

import polars as pl

from keyfold.options import MB
from keyfold.patterns.join import cross
from keyfold.patterns.join.choice import StrategyChooser
from keyfold.patterns.join.keys import text_column, typed_column
from keyfold.patterns.join.rows import JoinType
from keyfold.plan.join import FILTERING, Join
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.lookalikes import MOST_KEYS, KeySample
from keyfold.runtime.stage import Frames, Step
from keyfold.types.objects import as_plain_text
from keyfold.types.views import Form, View, keep, renamed

_SMALL = 8 * MB
_KEYS_FROM_A_TASK, _PADDED_KEYS = 2000, 100


def lower(join: Join, driver: Driver, *inputs: Frames) -> Frames:
    first = join.keys[0]
    key_columns = {name(i): i for i in range(len(first)) for name in (typed_column, text_column)}
    key_columns |= {v.name: first.index(v.column) for v in sorted(join.views) if v.column in first}
    sides, sizes = [], []
    for number, flow in enumerate(inputs):
        origins = join.passed_on(number, join.views)
        for index, name in enumerate(join.keys[number]):
            origins[typed_column(index)] = View(name, Form.KEY)
            origins[text_column(index)] = View(name, join.text_form)
        only_keys = bool(number) and join.how in FILTERING
        side = flow.then(Step(partial(_as_side, origins=origins, only_keys=only_keys)))
        if join.how == "cross":
            sides.append(side)
            continue
        rows = MOST_KEYS if join.sizes[number] <= _SMALL else _KEYS_FROM_A_TASK
        sides.append(side.then(Step(partial(_sampled, keys=join.keys, number=number, rows=rows))))
        share = len({view.column for view in origins.values()}) / (join.widths[number] or 1)
        has_records = any(view.form == Form.RECORD for view in origins.values())
        sizes.append(int(join.sizes[number] * (1 if has_records else min(share, 1))))
    if join.how == "cross":
        return cross.join(driver, sides)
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


def _sampled(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    keys: Sequence[Sequence[str]],
    number: int,
    rows: int,
) -> Iterator[pl.DataFrame]:
    """The driver looks for near misses among each task's first keys, and its padded ones."""
    for frame in frames:
        for index, names in enumerate(zip(*keys, strict=True)):
            text, is_text = frame[text_column(index)], frame[typed_column(index)].dtype == pl.String
            some = as_plain_text(text.head(rows))
            if is_text and len(rest := frame[typed_column(index)].slice(rows)):
                padded = rest.filter(rest.str.ends_with(" ") | rest.str.starts_with(" "))
                some.append(padded.head(_PADDED_KEYS))
            context.outcome.key_samples.append(KeySample.of(names, number, some.unique(), is_text))
        rows = max(rows - frame.height, 0)
        yield frame


def _as_result(
    frames: Iterator[pl.DataFrame], context: Context, *, views: Set[View]
) -> Iterator[pl.DataFrame]:
    return (keep(frame, views) for frame in frames)
