"""Frames as a Parquet or Arrow file."""

from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from keyfold.formats.writers import portable
from keyfold.options import MB
from keyfold.types.nested import flattened, leaves, with_leaves
from keyfold.types.objects import OBJECTS, as_text, naming_the_row

_USUAL_ROWS, _SMALLEST_ROW_GROUP = 122_880, 8 * MB
"""Polars holds several row groups in memory, with as many rows however wide they are."""

Loader = Callable[[], pl.DataFrame]


def write_columnar(
    format: str, loaders: Sequence[Loader], file: BinaryIO, nanoseconds: Set[str], memory: int
) -> None:
    """Write one or more frames to one Parquet or Arrow file, loading one at a time.

    Spark can't read nanoseconds from Parquet, so only the columns that need them get them.
    A row group takes about so much `memory`, at most.
    """

    def stored_column(column: pl.Series) -> pl.Series:
        column = as_text(column) if column.dtype == OBJECTS else portable(column)
        if format == "parquet" and _is_in_nanoseconds(column) and column.name not in nanoseconds:
            return with_leaves(column, _in_microseconds)
        return column

    def stored(*_: Any) -> Iterator[pl.DataFrame]:
        for load in loaders:
            with naming_the_row(frame := load()):
                frame = pl.DataFrame([*map(stored_column, frame)])
            yield frame

    rows = register_io_source(stored, schema=(schema := next(stored()).schema))
    try:
        if format == "arrow":
            rows.sink_ipc(file, compat_level=pl.CompatLevel.oldest())
        else:
            rows.sink_parquet(
                file,
                arrow_schema=_with_times_in_microseconds(schema, nanoseconds),
                row_group_size=_rows_in_a_group(loaders, max(memory, _SMALLEST_ROW_GROUP)),
            )
    except pl.exceptions.ComputeError as error:
        if "IO error" in str(error):
            raise OSError(str(error)) from None
        raise


def _rows_in_a_group(loaders: Sequence[Loader], size: int) -> int | None:
    """Judged by the first rows. Polars' estimate leaves out the 16 bytes of each text."""
    for frame in filter(len, (load() for load in loaders)):
        texts = sum(leaves(dtype).count(pl.String()) for dtype in frame.dtypes)
        rows = int(size // (frame.estimated_size() / frame.height + 16 * texts + 1)) + 1
        return rows if rows < _USUAL_ROWS else None
    return None


def nanoseconds_needed(format: str, loaders: Sequence[Loader]) -> dict[str, bool]:
    """For each column that Parquet would store in nanoseconds, whether microseconds lose any."""
    found = [c.name for c in loaders[0]() if _is_in_nanoseconds(c)] if format == "parquet" else []
    needed = dict.fromkeys(found, False)
    for load in loaders if found else ():
        frame = load()
        for name in found:
            fine = (leaf for leaf in flattened(frame[name]) if _is_in_nanoseconds(leaf))
            needed[name] |= any((leaf.to_physical() % 1000 != 0).any() for leaf in fine)
    return needed


def _is_in_nanoseconds(column: pl.Series) -> bool:
    return any(leaf == pl.Time or _is_nanosecond_timestamp(leaf) for leaf in leaves(column.dtype))


def _is_nanosecond_timestamp(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_unit == "ns"


def _in_microseconds(column: pl.Series) -> pl.Series:
    return column.dt.cast_time_unit("us") if _is_nanosecond_timestamp(column.dtype) else column


def _with_times_in_microseconds(schema: pl.Schema, nanoseconds: Set[str]) -> Any:
    """Polars has one type for times of day, and writes another only if given an Arrow schema."""
    if not any(pl.Time in leaves(dtype) for dtype in schema.values()):
        return None
    import nanoarrow  # type: ignore[import-untyped]

    def coarser(field: Any) -> Any:
        format = "ttu" if field.format == "ttn" else field.format  # in Arrow's C interface
        return field.modify(format=format, children=[*map(coarser, field.children)])

    whole = nanoarrow.c_schema(schema)
    return whole.modify(
        children=[f if f.name in nanoseconds else coarser(f) for f in whole.children]
    )
