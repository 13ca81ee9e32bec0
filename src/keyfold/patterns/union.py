"""Union. It is map-only: the inputs are stored in turn, and then brought to common types."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from keyfold.options import BadRecordPolicy
from keyfold.patterns.union_types import common_types, in_type
from keyfold.plan.arranging import Union
from keyfold.plan.union_columns import own_name
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.origins import stored_with_origins
from keyfold.runtime.stage import Barrier, Description, Flow, Frames, Outline, Step, Stored
from keyfold.types.dates import Dates
from keyfold.types.kinds import Cells
from keyfold.types.ladders import INFERRED, ladder
from keyfold.types.objects import as_text
from keyfold.types.views import ROW, Form, View, frame_of
from keyfold.warning import warn

_DESCRIPTION = Description(
    mapper="matches each input's columns by name, and widens their types",
    emits="the rows, with no key",
    output="what the mappers emit, one input after another",
)


def mapper(
    union: Union, number: int, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    """One input's views under the union's names."""
    views, own = union.passed_on(number, union.views), union.input_columns[number]
    for frame in frames:
        columns = {name: frame[view.name] for name, view in views.items()}
        for view in union.views:
            if view.form == Form.YEAR_FIRST and view.name in views:
                format = own.parsing_of(views[view.name].column).date_format
                if format and not union.columns.parsing_of(view.column).date_format:
                    columns[view.name] = _as_iso(columns[view.name], format)
        yield frame_of(columns | {c.name: c for c in frame if c.name == ROW}, frame.height)


def widening(
    dtypes: Mapping[View, pl.DataType],
    policies: Sequence[BadRecordPolicy | None],
    frames: Iterator[pl.DataFrame],
    context: Context,
) -> Iterator[pl.DataFrame]:
    """`policies` has that of each task's input, for the records that a later step finds bad."""
    context.outcome.skipped.policy = policies[context.number] or context.outcome.skipped.policy
    for frame in frames:
        columns = {view.name: in_type(frame, view, dtype) for view, dtype in dtypes.items()}
        yield frame_of(columns | {c.name: c for c in frame if c.name == ROW}, frame.height)


def _as_iso(column: pl.Series, format: str) -> pl.Series:
    """Later steps can't know which input's date format a value has."""
    if column.dtype != pl.String:
        return column
    kinds = (kind for kind in ladder(Form.MEASURE, None, format) if isinstance(kind, Dates))
    dates = (pl.lit(as_text(kind.read(Cells(column)).values)) for kind in kinds)
    return pl.select(pl.coalesce(*dates, pl.lit(column))).to_series()


def lower(union: Union, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]:
    if union.holds_pairs:
        from keyfold.udf import output

        packed = tuple(flow.then(Step(output.packed)) for flow in inputs)
        return output.unpacked(Flow(Barrier(packed, _appended, _outline(packed))))
    _warn_of_mixed_spellings(union)
    named = (flow.then(Step(partial(mapper, union, n))) for n, flow in enumerate(inputs))
    stored = [stored_with_origins(flow, None) for flow in named]
    sides = tuple(flow.inputs[0] for flow in stored)

    def widened(*done: Stored) -> Frames:
        policies = [
            columns.default.bad_records
            for columns, own in zip(union.input_columns, done, strict=True)
            for _ in own.splits()
        ]
        step = Step(partial(widening, common_types(union, done, driver), policies))
        return Flow(_appended(*done).source, (*stored[0].steps, step))

    def up_to_the_limit(*done: Stored) -> Frames:
        if len(done) == len(sides):
            return widened(*done)
        left = (union.limit or 0) - sum(own.rows for own in done)
        return Flow(Barrier((sides[len(done)],), partial(up_to_the_limit, *done), limit=left))

    if union.limit is None:
        return Flow(Barrier(sides, widened, _outline(sides)))
    return Flow(Barrier((), up_to_the_limit, _outline(sides)))


def _warn_of_mixed_spellings(union: Union) -> None:
    """Text that no later step parses, and so has no origins, goes to the output as it was read."""
    parsed = {view.column for view in union.views if view.form in (Form.ORIGIN, *INFERRED)}
    for name in {v.column for v in union.views if v.form in (Form.WRITTEN, Form.TEXT)} - parsed:
        sides = ((side, own_name(name, side)) for side in union.input_columns)
        found = [side.parsing_of(own) for side, own in sides if own is not None]
        if len({(own.notation, own.date_format) for own in found if own.is_untyped}) > 1:
            warn(
                "The inputs of a union spell numbers or dates in different ways, and text output "
                "keeps each as it was read.\nFor one spelling, write Parquet, or compute the "
                "column with with_columns."
            )
            return


def _appended(*inputs: Stored) -> Frames:
    return Stored([task for own in inputs for task in own.tasks]).frames()


def _outline(inputs: tuple[Frames, ...]) -> Outline:
    return Outline("union", inputs, _DESCRIPTION)
