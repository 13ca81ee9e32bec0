"""The records of `map` and `flat_map` as a table, shaped as `from_data` would shape them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.errors import KeyfoldError
from keyfold.formats.text import LINE
from keyfold.plan.python_nodes import PAIR_COLUMNS
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Frames, Step, Stored
from keyfold.types.columns import Shape
from keyfold.types.objects import OBJECTS, pickled, python_values
from keyfold.types.views import written
from keyfold.udf import tables
from keyfold.udf.columnar import Pairs
from keyfold.udf.failures import Records
from keyfold.udf.tables import Cells
from keyfold.wording import shown

_ROWS, _OTHERS, _PAIRS = "rows, such as ", "no rows, such as ", "pairs"
_KEY, _VALUE = PAIR_COLUMNS


def to_frames(batches: Iterator[Records | Pairs], context: Context) -> Iterator[pl.DataFrame]:
    for batch in filter(len, batches):
        if isinstance(batch, Pairs) and (parts := _in_bulk(batch.values)):
            first = next(layout.to_python(batch.values.head(1)))
        else:
            records = [record for _, record in batch]
            parts, first = _taken_apart(records), records[0]
        if isinstance(first, dict):
            yield tables.stored_frame(parts, len(batch), context, parts, [_ROWS + shown(first)])
        else:
            notes = [_OTHERS + shown(first), *[_PAIRS] * (_KEY in parts)]
            yield tables.stored_frame(parts, len(batch), context, notes=notes)


def _in_bulk(records: pl.Series) -> dict[str, Cells] | None:
    if not isinstance(records.dtype, pl.Struct):
        return {_VALUE: records}
    fields = records.struct.unnest().to_dict()
    if list(fields) == layout.field_names(PAIR_COLUMNS):
        return dict(zip(PAIR_COLUMNS, fields.values(), strict=True))
    is_a_row = layout.mark_of(records.dtype) == "{"
    return layout.container_of(list(fields), fields.values()) if is_a_row else None


def _taken_apart(records: Sequence[Any]) -> dict[str, Cells]:
    kinds = set(map(type, records))
    if not any(issubclass(kind, dict) for kind in kinds):
        if kinds == {tuple} and set(map(len, records)) == {2}:
            return dict(zip(PAIR_COLUMNS, zip(*records, strict=True), strict=True))
        return {_VALUE: records}
    if not all(issubclass(kind, dict) for kind in kinds):
        first = {isinstance(record, dict): record for record in reversed(records)}
        raise _mixed(shown(first[True]), shown(first[False]))
    names = dict.fromkeys(chain.from_iterable(records))
    for name in (name for name in names if not isinstance(name, str)):
        row = next(row for row in records if name in row)
        raise KeyfoldError(
            f"A dict is a row, so its keys must be text, unlike {shown(name)} in {shown(row)}.\n"
            'To keep it whole, put it in a field: {"counts": ...}.'
        )
    return {name: [row.get(name) for row in records] for name in names}


def _mixed(row: str, other: str) -> KeyfoldError:
    return KeyfoldError(
        f"These records make no table: {row} is a row, and {other} is not.\n"
        "Give a dict for every record, or for none. To leave records out, use flat_map or filter."
    )


def columns_of(schemas: Sequence[pl.Schema]) -> tuple[tuple[str, ...], Shape]:
    row, other = (tables.first_note(schemas, note) for note in (_ROWS, _OTHERS))
    if other is None:
        return tables.names_in(schemas), "row"
    if row is not None:
        raise _mixed(row, other)
    if all(tables.has_note(schema, _PAIRS) for schema in schemas):
        return PAIR_COLUMNS, "pair"
    return (LINE if _type_of_records(schemas) == pl.String else _VALUE,), "line"


def _type_of_records(schemas: Sequence[pl.Schema]) -> pl.DataType:
    has_pairs = any(tables.has_note(schema, _PAIRS) for schema in schemas)
    return OBJECTS if has_pairs else tables.type_of(_VALUE, schemas)


def typed(stored: Stored, names: Sequence[str], shape: Shape) -> Frames:
    schemas, frames = tables.schemas_of(stored), tables.frames_of(stored)
    if shape == "line":
        frames = frames.then(Step(partial(_whole_records, name=names[0])))
        return tables.in_types(frames, {names[0]: _type_of_records(schemas)})
    return tables.in_types(frames, {name: tables.type_of(name, schemas) for name in names})


def _whole_records(
    frames: Iterator[pl.DataFrame], context: Context, *, name: str
) -> Iterator[pl.DataFrame]:
    """Some batches may have held only pairs, though others don't."""
    for frame in frames:
        records = frame.get_column(written(_VALUE), default=pl.Series())
        if tables.has_note(frame.schema, _PAIRS):
            halves = (python_values(frame[written(half)]) for half in PAIR_COLUMNS)
            records = pickled(list(zip(*halves, strict=True)))
        yield records.to_frame(written(name))
