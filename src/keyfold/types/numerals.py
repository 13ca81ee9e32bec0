"""Decimal commas and thousands separators. `1,5` has one reading, but `1,234` has two."""

import re
from collections.abc import Iterable
from enum import StrEnum

import polars as pl

ADVICE = "For numbers like 1.234,5 add --decimal-comma, and for 1,234.5 add --decimal-point."
ADVICE_ON_UNITS = (
    "If it is a number, rewrite it like -1234.5, with no unit: "
    """--with "COLUMN=replace(COLUMN, '$', '')"."""
)

_GAPS = " \u00a0\u202f'\u2019"


def _written(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+"
    return rf"^[+-]?(?:{grouped}|[0-9]*)(?:[{decimal}][0-9]+)?(?:[eE][+-]?[0-9]+)?$"


def has_separators(text: str) -> bool:
    """Whether only the marks between its digits can keep it from being a number."""
    return bool(re.fullmatch(rf"[+-]?[0-9]+([.,{_GAPS}][0-9]+)+", text.strip()))


def is_in_doubt(text: str) -> bool:
    return bool(re.match(_doubtful(".,"), text.strip()))


def _doubtful(mark: str) -> str:
    return rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"


_WITH_COMMA, _WITH_POINT = _written(",", "."), _written(".", ",")


class Notation(StrEnum):
    PLAIN = "plain"
    """As programs write numbers."""
    POINT = "point"
    COMMA = "comma"
    EITHER = "either"
    """Plain, or with a comma that can only be decimal."""
    LIKELY_COMMA = "likely comma"
    """Plain, or with any decimal comma. So `1.234` is in doubt."""
    UNSETTLED = "unsettled"
    """As EITHER, but `1.234` is in doubt too."""

    @classmethod
    def of(cls, cells: Iterable[str], delimiter: str) -> "Notation":
        """The notation of a file whose delimiter is no comma, from some of its cells."""
        cells = list(cells)
        marks = {
            mark
            for cell in cells
            for mark, shape in ((",", _WITH_COMMA), (".", _WITH_POINT))
            if mark in cell and re.match(shape, cell) and not re.match(_doubtful(mark), cell)
        }
        if delimiter == ";" and not marks and any(re.match(_doubtful("."), c) for c in cells):
            return cls.UNSETTLED  # semicolons are the habit where commas are decimal
        return cls.LIKELY_COMMA if marks == {","} else cls.EITHER

    def plain(self, text: pl.Series) -> pl.Series:
        """Numbers as Polars reads them, with null for those that it would misread."""
        if self is Notation.PLAIN or text.dtype != pl.String:
            return text
        cell = pl.first()
        has_comma = cell.str.contains(",", literal=True)
        if self is Notation.EITHER and not text.str.contains(",", literal=True).any():
            return text
        fits = cell.str.contains(_WITH_POINT if self is Notation.POINT else _WITH_COMMA)
        old, new = ([","], [""]) if self is Notation.POINT else ([".", ","], ["", "."])
        rewritten = cell.str.replace_many([*old, *_GAPS], new + [""] * len(_GAPS))
        misread = pl.lit(False)
        match self:
            case Notation.COMMA:
                misread = cell.str.contains(".", literal=True)
            case Notation.EITHER | Notation.UNSETTLED:
                fits &= has_comma & ~cell.str.contains(_doubtful(","))
                if self is Notation.UNSETTLED:
                    misread = cell.str.contains(_doubtful("."))
            case Notation.LIKELY_COMMA:
                fits, misread = fits & has_comma, cell.str.contains(_doubtful("."))
        plain = pl.when(fits).then(rewritten).when(~misread).then(cell)
        return text.to_frame().select(plain).to_series()


NOTATIONS = list(Notation)


def plain(text: pl.Series, notation: Notation | pl.Series) -> pl.Series:
    """After a shuffle, each row may have its own notation, as an index of `NOTATIONS`."""
    if isinstance(notation, Notation):
        return notation.plain(text)
    numerals = text
    for index in notation.unique():
        numerals = NOTATIONS[index].plain(text).zip_with(notation == index, numerals)
    return numerals
