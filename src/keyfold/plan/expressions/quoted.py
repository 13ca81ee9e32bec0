"""What quoted text stands for in a comparison. As text, '9' would be above '150'."""

import re
from datetime import date, datetime
from decimal import Decimal

import polars as pl

from keyfold.errors import UsageError
from keyfold.types.dates import Dates
from keyfold.types.kinds import WHOLE_IN_A_FLOAT, Cells

_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}.*|\d\d?([-/])\d\d?\1\d\d( .*)?"


def meaning_of(text: str, ordered: bool) -> object:
    """A date, a number, or the text itself. `ordered` is for `<`, `>` and `between`.

    With `=`, only a spelling such as 2025-1-9 is a date. Any other text is compared as written.
    """
    if re.match(r"\d{4}-\d\d-\d\d([T ]\d\d:|$)", text):
        try:
            moment = datetime.fromisoformat(text)
        except ValueError as error:
            raise UsageError(f"{text!r} is no valid date: {error}.") from None
        return moment.date() if len(text) == len("2024-01-31") else moment
    if ordered and re.fullmatch(_YEAR_LAST, text):
        raise UsageError(f"In a comparison, write {text!r} with the year first: '2024-01-31'.")
    if ordered and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", text):
        is_small = abs(float(text)) < WHOLE_IN_A_FLOAT
        return int(text) if "." not in text else float(text) if is_small else Decimal(text)
    if ordered or re.match(r"\d{4}-\d\d?-\d\d?([T ]|$)", text):
        return _as_a_date(text) or text
    return text


def _as_a_date(text: str) -> date | None:
    """In any spelling that a column may have without `--date-format`."""
    kinds = (kind for kind in (Dates(), Dates(timed=True)) if kind.resembles(text))
    return next((kind.parse(Cells(pl.Series([text]))).item() for kind in kinds), None)
