"""The types that a column of text can turn out to have, and how each reads its values."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from keyfold.types.numerals import Notation, plain

MISSING_WORDS = ("", "na", "n/a", "nan", "null", "none")
"""These mean missing among numbers and dates. In a column of text they are text."""

WHOLE_IN_A_FLOAT = 2**53
"""From here on, a float may stand for several whole numbers."""

_DIGITS_THAT_A_FLOAT_KEEPS = 15
_CODE_START = r"^[+-]?0[0-9]|^\+[0-9]{8,}$"


class Cells:
    """One batch of a column. It remembers its casts, since several types may ask for the same."""

    def __init__(self, text: pl.Series, notation: Notation | pl.Series = Notation.PLAIN) -> None:
        self.text, self.notation = text, notation
        self._casts: dict[pl.DataType, pl.Series] = {}

    @cached_property
    def numerals(self) -> pl.Series:
        return plain(self.text, self.notation)

    def cast(self, dtype: pl.DataType) -> pl.Series:
        if dtype not in self._casts:
            self._casts[dtype] = self.numerals.cast(dtype, strict=False)
        return self._casts[dtype]

    @cached_property
    def codes(self) -> pl.Series:
        """The positions of what only looks like a number: `007`, or a phone's `+49...`."""
        suspects = (self.text < "1").arg_true()  # a tenth of the pattern's cost
        return suspects.filter(self.text.gather(suspects).str.contains(_CODE_START))


class Reading(NamedTuple):
    values: pl.Series
    misfits: pl.Series
    """The positions of the values that are neither of this type nor missing."""


class Kind(ABC):
    noun: str
    """Completes "is not ..." in a message."""

    @property
    def description(self) -> str:
        return self.noun

    @abstractmethod
    def parse(self, cells: Cells) -> pl.Series:
        """The values, with null for whatever isn't of this type."""

    def resembles(self, value: str) -> bool:
        """A quick look at one value. False saves parsing a whole batch in vain."""
        return True

    def read(self, cells: Cells) -> Reading:
        """Parse, allowing spaces around a value, and tell missing values from misfits."""
        values = self.parse(cells)
        if values.null_count() == cells.text.null_count():
            return Reading(values, pl.Series(dtype=pl.UInt32))
        misfits = (values.is_null() & cells.text.is_not_null()).arg_true()
        text = cells.text.gather(misfits).cast(pl.String).str.strip_chars()
        present = ~text.str.to_lowercase().is_in(MISSING_WORDS)
        misfits, text = misfits.filter(present), text.filter(present)
        if len(misfits):
            notation = cells.notation
            own = notation if isinstance(notation, Notation) else notation.gather(misfits)
            retried = self.parse(Cells(text, own))
            values = values.clone().scatter(misfits, retried)
            misfits = misfits.filter(retried.is_null())
        return Reading(values, misfits)


@dataclass(frozen=True)
class Text(Kind):
    noun = "text"

    def parse(self, cells: Cells) -> pl.Series:
        return cells.text


@dataclass(frozen=True)
class Boolean(Kind):
    noun = "true or false"

    def resembles(self, value: str) -> bool:
        return value.lower() in ("true", "false")

    def parse(self, cells: Cells) -> pl.Series:
        words = {"true": True, "false": False}
        lower = cells.text.str.to_lowercase()
        return lower.replace_strict(words, default=None, return_dtype=pl.Boolean)


@dataclass(frozen=True)
class Integer(Kind):
    noun = "a whole number"
    wide: bool = False
    """Whether it may pass 64 bits, up to the 38 digits that a decimal column stores."""
    padded: bool = False
    """Whether `007` is 7."""

    def resembles(self, value: str) -> bool:
        return value.lstrip("+-")[:1].isdigit() and not re.search("[:/a-zA-Z]|[.,]..?$", value)

    def parse(self, cells: Cells) -> pl.Series:
        values = cells.cast(pl.Int128() if self.wide else pl.Int64())
        if self.wide:
            values = _without(values, (values.cast(pl.Float64).abs() >= 1e38).arg_true())
        return values if self.padded else _without(values, cells.codes)


@dataclass(frozen=True)
class Real(Kind):
    noun = "a number"
    padded: bool = False
    exact: Literal["never", "integers", "always"] = "never"
    """Which values must keep all their digits. Rounding an id or a key would merge two."""
    small: bool = False
    """Whether only a number with an exponent may reach `WHOLE_IN_A_FLOAT`."""

    def resembles(self, value: str) -> bool:
        return bool(re.fullmatch(r"(?i)[-+.,'\u2019\s\deinfty]*", value))

    def parse(self, cells: Cells) -> pl.Series:
        values = cells.cast(pl.Float64())
        if not are_small(values):
            infinity = cells.text.str.contains(r"(?i)inf")  # but not NaN, nor 1e999
            misfit = ~values.is_finite() & ~infinity
            if self.small:
                misfit |= (values.abs() >= WHOLE_IN_A_FLOAT) & ~cells.text.str.contains("[eEiI]")
            values = _without(values, misfit.arg_true())
        if self.exact != "never":
            values = _without(values, self._rounded(cells.numerals, values))
        return values if self.padded else _without(values, cells.codes)

    def _rounded(self, text: pl.Series, values: pl.Series) -> pl.Series:
        long = (text.str.len_bytes() > _DIGITS_THAT_A_FLOAT_KEEPS).arg_true()
        if self.exact == "integers" and len(long):
            long = long.filter(text.gather(long).str.contains(r"^[+-]?[0-9]+$"))
        if not len(long):
            return long
        return long.filter(_digits(text.gather(long)) != _digits(values.gather(long)))


@dataclass(frozen=True)
class FixedPoint(Kind):
    """For comparing long ids among fractions, which neither integers nor floats can hold."""

    noun = "a number"
    places: int
    padded: bool = False

    def resembles(self, value: str) -> bool:
        return bool(re.fullmatch(r"[-+]?\d*(\D\d{3})*([.,]\d*)?([eE][-+]?\d+)?", value))

    def parse(self, cells: Cells) -> pl.Series:
        text = cells.numerals
        values = text.cast(pl.Decimal(38, self.places), strict=False)
        long = text.str.contains(rf"\.[0-9]{{{self.places}}}0*[1-9]|[eE]").arg_true()
        rounded = _digits(text.gather(long)) != _digits(values.gather(long))
        values = _without(values, long.filter(rounded))
        return values if self.padded else _without(values, cells.codes)


@dataclass(frozen=True)
class Code(Kind):
    """Text of one fixed shape, such as postal codes, which ranks as what it stands for does."""

    noun = "a code"
    shape: str

    def resembles(self, value: str) -> bool:
        return bool(re.fullmatch(self.shape, value))

    def parse(self, cells: Cells) -> pl.Series:
        return cells.text.str.extract(f"^{self.shape}$", 0)


def are_small(floats: pl.Series) -> bool:
    """A quick proof that all are finite, and below `WHOLE_IN_A_FLOAT`."""
    return bool((floats.dot(floats) or 0) < WHOLE_IN_A_FLOAT**2)


def _digits(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.String).str.replace_all(r"[eE].*|[^0-9]", "").str.strip_chars("0")


def _without(values: pl.Series, positions: pl.Series) -> pl.Series:
    return values.clone().scatter(positions, None) if len(positions) else values
