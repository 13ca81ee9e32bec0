"""For each form, the types that a column of text may have, from the narrowest to the widest."""

from functools import cache
from typing import Literal

from keyfold.types.dates import Dates, YearFirst
from keyfold.types.kinds import Boolean, Code, FixedPoint, Integer, Kind, Real, Text
from keyfold.types.views import Form

Ladder = tuple[Kind, ...]

WIDE_INTEGERS: Ladder = (Integer(padded=True), Integer(padded=True, wide=True))
_NUMBERS: Ladder = (*WIDE_INTEGERS, Real(padded=True))
_PLAIN_INTEGERS: Ladder = (Integer(), Integer(wide=True))

_PLACES = (0, 1, 2, 3, 4, 6, 9, 12, 15, 18, 22)


def _with_exact_integers(padded: bool) -> Ladder:
    return Real(padded, small=True), *(FixedPoint(places, padded) for places in _PLACES)


_TO_COMPARE: Ladder = (*WIDE_INTEGERS, *_with_exact_integers(padded=True), Real(padded=True))

_CODES: Ladder = tuple(Code(f"[0-9]{{{width}}}") for width in range(2, 21))
_CLOCKS: Ladder = (
    Code(r"\d\d:\d\d(:\d\d([.,]\d+)?)?"),
    *(Code(rf"\d{{4}}-\d\d-\d\d{gap}\d\d:\d\d:\d\d\.\d{{{n}}}Z?") for gap in "T " for n in (7, 9)),
)
"""Times of day, and instants that are finer than a microsecond."""

KEYS = (Form.KEY, Form.IDENTITY)
INFERRED = (Form.STORED, Form.VALUE, Form.EQUATED, *KEYS)
"""The forms that leave real text alone, and look for a type only where a format has none."""


@cache
def ladder(form: Form, declared: str | None, date_format: str | None) -> Ladder:
    def dates(timed: bool, zones: Literal["none", "ignored", "utc", "converted"]) -> Ladder:
        if date_format:
            return (Dates("year", timed, zones, date_format),)
        return tuple(Dates(order, timed, zones) for order in ("year", "month", "day"))

    days, local = dates(False, "none"), dates(True, "none")
    clock = (*days, *dates(True, "ignored"))
    instants = (*days, *local, *dates(True, "converted"))
    match form, declared:
        case Form.YEAR_FIRST, _:
            return YearFirst("either"), YearFirst("month"), YearFirst("day"), Text()
        case Form.REAL, _:
            return (Real(padded=True),)
        case Form.TIME, _:
            return clock
        case _, "int":
            return (Integer(padded=True),)
        case _, "float":
            return (Real(padded=True),)
        case _, "bool":
            return (Boolean(),)
        case Form.NUMBER, _:
            return _NUMBERS
        case Form.COMPARED, _:
            return _TO_COMPARE
        case _, "date":
            return days
        case _, "datetime":
            return instants[len(days) :]
        case Form.MEASURE, _:
            return (*_TO_COMPARE, *instants)
        case _, "text":
            return (Text(),)
        case Form.RANKED, _:
            return (*_PLAIN_INTEGERS, *_CODES, *_TO_COMPARE, *instants, *_CLOCKS, Text())
        case Form.KEY | Form.IDENTITY, _:
            return (*_PLAIN_INTEGERS, Real(exact="always"), Boolean(), *instants, Text())
    # A time with an offset stays text: as an instant in UTC it would lose its clock time.
    times = (*days, *local, *dates(True, "utc"))
    reals = _with_exact_integers(padded=False) if form == Form.EQUATED else [Real(exact="integers")]
    return (*_PLAIN_INTEGERS, *reals, Boolean(), *times, Text())
