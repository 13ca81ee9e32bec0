"""The questions about a column that no single value can answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.runtime.blocks import detached
from keyfold.runtime.guesses import Evidence, Guess
from keyfold.types import numerals
from keyfold.types.dates import DATE_START, Dates
from keyfold.types.kinds import MISSING_WORDS, Cells, FixedPoint, Integer, Real, Text
from keyfold.types.ladders import KEYS, Ladder
from keyfold.types.views import Form, View
from keyfold.warning import warn
from keyfold.wording import QUOTABLE, excerpt

_SPELLINGS_FROM_A_BATCH, _SPELLINGS_FROM_A_TASK = 1000, 20_000
_LIKE_A_NUMBER_OR_DATE = r"""(?x)
    ^ [-+]? [$€£]? \s? \d[\d,.\s]* [%€]? $                             # 1,200 or $5
  | ^ \d\d? [-/] \w{1,3} [-/] \d\d \b                                  # 12/31/23
  | ^ (Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) \s+ \d\d? \b   # as in syslog
  | ^ \d\d? : \d\d \b                                                  # 9:00
"""

Locate = Callable[[int], Place | None]


def gather(
    view: View, ladder: Ladder, rung: int, cells: Cells, values: pl.Series, locate: Locate
) -> Iterator[Evidence]:
    """What a batch that fits a rung has to say about the questions that this rung leaves open."""
    kind, as_text = ladder[rung], None
    if isinstance(ladder[-1], Text):
        as_text = Guess(len(ladder) - 1, final=True)
    if isinstance(kind, Dates) and kind.order == "month":
        computed_on = view.form not in (Form.STORED, Form.VALUE, Form.EQUATED, Form.IDENTITY)
        yield DayOrMonth.of(view.column, kind, cells, values, None if computed_on else as_text)
    if isinstance(kind, Text) and view.form == Form.RANKED:
        yield MostlyNumbers.of(view.column, cells, locate)
    if isinstance(kind, Real) and isinstance(ladder[rung - 1], FixedPoint):
        yield RoundedIntegers(view.column)
    if as_text and view.form in KEYS and isinstance(kind, Integer | Real):
        yield Spellings.of(view.column, cells.text, values)
    if as_text and view.form in (*KEYS, Form.STORED) and rung == 0:
        yield OnlyMissing(values.count(), cells.text.count(), as_text)


@dataclass(eq=False, repr=False)
class DayOrMonth(Evidence):
    """Dates that fit month first may fit day first too, and are then never guessed."""

    column: str
    day_first_fits: bool
    differs: str | None
    """A value whose two readings differ."""
    fallback: Guess | None

    @classmethod
    def of(
        cls, column: str, kind: Dates, cells: Cells, values: pl.Series, fallback: Guess | None
    ) -> Self:
        proof = (values.dt.day() > 12) & cells.text.str.contains(r"^\s*\d\d?[-/.]\d")
        if kind.zones != "converted" and proof.any():
            return cls(column, False, None, fallback)
        swapped, misfits = replace(kind, order="day").read(cells)
        differs = cells.text.filter(swapped != values).first()
        return cls(column, not len(misfits), None if differs is None else str(differs), fallback)

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        doubt = next((batch for batch in found if batch.differs), None)
        if not doubt or not all(batch.day_first_fits for batch in found):
            return None
        if doubt.fallback:
            return doubt.fallback
        raise RecordError(
            f"The dates in {doubt.column!r}, such as {doubt.differs!r}, fit both day first and "
            "month first.",
            advice="Say which with --date-format, such as %d/%m/%Y or %m/%d/%Y.",
        )


@dataclass(eq=False, repr=False)
class MostlyNumbers(Evidence):
    """As text 9 ranks above 100, so a few stray words must not turn numbers into text."""

    column: str
    numbers: int
    words: int
    word: str | None
    place: Place | None

    @classmethod
    def of(cls, column: str, cells: Cells, locate: Locate) -> Self:
        text = cells.text.str.strip_chars()
        present = ~text.str.to_lowercase().is_in(MISSING_WORDS)
        number = numerals.plain(text, cells.notation).cast(pl.Float64, strict=False).is_not_null()
        number |= text.str.contains(DATE_START)
        alike = text.str.contains(_LIKE_A_NUMBER_OR_DATE)
        numbers, odd = int((present & (number | alike)).sum()), (present & ~number).arg_true()
        if not len(odd):
            return cls(column, numbers, 0, None, None)
        # Finding a row in its file is slow, and pointless in a batch of plain words.
        place = locate(odd[0]) if numbers or len(odd) < 1000 else None
        word = text[odd[0]][:QUOTABLE]
        return cls(column, numbers, int(present.sum()) - numbers, word, place and place.shortened())

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        numbers = sum(batch.numbers for batch in found)
        if not numbers or numbers < sum(batch.words for batch in found):
            return None
        odd = next((batch for batch in found if batch.word), found[0])
        holds = (
            f"it also holds {excerpt(repr(odd.word))}" if odd.word else "they aren't of one kind"
        )
        has_a_unit = re.search("[$€£%]", odd.word or "")
        advice = numerals.ADVICE_ON_UNITS if has_a_unit else numerals.ADVICE
        raise RecordError(
            f"{odd.column!r} can't be ranked: it is mostly numbers or dates, but {holds}.",
            odd.place,
            "If a value means missing, name it with --null. Describe dates with --date-format. "
            "To rank the column as text, use --type COLUMN=text. "
            f"With --type COLUMN=float, other values are bad records.\n{advice}",
        )


@dataclass(eq=False, repr=False)
class Spellings(Evidence):
    """3.1 and 3.10 are one number, but they may have been meant as two versions."""

    column: str
    seen: pl.DataFrame

    @classmethod
    def of(cls, column: str, text: pl.Series, values: pl.Series) -> Self:
        rows = pl.DataFrame({"text": text.cast(pl.String), "value": values})
        if values.dtype.is_integer():  # only a sign can vary, so most rows say nothing
            rows = pl.concat(
                [rows.head(_SPELLINGS_FROM_A_BATCH), rows.filter(pl.col("text") < "-")]
            )
        seen = rows.unique("text").drop_nulls().with_columns(pl.col("text").str.strip_chars())
        return cls._at_most(_SPELLINGS_FROM_A_BATCH, column, seen)

    @classmethod
    def for_the_driver(cls, found: Sequence[Self], task: int) -> Sequence[Self]:
        """Later tasks send fewer. Two spellings of one number come first, so are always sent."""
        most = max(_SPELLINGS_FROM_A_TASK // (task + 1), 2)
        if len(found) == 1 and found[0].seen.height <= most:
            return found
        return [cls._at_most(most, found[0].column, pl.concat(own.seen for own in found).unique())]

    @classmethod
    def _at_most(cls, count: int, column: str, seen: pl.DataFrame) -> Self:
        clashes_first = seen.sort(pl.col("value").is_unique(), "value", "text")
        return cls(column, detached(clashes_first.head(count)))

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        seen = pl.concat(batch.seen for batch in found).unique()
        clashes = seen.filter(pl.col("value").is_duplicated()).sort("value", "text")["text"]
        if len(clashes):
            warn(
                f"In {found[0].column!r}, {clashes[0]} and {clashes[1]} are one number, so they "
                "count as one key. To keep them apart, use --type COLUMN=text."
            )
        return None


@dataclass(eq=False, repr=False)
class RoundedIntegers(Evidence):
    """Only floats span the column's numbers, though some are whole and too long for them."""

    column: str

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        warn(
            f"The numbers in {found[0].column!r} span more than 38 digits, so they are compared "
            "as floats, which keep 15.\nIf that is meant, use --type COLUMN=float."
        )
        return None


@dataclass(eq=False, repr=False)
class OnlyMissing(Evidence):
    """`NA` is missing among numbers. In a column without a single number, it is text."""

    numbers: int
    cells: int
    as_text: Guess

    @classmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        has_words = any(batch.cells for batch in found)
        return found[0].as_text if has_words and not any(b.numbers for b in found) else None
