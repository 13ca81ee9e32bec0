"""The type of a column that is read from several files, each of which has its own idea of it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.fields import Field
from keyfold.formats.reader import Reader
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import FileScan, Projection, ScanOptions
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.types.nested import flattened, leaves, with_leaf_types
from keyfold.types.objects import OBJECTS
from keyfold.types.views import Form
from keyfold.types.widening import WouldLose, converted, widened
from keyfold.warning import warn
from keyfold.wording import printable

if TYPE_CHECKING:
    from keyfold.formats.parquet import ParquetReader

_AS_TEXT = {Form.WRITTEN, Form.TEXT, Form.ORIGIN}
_AS_THEY_ARE = _AS_TEXT | {Form.STORED, Form.VALUE}
_CLAMPED = 2**63 - 1
"""What Polars makes of an INT96 timestamp that nanoseconds can't hold."""

_NOUNS = {
    "Float": "floats", "Int": "whole numbers", "UInt": "whole numbers", "Decimal": "decimals",
    "String": "text", "Categorical": "text", "Enum": "text", "Binary": "bytes",
    "Boolean": "true or false", "Date": "dates", "Time": "times of day", "Duration": "durations",
}  # fmt: skip


class InFile(NamedTuple):
    """A column as one file has it."""

    reader: Reader
    field: Field

    @property
    def is_untyped(self) -> bool:
        return self.field.untyped and self.field.dtype == pl.String


class ColumnType(NamedTuple):
    dtype: pl.DataType
    untyped: bool = False
    """It is text whose values may turn out to be numbers or dates."""


def require_readable(name: str, files: Sequence[InFile]) -> None:
    for reader, field in files:
        if field.path and field.path[0] in reader.unreadable:
            raise KeyfoldError(
                f"Can't read the column {name!r} of {printable(reader.name)}: "
                f"keyfold has no type for {reader.unreadable[field.path[0]]}.\n"
                "Select only the other columns, or write the file with this one as text."
            )


def common_type(name: str, files: Sequence[InFile], forms: Set[Form], driver: Driver) -> ColumnType:
    """One that loses nothing of what these forms need. Where in doubt, the values are looked at."""
    typed = [own for own in files if own.field.dtype != pl.Null and not own.is_untyped]
    dtypes = list(dict.fromkeys(own.field.dtype for own in typed))
    beside_text = any(own.is_untyped for own in files)
    if not dtypes:
        return ColumnType(pl.String(), untyped=True)
    if len(dtypes) == 1 and not beside_text:
        return ColumnType(dtypes[0])
    if not forms or (forms <= _AS_TEXT and all(map(is_same_as_its_text, dtypes))):
        return ColumnType(pl.String())  # so each file's values are written as they were read
    found = _beside_text(typed, driver) if beside_text else _lossless(typed, driver)
    return found or _without_a_type(name, files, forms)


def _lossless(files: Sequence[InFile], driver: Driver) -> ColumnType | None:
    """The widened type, or else a file's own: floats that are all whole fit among long integers."""
    dtypes = [own.field.dtype for own in files]
    if wide := widened(dtypes) or widened(map(_with_zone, files)):
        for dtype in dict.fromkeys([wide, *dtypes]):
            if wide.is_integer() or wide == pl.String or _all_fit(files, dtype, driver):
                return ColumnType(dtype)
    return None


def _beside_text(typed: Sequence[InFile], driver: Driver) -> ColumnType | None:
    """Text stays text. Numbers and dates are parsed with the CSV's, if that gives them back."""
    dtypes = {own.field.dtype for own in typed}
    if any(dtype.is_nested() for dtype in dtypes):
        return None
    if any(isinstance(d, pl.String | pl.Categorical | pl.Enum | pl.Binary) for d in dtypes):
        return ColumnType(pl.String())
    fractions = [own for own in typed if getattr(own.field.dtype, "scale", 0)]
    return ColumnType(pl.String(), True) if _all_fit(fractions, pl.Float64(), driver) else None


def _with_zone(own: InFile) -> pl.DataType:
    """Spark writes the same timestamps with a zone or without, as its settings say."""
    reader, dtype, path = own.reader, own.field.dtype, own.field.path
    if not ((parquet := _as_parquet(reader)) and parquet.instants & {*path[:1]}):
        return dtype
    utc = pl.Datetime("us", "UTC")
    return with_leaf_types(dtype, (utc if leaf == pl.Datetime else leaf for leaf in leaves(dtype)))


def is_same_as_its_text(dtype: pl.DataType) -> bool:
    """A step after a filter may still parse a number from a column as it was written."""
    return not isinstance(dtype, pl.Decimal | pl.Duration | pl.Float32 | pl.Float16 | pl.Boolean)


def _without_a_type(name: str, files: Sequence[InFile], forms: Set[Form]) -> ColumnType:
    firsts: dict[pl.DataType, str] = {}
    for reader, field in files:
        if field.dtype != pl.Null:
            firsts.setdefault(field.dtype, reader.name)
    places = (f"{described(dtype)} in {printable(file)}" for dtype, file in firsts.items())
    problem = f"{name!r} holds {' and '.join(places)}, and no one type keeps all their values."
    if not forms <= _AS_THEY_ARE:
        raise KeyfoldError(
            f"{problem}\nRead the files apart, or choose a type: --type {name}=text."
        )
    warn(f"{problem} Each is passed on as it is.")
    return ColumnType(pl.String() if forms <= _AS_TEXT else OBJECTS)


def described(dtype: pl.DataType) -> str:
    match dtype:
        case pl.Datetime():
            return f"times {'with' if dtype.time_zone else 'without'} a zone ({dtype.time_unit})"
        case pl.Decimal():
            return f"decimals ({dtype.precision}, {dtype.scale})"
    return _NOUNS.get(type(dtype).__name__.rstrip("0123456789")) or printable(str(dtype))


def with_nanoseconds(name: str, files: Sequence[InFile], driver: Driver) -> list[InFile]:
    """INT96 has more range than nanoseconds and more digits than microseconds, so values decide."""
    finer = {
        n: InFile(fine := parquet.in_nanoseconds(field.path[0]), _field_at(fine, field))
        for n, (reader, field) in enumerate(files)
        if (parquet := _as_parquet(reader)) and parquet.maybe_nanoseconds & {*field.path[:1]}
    }
    found = _findings(list(finer.values()), _needs, driver)
    if found == {"digits", "range"}:
        warn(
            f"{name!r} has times both outside the years 1678 to 2261 and finer than a "
            "microsecond. They are cut to microseconds."
        )
    return [finer.get(n, own) if found == {"digits"} else own for n, own in enumerate(files)]


def _as_parquet(reader: Reader) -> "ParquetReader | None":
    """Without importing its class, which only jobs on Parquet should wait for."""
    return cast("ParquetReader", reader) if hasattr(reader, "instants") else None


def _field_at(reader: Reader, field: Field) -> Field:
    dtype = reader.columns[field.path[0]]
    for inner in field.path[1:]:
        assert isinstance(dtype, pl.Struct)
        dtype = pl.Schema(dtype.to_schema())[inner]
    return field._replace(dtype=dtype)


def _needs(column: pl.Series) -> Iterator[str]:
    for leaf in flattened(column):
        if leaf.dtype == pl.Datetime and getattr(leaf.dtype, "time_unit", None) == "ns":
            is_clamped = (ticks := leaf.to_physical()) == _CLAMPED
            yield from ["range"] * is_clamped.any()
            yield from ["digits"] * (~is_clamped & (ticks % 1000 != 0)).any()


def _all_fit(files: Sequence[InFile], dtype: pl.DataType, driver: Driver) -> bool:
    others = [own for own in files if own.field.dtype != dtype]
    return not _findings(others, partial(losses, dtype=dtype), driver)


def losses(column: pl.Series, dtype: pl.DataType) -> Iterator[str]:
    try:
        converted(column, dtype)
    except WouldLose:
        yield "a value is lost"


Look = Callable[[pl.Series], Iterator[str]]


def _findings(files: Sequence[InFile], look: Look, driver: Driver) -> set[str]:
    by_type = defaultdict[pl.DataType, list[Projection]](list)
    for reader, field in files:
        by_type[field.dtype].append(Projection(reader.within(1, ()), {"column": field.path}))
    found: set[str] = set()
    for dtype, projections in by_type.items():
        scan = FileScan("", projections, ScanOptions({"column": dtype}, counted=True))
        found |= findings_in(Flow(scan), "column", look, driver)
    return found


def findings_in(frames: Frames, name: str, look: Look, driver: Driver) -> set[str]:
    """What a function finds in all batches of a column, in a pass of its own."""
    blocks = driver.uncounted().stream(frames.then(Step(partial(_look, name=name, look=look))))
    return {finding for block in blocks for finding in block.frame()["found"]}


def _look(
    frames: Iterator[pl.DataFrame], context: Context, *, name: str, look: Look
) -> Iterator[pl.DataFrame]:
    found = {finding for frame in frames for finding in look(frame[name])}
    yield pl.DataFrame({"found": sorted(found)}, {"found": pl.String})
