"""Windows: the shuffle brings each key's rows together, and the reducer puts them in order.

The new columns are then worked out in the reducer's task, for all keys of a frame at once.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.options import KB
from keyfold.plan.secondary_sort import Window
from keyfold.runtime.blocks import concat
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange, size_of
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.objects import as_plain_text
from keyfold.types.views import keep, written
from keyfold.wording import in_units, printable, shown

_ALWAYS_FITS = 256 * KB
"""However small the budget, so little is no reason to stop a job."""


def mapper(
    node: Window, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    return (keep(frame, {*node.views, *node.uses}) for frame in frames)


def reducer(node: Window, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
    for keys in ranges:
        _require_fit(node, keys)
        rows = concat(keys.sides[0])
        if by := [view.name for view in (*node.key, *node.order)]:
            rows = rows.sort(by, nulls_last=True, maintain_order=True)
        numbers = pl.zeros(rows.height, pl.UInt32, eager=True)
        if node.per:
            numbers = pl.DataFrame([rows[view.name] for view in node.key]).to_struct().rle_id()
        yield rows.with_columns(numbers.alias(written(node.key_number)))


def _require_fit(node: Window, keys: KeyRange) -> None:
    """The shuffle has cut every range that is too large, but for those of one key."""
    size = size_of(keys.sides)
    limit = max(keys.memory_budget, keys.context.settings.largest_key, _ALWAYS_FITS)
    count = sum(block.rows for block in keys.sides[0])
    if size <= limit or count == 1:
        return
    whose, advice = "a window without `per`", "name a key with `per`"
    if node.per:
        first = next(block for block in keys.sides[0] if block.rows).frame().head(1)
        values = (as_plain_text(first[view.name])[0] for view in node.key)
        parts = ("is missing" if value is None else f"= {shown(value)}" for value in values)
        whose = "the key " + ", ".join(map("{} {}".format, map(printable, node.per), parts))
        advice = "filter that key out, add a column such as the day to `per`"
    raise KeyfoldError(
        f"The {count:,} rows of {whose} don't fit in memory. They take {in_units(size)}, and a "
        f"task may load {in_units(limit)}.\nGive more --memory or fewer --workers, {advice}, or "
        "select fewer columns."
    )


def lower(node: Window, driver: Driver, source: Frames) -> Frames:
    order = ", ".join(node.order_by) or ("their text" if node.order else "input")
    stage = Stage(
        "window",
        mappers=(source.then(Step(partial(mapper, node))),),
        combiner=None,
        key=tuple(view.name for view in node.key),
        reducer=Step(partial(reducer, node)),
        description=Description(
            mapper="takes each row's key",
            emits=f"key: {', '.join(node.per) or 'the same for every row'}; value: the row",
            reducer=f"holds each key's rows in order of {order}, to work out columns over them",
            output="every row, by key and then in that order"
            + f", with {', '.join(node.adds)}" * bool(node.adds),
        ),
    )
    return Flow(stage)
