"""Tables of what Python functions give. Types depend on every batch, so a table takes two passes.

In the first, tasks store each batch in the types that its own values need. A stored frame also has
*notes*: empty columns whose names tell the driver what it must know of the values. From the
schemas alone, the driver then chooses the types to which the second pass converts.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from keyfold.compiler.layout import to_python
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Frames, Step, Stored
from keyfold.types.objects import (
    OBJECTS,
    are_small_numbers,
    column_of,
    common_type,
    pickled,
    python_values,
    without_numpy,
)
from keyfold.types.views import frame_of, written
from keyfold.udf.records import RECORDS_IN_A_BATCH

Cells = pl.Series | Sequence[Any]
"""The values of one column: compiled, as in `compiler.layout`, or as objects."""

_NOTE, _MAY_BE_FLOATS = "@note ", "may be floats: "


def stored_frame(
    columns: Mapping[str, Cells],
    height: int,
    context: Context,
    as_rows: Iterable[str] = (),
    notes: Iterable[str] = (),
) -> pl.DataFrame:
    """In the columns that are typed `as_rows` are, one fraction will make floats of all numbers."""
    made = {name: _column(cells, context) for name, cells in columns.items()}
    numbers = [_MAY_BE_FLOATS + name for name in as_rows if _may_be_floats(*made[name])]
    frame = frame_of({written(name): column for name, (column, _) in made.items()}, height)
    return with_notes(frame, [*notes, *numbers])


def with_notes(frame: pl.DataFrame, notes: Iterable[str]) -> pl.DataFrame:
    empty = pl.Series(dtype=pl.Null).clear(frame.height)
    return frame_of(frame.to_dict() | {_NOTE + note: empty for note in notes}, frame.height)


def first_note(schemas: Iterable[pl.Schema], start: str) -> str | None:
    """The rest of the first note that starts so."""
    names = (name for schema in schemas for name in schema)
    start = _NOTE + start
    return next((name.removeprefix(start) for name in names if name.startswith(start)), None)


def has_note(schema: pl.Schema, note: str) -> bool:
    return _NOTE + note in schema


def as_objects(cells: Cells, context: Context) -> Sequence[Any]:
    if not isinstance(cells, pl.Series):
        return cells
    if len(cells) > RECORDS_IN_A_BATCH:
        context.require_process()
    return list(to_python(cells))


def _column(cells: Cells, context: Context) -> tuple[pl.Series, Sequence[Any]]:
    """What `column_of` makes of the values, and the values themselves if they were objects."""
    if isinstance(cells, pl.Series) and _is_native(cells):
        return cells, ()
    values = as_objects(cells, context)
    return column_of(values), values


def _is_native(compiled: pl.Series) -> bool:
    if isinstance(compiled.dtype, pl.List):
        compiled = compiled.explode(empty_as_null=False)
    is_plain = bool(compiled.count()) and not compiled.dtype.is_nested()
    return is_plain and not (compiled.dtype == pl.Int64 and compiled.min() == -(2**63))


def _may_be_floats(column: pl.Series, values: Sequence[Any]) -> bool:
    if column.dtype == pl.Int64:
        return are_small_numbers([column.min(), column.max()])
    return column.dtype == OBJECTS and are_small_numbers(without_numpy(values))


def schemas_of(stored: Stored) -> list[pl.Schema]:
    return [block.schema for block in stored.blocks if block.schema is not None]


def names_in(schemas: Iterable[pl.Schema]) -> tuple[str, ...]:
    """In the order in which they first appear."""
    found = dict.fromkeys(name for schema in schemas for name in schema)
    return tuple(name.removeprefix(written("")) for name in found if not name.startswith(_NOTE))


def type_of(name: str, schemas: Iterable[pl.Schema]) -> pl.DataType:
    """The type that the column would have if all its values had been in one batch."""
    column = written(name)
    having = [schema for schema in schemas if schema.get(column, pl.Null) != pl.Null]
    dtype = common_type(schema[column] for schema in having)
    others = (schema for schema in having if schema[column] != pl.Float64)
    are_floats = dtype == OBJECTS and all(has_note(s, _MAY_BE_FLOATS + name) for s in others)
    return pl.Float64() if are_floats else dtype


def converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """To the type that `type_of` chose."""
    if (column.dtype == OBJECTS) == (dtype == OBJECTS):
        return column.cast(dtype)
    values = python_values(column)
    return pickled(values) if dtype == OBJECTS else pl.Series(values, dtype=dtype)


def in_types(
    frames: Frames,
    dtypes: Mapping[str, pl.DataType],
    convert: Callable[[pl.Series, pl.DataType], pl.Series] = converted,
) -> Frames:
    """The second pass. A column that a frame lacks is missing in its rows."""
    return frames.then(Step(partial(_in_types, dtypes=dtypes, convert=convert)))


def _in_types(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    dtypes: Mapping[str, pl.DataType],
    convert: Callable[[pl.Series, pl.DataType], pl.Series],
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        own, missing = frame.to_dict(), pl.Series(dtype=pl.Null).clear(frame.height)
        columns = {
            written(name): convert(own.get(written(name), missing), dtype)
            for name, dtype in dtypes.items()
        }
        yield frame_of(columns, frame.height)


def frames_of(stored: Stored) -> Frames:
    """There is at least one."""
    return (stored if stored.blocks else Stored.of(pl.DataFrame())).frames()
