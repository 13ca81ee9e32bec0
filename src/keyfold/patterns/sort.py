"""Total-order sort. The shuffle cuts the keys into ranges, and each reducer sorts one of them.

A row's key ends with its position in the input. So equal rows keep their order, and even a value
that most rows have is spread over ranges of equal size.
"""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.patterns.positions import with_positions
from keyfold.plan.arranging import Sort
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.row_bytes import packed_texts, sortable_bytes, unpacked_texts
from keyfold.types.views import View, keep

_KEY, _TEXTS = "@order", "@texts"
_BATCH = 30_000
"""Unpacking more rows at a time would only take more memory."""


def mapper(
    sort: Sort, shuffled: Set[View], frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for frame, positions in with_positions(frames, context):
        parts = [*(frame[view.name] for view in sort.key), positions]
        key = sortable_bytes(parts, descending=[*sort.key.values(), False])
        yield keep(frame, shuffled).with_columns(key.alias(_KEY))


def combiner(
    limit: int, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    return (frame.bottom_k(limit, by=_KEY) if frame.height > limit else frame for frame in frames)


def reducer(sort: Sort, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for keys in ranges:  # no two rows have one key, so each range fits in memory
        for frame in keys.frames():
            rows = sorted_by(frame.rechunk(), [_KEY])
            yield from (_unpacked(sort, some) for some in [*rows.iter_slices(_BATCH)] or [rows])


def _packing(
    sort: Sort, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    """Each text takes 16 bytes or more, and is moved by itself. As one value, a row is cheaper."""
    names = [view.name for view in sorted(sort.views)]
    for frame in frames:
        texts = {n: frame[name] for n, name in enumerate(names) if frame[name].dtype == pl.String}
        if len(texts) > 2:
            packed = packed_texts([*texts.values()]).alias(" ".join(map(str, [_TEXTS, *texts])))
            others = frame.drop(column.name for column in texts.values())
            frame = others.with_columns(packed)
        yield frame


def _unpacked(sort: Sort, frame: pl.DataFrame) -> pl.DataFrame:
    """The packed column's name tells which views it holds."""
    names = [view.name for view in sorted(sort.views)]
    for column in (column for column in frame if column.name.startswith(_TEXTS)):
        frame = frame.hstack(
            unpacked_texts(column, [names[int(n)] for n in column.name.split()[1:]])
        )
    return keep(frame, sort.views)


def lower(sort: Sort, driver: Driver, source: Frames) -> Frames:
    shown = [*sort.key] if driver.options.shows_records else []
    columns = zip(sort.by, sort.descending, strict=True)
    by = [name + " descending" * descends for name, descends in columns]
    then = "the row's text" if sort.ties else "its position"
    mapped, combine = source.then(Step(partial(mapper, sort, sort.views.union(shown)))), None
    if sort.limit is not None:
        combine = Step(partial(combiner, sort.limit), f"keeps the first {sort.limit:,} of a batch")
    elif not driver.options.shows_records:
        mapped = mapped.then(Step(partial(_packing, sort)))
    stage = Stage(
        "sort",
        mappers=(mapped,),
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
