"""Exploding lists into rows. It is map-only, and runs in one task with whatever is around it."""

from collections.abc import Iterator
from functools import partial

import msgspec
import polars as pl

from keyfold.formats.json_decoding import as_standard
from keyfold.options import KB, MB
from keyfold.patterns.list_items import Items, ListReader
from keyfold.plan.explode import Explode
from keyfold.runtime.blocks import footprint
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.origins import origins_of
from keyfold.runtime.parsing import parsing
from keyfold.runtime.stage import Frames, Step
from keyfold.types.objects import to_json
from keyfold.types.views import Form, View, frame_of, written

_IN_A_BATCH, _LONG_RECORD = 32 * MB, 1 * KB
_unparsed_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def mapper(
    node: Explode, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    reader = ListReader(node.column, node.columns.parsing_of(node.column).bad_records, context)
    return (part for frame in frames for part in _exploded(node, frame, reader, context))


def _exploded(
    node: Explode, frame: pl.DataFrame, reader: ListReader, context: Context
) -> Iterator[pl.DataFrame]:
    sources = node.sources(node.views)
    items = {lists: reader.items(frame, lists) for lists in sorted(set(sources.values()))}
    repeated = {v.name: _passed_on(node, v, frame) for v in sorted(node.views - sources.keys())}
    new: dict[str, pl.Series] = {}
    for view, lists in sources.items():
        if view.form == Form.ORIGIN:  # by which a record that is now several rows is counted once
            repeated[view.name] = origins_of(frame, context)
        elif view.form == Form.RECORD:
            new[view.name] = _as_records(node.column, items[lists])
        elif written(view.column) not in new:
            new[written(view.column)] = reader.column(items[lists], view.column)
    owners = next(iter(items.values())).owners
    size = min(max(context.settings.memory_budget // 2, MB), _IN_A_BATCH)
    step = size * frame.height // (footprint(frame_of(repeated, frame.height)) + 1) + 1
    for start in range(0, len(owners) or 1, step):
        rows = owners.slice(start, step)
        columns = {name: column.gather(rows) for name, column in repeated.items()}
        yield frame_of(columns | {n: own.slice(start, step) for n, own in new.items()}, len(rows))


def _as_records(name: str, items: Items) -> pl.Series:
    return pl.Series([to_json({name: item}) for item in items.values], dtype=pl.String)


def _passed_on(node: Explode, view: View, frame: pl.DataFrame) -> pl.Series:
    """A long record of JSON Lines loses the list, or each of its items would carry all others."""
    column, place = frame[view.name], node.columns.parsing_of(view.column).in_record
    if not (view.form == Form.RECORD and place and node.place and place.side == node.place.side):
        return column
    if not len(long := (column.str.len_bytes() > _LONG_RECORD).arg_true()):
        return column
    records = map(_unparsed_fields, map(as_standard, column.gather(long).cast(pl.Binary)))
    rest = ({key: own[key] for key in own if key not in node.place.keys} for own in records)
    return column.clone().scatter(long, [msgspec.json.encode(own).decode() for own in rest])


def lower(node: Explode, driver: Driver, source: Frames) -> Frames:
    does = f"gives a row for each item of {node.column}"
    made = (view for view in node.views if node.is_of_items(view) and view.form != Form.ORIGIN)
    rows = source.then(Step(partial(mapper, node), does, guesses=True))
    return rows.then(parsing(made, node.views, node.columns))
