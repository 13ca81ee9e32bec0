"""Reading dates and times. A value's shape gives its format; only day and month are in doubt."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from keyfold.errors import UsageError, first_line
from keyfold.formats.kinds import Cells, Kind

DATE_START = r"^\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d{4})"

_ZONE = r" ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_SHAPE = re.compile(
    rf"""
    (?: \d{{4}} (?P<year_first>[-/]) \d\d? (?P=year_first) \d\d?
      | \d\d? (?P<year_last>[-/.]) \d\d? (?P=year_last) \d{{4}}
      | \d\d? (?P<named_month>[-/]) [A-Za-z]{{3}} (?P=named_month) \d{{4}} )
    (?: (?P<gap>[T :]) \d\d?:\d\d (?P<seconds>:\d\d (?P<fraction>[.,]\d+)?)?
        (?P<half_day>[ ]?[AaPp][Mm])? (?P<zone>{_ZONE.replace(" ", "[ ]")})? )?
    """,
    re.VERBOSE,
)
_TIME_DIRECTIVE = re.compile(r"%[-_0]?[HIklMSTRXrcs+]")
_ZONE_DIRECTIVE = re.compile(r" ?%[:#]*z$")


@dataclass(frozen=True)
class Dates(Kind):
    """Dates that start with the year, and others in one order or in the user's own format."""

    noun = "a date"
    order: Literal["year", "month", "day"] = "year"
    """What a date such as 02/03/2024 starts with. `year` admits no such date."""
    timed: bool = False
    zones: Literal["none", "ignored", "utc", "converted"] = "none"
    """Offsets are refused, dropped to leave the clock time, required to be zero, or applied."""
    format: str | None = None

    def resembles(self, value: str) -> bool:
        return bool(self.format or self._format_for(value))

    def parse(self, cells: Cells) -> pl.Series:
        text = cells.text
        values = pl.repeat(None, len(text), dtype=self._dtype, eager=True)
        first = text.first(ignore_nulls=True)
        if self.format and self.timed >= bool(_TIME_DIRECTIVE.search(self.format)):
            values = self._parse_custom(text, self.format)
        elif first is not None and (format := self._format_for(str(first))):
            values = self._parse_as(text, *format)  # most columns have one format
        # Polars would read 01/02/03 as the year 1 or 3.
        values = values.scatter((values.dt.year() < 1000).arg_true(), None)
        if values.null_count() > text.null_count():
            rest = (values.is_null() & text.is_not_null()).arg_true()
            self._parse_by_shape(values, rest, text.gather(rest))
        return values

    @property
    def _dtype(self) -> pl.DataType:
        zone = "UTC" if self.zones in ("utc", "converted") else None
        return pl.Datetime("us", zone) if self.timed else pl.Date()

    def _parse_by_shape(self, values: pl.Series, positions: pl.Series, text: pl.Series) -> None:
        rows = pl.DataFrame({"at": positions, "text": text}).filter(text.str.contains(DATE_START))
        shapes = rows.with_columns(shape=pl.col("text").str.replace_all("[0-9]", "9"))
        for (shape,), alike in shapes.group_by("shape"):
            if format := self._format_for(str(shape)):
                values.scatter(alike["at"], self._parse_as(alike["text"], *format))

    def _format_for(self, example: str) -> tuple[str, bool] | None:
        """The format of values with this shape, without any offset, and whether they have one."""
        shape = _SHAPE.fullmatch(example)
        if not shape or (shape["year_last"] and self.order == "year"):
            return None
        if shape["year_first"]:
            format = shape["year_first"].join(["%Y", "%m", "%d"])
        elif shape["named_month"]:
            format = shape["named_month"].join(["%d", "%b", "%Y"])
        else:
            parts = ["%m", "%d", "%Y"] if self.order == "month" else ["%d", "%m", "%Y"]
            format = shape["year_last"].join(parts)
        if shape["gap"]:
            if not self.timed:
                return None
            format += shape["gap"] + ("%I:%M" if shape["half_day"] else "%H:%M")
            format += ":%S" * bool(shape["seconds"]) + {".": "%.f", ",": ",%f"}.get(
                (shape["fraction"] or " ")[0], ""
            )
            format += re.sub(r"\S+", "%p", shape["half_day"] or "")
        return format, bool(shape["zone"])

    def _parse_custom(self, text: pl.Series, format: str) -> pl.Series:
        local = _ZONE_DIRECTIVE.sub("", format).replace(".%f", "%.f")  # Python's spelling
        if re.search("%[HI]", local) and "%M" not in local:  # Polars wants both or neither
            text, local = text + " 00", local + " %M"
        try:
            return self._parse_as(text, local, zoned=bool(_ZONE_DIRECTIVE.search(format)))
        except pl.exceptions.PolarsError as error:
            raise UsageError(f"--date-format can't be {format!r}: {first_line(error)}") from None

    def _parse_as(self, text: pl.Series, format: str, zoned: bool) -> pl.Series:
        if self.zones != "ignored" and zoned != (self.zones != "none"):
            return pl.repeat(None, len(text), dtype=self._dtype, eager=True)
        cell = pl.first()
        if ",%f" in format:  # as Python's logging writes it
            cell, format = cell.str.replace(r"(:\d\d),", "${1}."), format.replace(",%f", "%.f")
        clock = cell.str.replace(_ZONE, "") if zoned else cell
        if not self.timed:
            return text.to_frame().select(clock.str.to_date(format, strict=False)).to_series()
        moment = clock.str.to_datetime(format, time_unit="us", strict=False, cache=False)
        if self.zones != "ignored" and "%.f" in format:  # a type must not drop digits
            moment = pl.when(~cell.str.contains(r"\.\d{6}0*[1-9]")).then(moment)
        if self.zones in ("utc", "converted"):
            minutes = _offset_minutes(cell.str.extract(_ZONE, 0))
            moment = (moment - pl.duration(minutes=minutes)).dt.replace_time_zone("UTC")
            moment = pl.when(minutes == 0).then(moment) if self.zones == "utc" else moment
        return text.to_frame().select(moment).to_series()


def _offset_minutes(zone: pl.Expr) -> pl.Expr:
    digits = zone.str.replace_all("[^0-9]", "").str.pad_end(4, "0").cast(pl.Int64)
    sign = pl.when(zone.str.contains("-", literal=True)).then(-1).otherwise(1)
    return sign * (digits // 100 * 60 + digits % 100)
