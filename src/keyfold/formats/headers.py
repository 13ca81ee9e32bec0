"""A delimited file's header: the names that it gives, and the later rows that repeat it."""

import re
from collections.abc import Sequence

import polars as pl

from keyfold.errors import Place, RecordError
from keyfold.formats.dialect import is_value
from keyfold.types.dates import DATE_START
from keyfold.warning import warn
from keyfold.wording import excerpt, printable

_MARK = "\ufeff"
"""`cat` leaves each file's byte-order mark in place."""


class Header:
    def __init__(self, fields: Sequence[bytes], has_titles: bool) -> None:
        cells = [field.decode().removeprefix(_MARK) for field in fields]
        self.names, self._has_titles = _distinct_names(cells), has_titles
        self.cells = [cell.lower() for cell in cells]
        words = {n: cell for n, cell in enumerate(cells) if _is_a_word(cell)}
        self._words = {word.lower() for word in words.values()}
        self._position = max(words, default=0)
        self.word_column = self.names[self._position] if words else None
        """One whose name is no number or date. Without one, a record could equal the header."""

    def warn_if_a_record(self, file: str) -> None:
        if not self.word_column and re.search("[0-9]", "".join(self.cells)):
            warn(
                f"The first row of {printable(file)} has only numbers and dates, but is taken for "
                f"the header: {excerpt(', '.join(self.names))}\n"
                "If it is a record, add --no-header.",
                kind="header of figures",
                file=file,
            )

    def suspects_in(self, values: pl.Series) -> pl.Series:
        """The rows of `word_column` that may be repeats. Two quick tests precede a slow one."""
        words = {spelled for word in self._words for spelled in (word, word.upper())}
        words |= {_MARK + word for word in words if self._position == 0}
        if (alike := values >= min(words)).any():
            alike &= values.str.len_bytes().is_in({len(word.encode()) for word in words})
        rows = alike.arg_true()
        return rows.filter(values.gather(rows).str.to_lowercase().is_in(words))

    def has_only_names(self, rows: pl.DataFrame) -> pl.Series:
        """Which of these rows are worth giving to `is_repeated_by`."""
        cells = pl.all().fill_null("").str.strip_prefix(_MARK).str.to_lowercase()
        return rows.select(pl.all_horizontal(cells.is_in(self.cells))).to_series()

    def is_repeated_by(self, fields: Sequence[bytes]) -> bool:
        """In any letter case, and any order."""
        is_suspect = _folded(fields[self._position]) in self._words
        return is_suspect and sorted(map(_folded, fields)) == sorted(self.cells)

    def skips(self, fields: Sequence[bytes], place: Place) -> bool:
        """Warn of a repeat, and say whether to leave it out. In a lone column it may be a value."""
        if list(map(_folded, fields)) != self.cells:
            raise RecordError(
                "This row has the header's names in another order, as after `cat`, so the rows "
                "below it would be in the wrong columns.",
                place,
                "Give each file as an input of its own: those are matched by column name.\n"
                "If it is a record, add --skip-rows 1 --no-header.",
            )
        if skips := len(self.names) > 1:
            message = "A row repeats the header, as after `cat`, and is left out.\n"
            if self._has_titles:
                message += "A title above it counts as a record, unless it equals the first.\n"
            message += "If it is a record, add --skip-rows 1 --no-header."
        else:
            message = (
                "A row of a file's only column is equal to the header, but counts as a record.\n"
                "If it is a header, as after `cat`, leave it out with --where."
            )
        warn(message, place=place, lines=1)
        return skips


def _folded(field: bytes) -> str:
    return field.decode().removeprefix(_MARK).lower()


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
