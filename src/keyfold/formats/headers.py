"""A delimited file's header: the names that it gives, and the later rows that repeat it."""

import codecs
import re
from collections.abc import Sequence
from functools import reduce
from operator import and_

import polars as pl

from keyfold.errors import Place, excerpt, printable, warn
from keyfold.formats.dialect import is_value
from keyfold.types.dates import DATE_START


class Header:
    def __init__(self, fields: Sequence[bytes]) -> None:
        self._fields = [field.removeprefix(codecs.BOM_UTF8) for field in fields]
        cells = [field.decode() for field in self._fields]
        self.names = _distinct_names(cells)
        named = reversed(list(zip(self.names, cells, strict=True)))
        self.telltale = next(((name, cell) for name, cell in named if _is_a_word(cell)), None)
        """A column, and the word that a repeat has in it. Without one, a record could be equal."""

    def warn_if_a_record(self, file: str) -> None:
        if not self.telltale and re.search(rb"\d", b"".join(self._fields)):
            warn(
                f"The first row of {printable(file)} has only numbers and dates, but is taken for "
                f"the header: {excerpt(', '.join(self.names))}\n"
                "If it is a record, add --no-header.",
                kind="header of figures",
                file=file,
            )

    def is_repeated_by(self, fields: Sequence[bytes]) -> bool:
        """`cat` leaves each file's byte-order mark in place."""
        if not self.telltale or fields[1:] != self._fields[1:]:
            return False
        return fields[0].removeprefix(codecs.BOM_UTF8) == self._fields[0]

    def repeats_in(self, rows: pl.DataFrame) -> pl.Series:
        """The same test, for rows that have all columns."""
        first, *others = (rows[name].fill_null("") for name in self.names)
        cells = zip([first.str.strip_prefix("\ufeff"), *others], self._fields, strict=True)
        return reduce(and_, (column == field.decode() for column, field in cells))

    def skips(self, first: Place, count: int) -> bool:
        """Warn of so many repeats. In a list of words, one may well be the column's name."""
        if skips := len(self.names) > 1:
            message = (
                "A row repeats the header, as after `cat`, and is left out.\n"
                "If it is a record, add --skip-rows 1 --no-header."
            )
        else:
            message = (
                "A row of a file's only column is equal to the header, but counts as a record.\n"
                "If it is a header, as after `cat`, leave it out with --where."
            )
        warn(message, place=first, lines=count)
        return skips


def _is_a_word(cell: str) -> bool:
    is_a_date = re.search(r"\d{4}", cell) and re.match(DATE_START, cell)  # which is slow to compile
    return bool(cell.strip()) and not (is_value(cell.strip()) or is_a_date)


def _distinct_names(header: list[str]) -> list[str]:
    bare = [given.strip() for given in header]
    names: dict[str, None] = {}
    for position, (given, name) in enumerate(zip(header, bare, strict=True), 1):
        if not name:
            name = f"column_{position}"
        elif name != given and bare.count(name) > 1:
            name = given
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)
