"""Total-order sort. The shuffle cuts the keys into ranges, and each reducer sorts one of them.

A row's key ends with its position in the input. So equal rows keep their order, and even a value
that most rows have is spread over ranges of equal size.
"""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.plan.arranging import Sort
from keyfold.plan.nodes import SortByContent
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.views import Form, View, keep

_KEY = "@order"
_ROWS_IN_A_TASK = 2**40


def mapper(
    sort: Sort, shuffled: Set[View], frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    start = context.number * _ROWS_IN_A_TASK
    for frame in frames:
        positions = pl.int_range(start, start := start + frame.height, dtype=pl.UInt64, eager=True)
        parts = [*(frame[view.name] for view in sort.key), positions]
        yield keep(frame, shuffled).with_columns(_as_bytes(parts, [*sort.key.values(), False]))


def combiner(
    limit: int, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    return (frame.bottom_k(limit, by=_KEY) if frame.height > limit else frame for frame in frames)


def reducer(sort: Sort, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for keys in ranges:  # no two rows have one key, so each range fits in memory
        yield from (keep(sorted_by(frame, [_KEY]), sort.views) for frame in keys.frames())


def _as_bytes(parts: list[pl.Series], descending: list[bool]) -> pl.Series:
    """Bytes that ascend as the rows should, which is how Polars sorts by several columns itself.

    It has no public way to invert text. The shuffle only compares them, and they are never output.
    """
    encoded = pl.DataFrame(parts)._row_encode(
        descending=descending, nulls_last=[True] * len(parts), output="binary"
    )
    return encoded.alias(_KEY)


def lower(sort: Sort | SortByContent, driver: Driver, source: Frames) -> Frames:
    if isinstance(sort, SortByContent):
        sort = Sort((), (), (), ties=tuple(sort.columns.views(Form.TEXT)), views=sort.views)
    shows_records = driver.options.explain or bool(driver.options.report)
    shown = [*sort.key] if shows_records else []
    columns = zip(sort.by, sort.descending, strict=True)
    by = [name + " descending" * descends for name, descends in columns]
    then = "the row's text" if sort.ties else "its position"
    combine = None
    if sort.limit is not None:
        combine = Step(partial(combiner, sort.limit), f"keeps the first {sort.limit:,} of a batch")
    stage = Stage(
        "sort",
        mappers=(source.then(Step(partial(mapper, sort, sort.views.union(shown)))),),
        combiner=combine,
        key=(_KEY,),
        reducer=Step(partial(reducer, sort)),
        description=Description(
            mapper="takes each row's key",
            emits=f"key: {', then '.join([*by, then])}; value: the row",
            reducer="sorts one range of keys; a sample of them decides the ranges",
            output="the rows in order of their keys, with missing values last",
        ),
        stands_for=tuple(view.name for view in shown),
    )
    return Flow(stage)
