"""A job's pairs as the columns of a table, or stored as they are for other jobs."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.compiler.layout import to_python
from keyfold.plan.nodes import PAIR_COLUMNS
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Barrier, Flow, Frames, Placement, Step, Stored, stored_first
from keyfold.types.objects import OBJECTS, column_of, common_type, pickled, python_values
from keyfold.types.views import written
from keyfold.udf.columnar import Pairs
from keyfold.udf.failures import Records
from keyfold.udf.records import RECORDS_IN_A_BATCH


def stored(pairs: Flow[Records | Pairs]) -> Flow[Records | Pairs]:
    kept = stored_first(pairs.then(Step(_pickled)))
    return kept.then(Step(_unpickled, placement=Placement.PYTHON))


def _pickled(batches: Iterator[Records | Pairs], context: Context) -> Iterator[pl.DataFrame]:
    yield pickled([]).to_frame()  # even a task without pairs leaves a block
    for batch in batches:
        yield pickled([batch if isinstance(batch, Pairs) else batch.items]).to_frame()


def _unpickled(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[Records | Pairs]:
    for frame in frames:
        for batch in python_values(frame.to_series()):
            yield batch if isinstance(batch, Pairs) else Records(batch)


def as_columns(pairs: Flow[Records | Pairs]) -> Frames:
    """Frames of a job's pairs. Their types depend on every pair, so the job finishes first."""
    return Flow(Barrier((pairs.then(Step(_to_frames)),), _with_common_types))


def _to_frames(batches: Iterator[Records | Pairs], context: Context) -> Iterator[pl.DataFrame]:
    for batch in batches:
        if isinstance(batch, Pairs):
            columns = (_as_column(column, context) for column in (batch.keys, batch.values))
        else:
            columns = (column_of(values) for values in zip(*batch.items, strict=True))
        yield pl.DataFrame(dict(zip(map(written, PAIR_COLUMNS), columns, strict=True)))


def _as_column(compiled: pl.Series, context: Context) -> pl.Series:
    """What `column_of` would make of its values."""
    is_plain = compiled.count() and not compiled.dtype.is_nested()
    if is_plain and not (compiled.dtype == pl.Int64 and compiled.min() == -(2**63)):
        return compiled
    if len(compiled) > RECORDS_IN_A_BATCH:
        context.require_process()
    return column_of(list(to_python(compiled)))


def _with_common_types(stored: Stored) -> Frames:
    schemas = [block.schema for block in stored.blocks if block.schema]
    dtypes = {
        name: common_type(schema[name] for schema in schemas) for name in map(written, PAIR_COLUMNS)
    }
    if not schemas:
        return Stored.of(pl.DataFrame(schema=dtypes)).frames()
    return stored.frames().then(Step(partial(_cast, dtypes=dtypes)))


def _cast(
    frames: Iterator[pl.DataFrame], context: Context, *, dtypes: dict[str, pl.DataType]
) -> Iterator[pl.DataFrame]:
    def cast(column: pl.Series) -> pl.Series:
        dtype = dtypes[column.name]
        if dtype == OBJECTS and column.dtype != OBJECTS:
            return pickled(column.to_list()).alias(column.name)
        return column.cast(dtype)

    return (pl.DataFrame([*map(cast, frame)]) for frame in frames)
