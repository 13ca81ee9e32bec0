"""Top-k: each mapper keeps its best k, the combiner does the same, and a reducer ranks them."""

from collections.abc import Iterator
from functools import partial, reduce

import polars as pl

from keyfold.plan.computations import Computation
from keyfold.plan.nodes import RANK, Top
from keyfold.runtime.blocks import compacted, footprint
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import fetch_late
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Placement, Stage, Step
from keyfold.types.views import renamed, written

_SCORE = "@score"
_MOST_HELD = 10_000


def mapper(top: Top, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    for frame in frames:
        if isinstance(top.by, Computation):
            frame = frame.hstack([top.by.evaluate(frame, context).alias(_SCORE)])
        yield _best(top, frame)


def combiner(top: Top, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    """The rows of many groups are passed on, or they would be sorted again with every batch."""
    best = None
    for frame in frames:
        best = frame if best is None else _merged(top, best, frame)
        if best.height > max(top.k, _MOST_HELD):
            yield best
            best = None
    if best is not None:
        yield best


def reducer(top: Top, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for keys in ranges:
        frames = keys.frames()
        best = reduce(partial(_merged, top), frames, _best(top, next(frames)))
        ranks = best.select(_rank(top).alias(written(RANK)))
        yield ranks.hstack(renamed(best, top.passed_on(top.views)).get_columns())


def _merged(top: Top, earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
    """The few rows that remain of each frame must not keep all its text alive."""
    best = _best(top, earlier.vstack(later))
    return compacted(best, footprint(best))


def _best(top: Top, frame: pl.DataFrame) -> pl.DataFrame:
    """The sort is stable and frames come in input order, so the earlier record wins a tie."""
    by = ([view.name for view in top.ranking] or [_SCORE]) + [view.name for view in top.ties]
    scores = frame[by[0]]
    wanted = scores.is_not_null()
    if not top.per and len(scores) > 2 * top.k:  # most rows needn't be sorted
        best = scores.bottom_k(top.k) if top.smallest else scores.top_k(top.k)
        worst = best.drop_nulls().sort(descending=top.smallest).head(1)
        if len(worst):
            wanted = scores <= worst if top.smallest else scores >= worst
    ranked = frame.filter(wanted).sort(
        [*(view.name for view in top.key), *by],
        descending=[False] * len(top.per) + [not top.smallest] * len(by),
        nulls_last=True,
        maintain_order=True,
    )
    return ranked.filter(_rank(top) <= top.k)


def _rank(top: Top) -> pl.Expr:
    """From 1 in each group of a sorted frame. `over` would take seconds with many groups."""
    row = pl.int_range(pl.len())
    starts = (view.expr.ne_missing(view.expr.shift()) for view in top.key)
    return row + 1 - (row * pl.any_horizontal(False, *starts)).cum_max()


def lower(top: Top, driver: Driver, source: Frames) -> Frames:
    if isinstance(top.by, Computation):
        measure, placement = str(top.by), top.by.placement
    else:
        measure, placement = ", ".join(top.by), Placement.ANY_THREAD
    mapped = source.then(Step(partial(mapper, top), placement=placement))
    best = f"the {top.k} rows with the {'least' if top.smallest else 'greatest'} {measure}"
    groups = ", ".join(top.per)
    stage = Stage(
        "top",
        mappers=(mapped.then(Step(fetch_late)) if top.fetches else mapped,),
        combiner=Step(partial(combiner, top), "keeps the best of a task's batches"),
        key=tuple(view.name for view in top.key),
        reducer=Step(partial(reducer, top)),
        description=Description(
            mapper=f"keeps {best}" + f", for each {groups}" * bool(groups),
            emits=f"key: {groups or 'the same for every row'}; value: the row",
            reducer="keeps the best of each key, and ranks them",
            output="the rank and the row, in order of key and rank",
        ),
    )
    return Flow(stage)
