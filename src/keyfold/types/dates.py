"""Reading dates and times. A value's shape gives its format; only day and month are in doubt."""

import re
from dataclasses import dataclass
from typing import Literal

import polars as pl

from keyfold.errors import UsageError
from keyfold.types.kinds import Cells, Kind
from keyfold.wording import first_line

_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = "(?i:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?i:day)?,? +"
_ZONE = r" ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_PARTS = {
    "Y": r"\d{4}",
    "m": r"\d\d?",
    "d": r"\d\d?",
    "B": _MONTH,
    "a": r"\d\d?",  # day and month, in an order that one value may not show
    "b": r"\d\d?",
}
_CLOCK = r"(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?P<f>[.,]\d+)?)?(?: ?(?P<p>[AaPp][Mm]))?"
_DAYS = ("Y[-/.]m[-/.]d", "a[-/.]b[-/.]Y", "d[-/ ]B,?[-/ ]Y", "B +d,? Y", "Y[-/ ]B[-/ ]+d")
"""Each letter stands for one of `_PARTS`."""


def _spelled(day: str, named: bool) -> str:
    return re.sub("[A-Za-z]", lambda p: f"(?{f'P<{p[0]}>' if named else ':'}{_PARTS[p[0]]})", day)


_SHAPES = [
    *(rf"{_spelled(day, True)}(?:(?:[T:]|,? +){_CLOCK}(?P<z>{_ZONE})?)?" for day in _DAYS),
    rf"{_spelled('B +d', True)} {_CLOCK} {_spelled('Y', True)}",  # C's ctime, in many logs
    rf"(?P<Y>\d{{4}})(?P<m>\d\d)(?P<d>\d\d)(?:T?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)(?P<z>{_ZONE})?)?",
]
DATE_START = (
    rf"^\s*(?:{_WEEKDAY})?(?:{'|'.join(_spelled(day, False) for day in _DAYS)}"
    rf"|{_MONTH} +\d\d? [\d:.]+ \d{{4}}|\d{{8}}(?:T?\d{{6}}|$))"
)
_LONGEST = 1000
_HAS_PARTS = re.compile(r"\d\D+\d|\d{8}")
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

    @property
    def description(self) -> str:
        return ("a time" if self.timed else "a date") + f" ({self.order} first)" * (
            self.order != "year"
        )

    def resembles(self, value: str) -> bool:
        # Compiling the shapes takes longer than a small job, and most text is plainly no date.
        if len(value) > _LONGEST:
            return False
        return bool(self.format or (_HAS_PARTS.search(value) and self._format_for(value)))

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
        example = re.sub(f"^{_WEEKDAY}", "", example)
        shape = next(filter(None, (re.fullmatch(shape, example) for shape in _SHAPES)), None)
        parts = [part for part, text in shape.groupdict().items() if text] if shape else []
        if not shape or ("a" in parts and self.order == "year") or ("H" in parts) > self.timed:
            return None
        first, second = ("%m", "%d") if self.order == "month" else ("%d", "%m")
        directives = {"a": first, "b": second, "H": "%I" if "p" in parts else "%H", "z": ""}
        if "f" in parts:
            directives["f"] = ",%f" if "," in shape["f"] else "%.f"
        for part in sorted(parts, key=shape.start, reverse=True):
            start, end = shape.span(part)
            example = example[:start] + directives.get(part, f"%{part}") + example[end:]
        return example, "z" in parts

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
        if "%B" in format and not re.search("%[aA]", format):
            cell = cell.str.replace(f"^{_WEEKDAY}", "")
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


@dataclass(frozen=True)
class YearFirst(Kind):
    """Text that starts like 31/01/2025, as text that starts like 2025-01-31."""

    noun = "a date"
    order: Literal["either", "month", "day"]
    """Values that fit `either` order are left as they are."""

    def resembles(self, value: str) -> bool:
        return bool(re.match(self._start, value))

    def parse(self, cells: Cells) -> pl.Series:
        starts = cells.text.str.slice(0, len("31/01/2025"))  # which are few, unlike times
        old = starts.unique().drop_nulls()
        old = new = old.filter(old.str.contains(self._start))
        if self.order != "either":
            new = old.str.replace(self._start, "${year}-${month}-${day}")
        starts = starts.replace_strict(old, new, default=None, return_dtype=pl.String)
        return starts + cells.text.str.slice(len("31/01/2025"))

    @property
    def _start(self) -> str:
        month = "(?P<month>0?[1-9]|1[0-2])"
        day = "(?P<day>0?[1-9]|1[0-2])" if self.order == "either" else "(?P<day>[0-9]{1,2})"
        first, second = (day, month) if self.order == "day" else (month, day)
        return f"^{first}[-/.]{second}[-/.](?P<year>[0-9]{{4}})"


def advice_on(value: str) -> str:
    """For a value that is no date."""
    if re.fullmatch(rf"{_MONTH} +\d\d? [\d:.]+", value):
        return """It has no year. Give it one: --with "COLUMN=concat('2025 ', COLUMN)"."""
    if re.fullmatch(r"\d{10}", value):
        return "If it counts seconds since 1970, add --date-format %s."
    if re.fullmatch(r"\d{5}(\.\d+)?", value):
        return "If it is a spreadsheet's number of a day, save the column as dates."
    return "If it is a date, describe it with --date-format."


def _offset_minutes(zone: pl.Expr) -> pl.Expr:
    digits = zone.str.replace_all("[^0-9]", "").str.pad_end(4, "0").cast(pl.Int64)
    sign = pl.when(zone.str.contains("-", literal=True)).then(-1).otherwise(1)
    return sign * (digits // 100 * 60 + digits % 100)
