"""What can go wrong, worded for the person who ran the job."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

_LONGEST_QUOTE = 300


class KeyfoldError(Exception):
    """Any failure that keyfold can explain. The message says what to try."""


class UsageError(KeyfoldError):
    """The call or command is wrong, whatever the data."""


class NoSuchInput(KeyfoldError):
    """A name or glob leads to no file."""


class NoSuchColumn(KeyfoldError):
    """A table lacks a column that was named."""


class WrongCombiner(KeyfoldError):
    """A combiner or an aggregate changes the answer."""


class KeyfoldWarning(UserWarning):
    """The job finished, but its answer may not be the one that was meant."""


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


class RecordError(KeyfoldError):
    """One record stopped the job: it can't be read, or the user's function failed on it."""

    def __init__(self, problem: str, place: Place | None = None, advice: str = "") -> None:
        super().__init__(problem, place, advice)
        self.problem, self.place, self.advice = problem, place, advice

    def __str__(self) -> str:
        lines = [self.problem]
        if place := self.place:
            where = f"in {place.label}" if place.file else "on the record"
            lines.append(f"  {where}: {excerpt(place.record)}")
        return "\n".join([*lines, self.advice]).rstrip()


class BadRecord(RecordError):
    """A record that the job can do without, if the user says so."""

    def __str__(self) -> str:
        return f"{super().__str__()}\nTo go on without such records, add --bad-records skip."


def cannot(verb: str, name: object, reason: object, advice: str = "") -> KeyfoldError:
    """As in "Can't read a.csv: Permission denied." The reason is text, or a library's error."""
    if isinstance(reason, BaseException):
        reason = getattr(reason, "strerror", None) or first_line(reason)
    return KeyfoldError(f"Can't {verb} {printable(str(name))}: {reason}.\n{advice}".rstrip())


def missing_extra(need: str, extra: str) -> KeyfoldError:
    return KeyfoldError(
        f"{need}, which is keyfold's `{extra}` extra.\n"
        f'In keyfold\'s folder, run: pip install ".[{extra}]"'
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


def printable(text: str) -> str:
    """Spell out control characters, so that users' data can't drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def excerpt(text: str) -> str:
    """The start of a record or value, fit for one line of a message."""
    return printable(text[:_LONGEST_QUOTE]) + "..." * (len(text) > _LONGEST_QUOTE)


def first_line(error: BaseException) -> str:
    """A library's complaint, without the query plan that Polars appends."""
    return excerpt(str(error).strip().partition("\n")[0])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_units(size: float) -> str:
    unit = next((n for n in (3, 2, 1) if size >= 1024**n), 0)
    return f"{size / 1024**unit:,.{min(unit, 1)}f} {('bytes', 'KB', 'MB', 'GB')[unit]}"
