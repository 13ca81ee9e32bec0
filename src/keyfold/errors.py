"""What can go wrong, worded for the person who ran the job."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from keyfold.wording import QUOTABLE, excerpt, first_line, printable


class KeyfoldError(Exception):
    """Any failure that keyfold can explain. The message says what to try.

    >>> try:
    ...     kf.read("absent.csv").collect()
    ... except kf.KeyfoldError as error:
    ...     print(error)
    No file or folder matches absent.csv.
    """


class UsageError(KeyfoldError):
    """The call or command is wrong, whatever the data."""


class NoSuchInput(KeyfoldError):
    """A name or glob leads to no file."""


class NoSuchColumn(KeyfoldError):
    """A table lacks a column that was named."""


class WrongCombiner(KeyfoldError):
    """A combiner or an aggregate changes the answer."""


class KeyfoldWarning(UserWarning):
    """The job finished, but its answer may not be the one that was meant.

    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as said:
    ...     _ = kf.from_data({"k": ["a", "A"]}).summarize(by="k").collect()
    >>> [each.category.__name__ for each in said]
    ['KeyfoldWarning']
    """


@dataclass(frozen=True)
class Place:
    """Where a record is, and what it says.

    A task doesn't know how many lines precede its split. It counts from the byte `after`,
    and the driver adds the rest before anyone reads the message.
    """

    file: str
    line: int
    record: str
    after: int = 0
    unit: str = "line"

    @property
    def label(self) -> str:
        return f"{printable(self.file)}, {self.unit} {self.line}" if self.file else ""

    def shortened(self) -> "Place":
        """For a place that is kept only to be shown in a message."""
        return replace(self, record=self.record[:QUOTABLE])


class RecordError(KeyfoldError):
    """One record stopped the job: it can't be read, or the user's function failed on it."""

    def __init__(self, problem: str, place: Place | None = None, advice: str = "") -> None:
        super().__init__(problem, place, advice)
        self.problem, self.place, self.advice = problem, place, advice

    def __str__(self) -> str:
        lines = [self.problem]
        if place := self.place:
            where = f"in {place.label}" if place.file else "on the record"
            lines.append(f"  {where}: {excerpt(place.record)}".removesuffix(": "))
        return "\n".join([*lines, self.advice]).rstrip()


class WorkerDied(RecordError):
    """A task's process ended each time that it was tried."""


class BadRecord(RecordError):
    """A record that the job can do without, if the user says so."""

    def __str__(self) -> str:
        return f"{super().__str__()}\nTo go on without such records, add --bad-records skip."


def cannot(verb: str, name: object, reason: object, advice: str = "") -> KeyfoldError:
    """As in "Can't read a.csv: Permission denied." The reason is text, or a library's error."""
    if isinstance(reason, BaseException):
        reason = getattr(reason, "strerror", None) or first_line(reason)
    return KeyfoldError(f"Can't {verb} {printable(str(name))}: {reason}.\n{advice}".rstrip())


def no_such_column(name: str, known: Sequence[str]) -> str:
    """The columns that there are, and what may have been meant."""
    from difflib import get_close_matches

    before, colon, after = name.partition(":")
    folded, advice = {own.casefold(): own for own in known}, ""
    if "," in name and all(part.strip() in known for part in name.split(",")):
        advice = "For several columns, repeat the flag. In Python, give each name by itself."
    elif (before in known and after.startswith(("asc", "desc"))) or name.lstrip("-") in known:
        advice = (
            "For the greatest first, write `keyfold sort --by COL:desc`, or in Python "
            "`descending=True`. `top` has that order unless you add --smallest."
        )
    elif colon and after in known:
        advice = "A summary takes the periods hour:, day:, week:, month: and year:."
    elif close := get_close_matches(name.casefold(), list(folded)[:1000], n=1, cutoff=0.75):
        advice = f"Did you mean {folded[close[0]]!r}?"
    listed = printable(", ".join(known))
    return f"There is no column {name!r}. The columns are: {listed}\n{advice}".rstrip("\n")


def missing_extra(need: str, extra: str) -> KeyfoldError:
    return KeyfoldError(
        f"{need}, which is keyfold's `{extra}` extra.\n"
        f'Install keyfold again with it: pip install ".[{extra}]" in its folder, or '
        f'pip install "keyfold[{extra}] @ git+URL".'
    )


@contextmanager
def reporting_full_disk(what: str, advice: str = "") -> Iterator[None]:
    """Say what was being written when the disk fills up, which the system's error doesn't."""
    try:
        yield
    except OSError as error:
        from_polars = re.search(r"\(os error (\d+)\)", str(error))
        number = int(from_polars[1]) if from_polars else error.errno
        if number not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        message = f"Can't write {printable(what)}: {os.strerror(number)}. {advice}"
        raise KeyfoldError(message.strip()) from None


def in_scratch(folder: object) -> AbstractContextManager[None]:
    return reporting_full_disk(f"scratch files in {folder}", "Choose another place with --tmp-dir.")
