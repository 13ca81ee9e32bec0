"""`map_batches`: a user's function from a frame to a table."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.collected import as_collected
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Frames, Stored
from keyfold.types import widening
from keyfold.types.objects import OBJECTS, column_of
from keyfold.types.views import View, frame_of, renamed, written
from keyfold.udf import tables
from keyfold.udf.failures import InvalidOutput, reporting
from keyfold.udf.records import with_index_as_columns
from keyfold.udf.shipping import Pickled
from keyfold.wording import counted, first_line, printable, shown

ROLE = "map_batches function"
_NO_VALUE = "has no value: "


@dataclass(frozen=True)
class BatchFunction:
    function: Pickled[Callable[[pl.DataFrame], Any]]
    views: tuple[View, ...]

    def run(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        """The function gets no empty frame, since many models fail on one."""
        for frame in filter(len, frames):
            given = as_collected(renamed(frame, {view.column: view for view in self.views}))
            function = self.function.loaded(context)
            with reporting(ROLE, partial(_described, frame)):
                table = _as_frame(function(given))
            columns = {written(column.name): _storable(column) for column in table}
            empty = (_NO_VALUE + c.name for c in table if c.null_count() == table.height)
            yield tables.with_notes(frame_of(columns, table.height), empty)


def _described(frame: pl.DataFrame) -> str:
    return f"a batch of {counted(frame.height, 'row')}"


def _as_frame(table: Any) -> pl.DataFrame:
    advice = "Return a Polars or pandas DataFrame, or an Arrow table."
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if isinstance(table, pl.DataFrame):
        return table
    if not hasattr(table, "columns"):
        raise InvalidOutput(f"returned no table: {shown(table)}", advice)
    table = with_index_as_columns(table)
    try:
        return pl.DataFrame(table)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        problem = f"returned a table that Polars can't take: {first_line(error)}"
        raise InvalidOutput(problem, "Give each column values of one type.") from None


def _storable(column: pl.Series) -> pl.Series:
    """An Enum's or a Categorical's codes mean nothing to another batch."""
    if column.dtype == pl.Object:
        return column_of(column.to_list())
    return column.cast(pl.String) if isinstance(column.dtype, pl.Categorical | pl.Enum) else column


def typed(stored: Stored, names: Sequence[str]) -> Frames:
    """Types widen as they do among the files of one input."""
    schemas = tables.schemas_of(stored)
    dtypes = {name: _type_of(name, schemas) for name in names}
    return tables.in_types(tables.frames_of(stored), dtypes, _converted)


def _type_of(name: str, schemas: Sequence[pl.Schema]) -> pl.DataType:
    having = [schema for schema in schemas if written(name) in schema]
    telling = [schema for schema in having if not tables.has_note(schema, _NO_VALUE + name)]
    dtypes = list(dict.fromkeys(schema[written(name)] for schema in telling or having[:1]))
    dtype = OBJECTS if OBJECTS in dtypes else widening.widened(dtypes)
    if dtype is None or (dtype == pl.String and len(dtypes) > 1):
        raise _unalike(name, " and ".join(map(str, dtypes)))
    return dtype


def _converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.null_count() == len(column):
        return pl.Series(dtype=dtype).clear(len(column))
    with suppress(widening.WouldLose):
        return widening.converted(column, dtype)
    raise _unalike(column.name.removeprefix(written("")), f"{column.dtype} and {dtype}")


def _unalike(name: str, dtypes: str) -> KeyfoldError:
    return KeyfoldError(
        f"The {ROLE} gave the column {name!r} as {printable(dtypes)} in different batches, and "
        "no one type holds all its values.\nCast the column in the function."
    )
