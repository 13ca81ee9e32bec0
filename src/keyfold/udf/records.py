"""Between tables and Python: the records that a function gets, and those that users give."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from keyfold import kernel
from keyfold.errors import UsageError
from keyfold.formats.text import LINE
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Flow, Frames, Placement, Step
from keyfold.types.columns import Columns, Shape
from keyfold.types.objects import are_small_numbers, column_of, python_values
from keyfold.types.views import Form, View, frame_of
from keyfold.udf.failures import Records
from keyfold.wording import first_line

if TYPE_CHECKING:
    from keyfold.formats.json_rows import JsonRows

RECORDS_IN_A_BATCH = 10_000


@dataclass(frozen=True)
class RecordLayout:
    """How a Python function's records are made from the rows of frames."""

    views: tuple[View, ...]
    shape: Shape
    json: "JsonRows | None" = None

    @classmethod
    def of(cls, columns: Columns, shape: Shape) -> "RecordLayout":
        if columns.has_records and shape == "row":
            from keyfold.formats.json_rows import JsonRows

            rows = JsonRows(columns, Form.VALUE)
            return cls(rows.views, shape, rows)
        return cls(columns.record_views(shape), shape)

    def records_of(
        self, frames: Frames, placement: Placement = Placement.ANY_THREAD
    ) -> Flow[Records]:
        return frames.then(Step(self._in_batches, placement=placement))

    def _in_batches(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[Records]:
        return (batch for frame in frames for batch in self.batches(frame, context))

    def batches(self, frame: pl.DataFrame, context: Context) -> Iterator[Records]:
        for part in frame.iter_slices(RECORDS_IN_A_BATCH):
            yield Records(self.objects(part), partial(context.place, part))

    def objects(self, frame: pl.DataFrame) -> list[Any]:
        if self.json:
            return self.json.objects(frame)
        columns = [python_values(frame[view.name]) for view in self.views]
        names = [view.column for view in self.views]
        if self.shape == "line":
            return columns[0]
        if self.shape == "pair":
            return list(zip(*columns, strict=True))
        if kernel.is_on():
            from keyfold._kernel import rows_as_dicts

            return rows_as_dicts(list(zip(names, columns, strict=True)), frame.height)
        rows = zip(*columns, strict=True) if columns else [()] * frame.height
        return [dict(zip(names, row, strict=False)) for row in rows]


def tabulate(data: Any) -> tuple[pl.DataFrame, Shape]:
    """A frame from which a `RecordLayout` gives back these records, or this table's rows."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    data = with_index_as_columns(data)
    if isinstance(data, Mapping):
        data = {name: _row_values(c) if isinstance(c, list) else c for name, c in data.items()}
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        try:
            table = pl.DataFrame(data)
        except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
            raise UsageError(f"from_data can't take this table: {first_line(error)}") from None
        return pl.DataFrame(
            [column_of(c.to_list()).alias(c.name) if c.dtype == pl.Object else c for c in table]
        ), "row"
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise UsageError(f"from_data takes a list or a table, not {type(data).__name__}.")
    items = list(data)
    if all(isinstance(item, dict) and all(isinstance(k, str) for k in item) for item in items):
        names = dict.fromkeys(name for row in items for name in row)
        columns = {name: _row_values([row.get(name) for row in items]) for name in names}
        return frame_of(columns, len(items)), "row"
    if all(type(item) is tuple and len(item) == 2 for item in items):
        keys, values = map(column_of, zip(*items, strict=True))
        return pl.DataFrame({"key": keys, "value": values}), "pair"
    column = column_of(items)
    return column.to_frame(LINE if column.dtype == pl.String else "value"), "line"


def with_index_as_columns(table: Any) -> Any:
    """Polars would drop the named index of a pandas table."""
    is_named = any(getattr(getattr(table, "index", None), "names", ()))
    return table.reset_index() if is_named else table


def _row_values(values: list[Any]) -> pl.Series:
    """As in a file, one fraction makes a column of floats."""
    if set(map(type, values)) >= {int, float} and are_small_numbers(values):
        return pl.Series(values, dtype=pl.Float64)
    return column_of(values)
