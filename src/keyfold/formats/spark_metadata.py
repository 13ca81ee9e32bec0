"""What Spark notes in a Parquet file's footer: its own types, and the calendar that it used."""

import json
import re
from collections.abc import Iterator
from datetime import date
from functools import cache, partial
from typing import Any

import polars as pl

from keyfold.errors import cannot
from keyfold.formats.parquet_footer import Footer
from keyfold.formats.repairs import Meaning
from keyfold.types.far_dates import ticks_in_a_day
from keyfold.types.nested import Change

_PREFIX = "org.apache.spark."
_UTC = re.compile(r"(Etc/)?(UTC|GMT)|Z|[+-]00:00")
_EPOCH = date(1970, 1, 1)
_FIRST_GREGORIAN_DAY = (date(1582, 10, 15) - _EPOCH).days
_FIRST_AGREED_DAY = (date(1900, 1, 1) - _EPOCH).days
"""Before it, Java's old and new libraries differ about the zones' offsets."""
_JULIAN_START, _JULIAN_CENTURY = -719_470, 36_525
"""In days. The start is 1 March of the year 0, so that a century ends with its leap day."""


class SparkNotes:
    def __init__(self, footer: Footer, file: str) -> None:
        self._file = file
        self._note = cache(lambda key: footer.note(_PREFIX + key))
        self.version = self._note("version")
        schema = self._note("sql.parquet.row.metadata") or ""
        fields = json.loads(schema)["fields"] if '"interval ' in schema else []
        self.intervals = {field["name"]: list(_leaves(field["type"])) for field in fields}
        """For each leaf of each column. Spark stores intervals as bare integers."""

    def rebasing(self, name: str, dtype: pl.DataType, meaning: Meaning) -> Change | None:
        """For a leaf that is in the legacy calendar, which is Julian until October 1582."""
        is_int96 = meaning == Meaning.INT96
        is_instant = is_int96 or (isinstance(dtype, pl.Datetime) and dtype.time_zone)
        if not (self.version and (is_instant or dtype == pl.Date)):
            return None
        flag, since = ("legacyINT96", (3, 1)) if is_int96 else ("legacyDateTime", (3, 0))
        version = tuple(map(int, re.findall(r"\d+", self.version)))
        if version >= since and self._note(flag) is None:
            return None
        if is_instant and not _UTC.fullmatch(self._note("timeZone") or ""):
            return partial(_only_recent, name=name, file=self._file)
        return _rebased


def _leaves(kind: Any) -> Iterator[Meaning]:
    match kind:
        case {"fields": fields}:
            yield from (meaning for field in fields for meaning in _leaves(field["type"]))
        case {"elementType": inner} | {"sqlType": inner}:
            yield from _leaves(inner)
        case {"keyType": key, "valueType": value}:
            yield from (*_leaves(key), *_leaves(value))
        case str() if kind.startswith(("interval year", "interval month")):
            yield Meaning.SPARK_MONTHS
        case str() if kind.startswith("interval "):
            yield Meaning.SPARK_DURATION
        case _:
            yield Meaning.PLAIN


def _rebased(column: pl.Series) -> pl.Series:
    """The same year, month and day in the Gregorian calendar."""
    ticks, in_a_day = column.to_physical(), ticks_in_a_day(column.dtype)
    days = ticks // in_a_day
    centuries = (days - _JULIAN_START) // _JULIAN_CENTURY
    shift = (2 - centuries + centuries // 4) * (days < _FIRST_GREGORIAN_DAY)
    return (ticks + shift * in_a_day).cast(column.dtype)


def _only_recent(column: pl.Series, name: str, file: str) -> pl.Series:
    if (column.to_physical() // ticks_in_a_day(column.dtype) < _FIRST_AGREED_DAY).any():
        raise cannot(
            "read",
            file,
            f"{name!r} has timestamps before 1900 in Spark's legacy calendar, "
            "and what they mean depends on a time zone",
            "Have Spark 3.1 or later write it again, with spark.sql.parquet.int96RebaseModeInWrite "
            "and datetimeRebaseModeInWrite set to CORRECTED.",
        )
    return column
