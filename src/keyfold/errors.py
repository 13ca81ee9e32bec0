"""What can go wrong, worded for the person who ran the job."""

import errno
import math
import os
import re
import reprlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

QUOTABLE = 1000
"""More characters than any message quotes of a record or value."""
_LONGEST_QUOTE = 300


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


def warn(
    message: str, *, kind: str = "", file: str = "", place: Place | None = None, lines: int = 0
) -> None:
    """Give a warning. All of one kind are said as one: an example, and how many more there are.

    The kind is the message itself, unless that names a file or a value. The warning holds for a
    `file`, or for so many `lines` of which the first is at `place`. The place and the count are
    shown after the message's first line.
    """
    gathered = _gathering.get()
    own = gathered or Warnings()
    file = file or (place.file if place else "")
    own.add((kind or message, file), _Finding(message, place, lines))
    if not gathered:
        own.say()


@dataclass(frozen=True)
class _Finding:
    message: str
    place: Place | None
    lines: int


@dataclass
class Warnings:
    """Warnings that wait to be said, by kind and file. A task's are part of its outcome."""

    _found: dict[tuple[str, str], _Finding] = field(default_factory=dict)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        token = _gathering.set(self)
        try:
            yield
        finally:
            _gathering.reset(token)

    def add(self, key: tuple[str, str], found: _Finding) -> None:
        first = self._found.get(key)
        self._found[key] = replace(first, lines=first.lines + found.lines) if first else found

    def extend(self, later: "Warnings") -> None:
        """Add those for further lines."""
        for key, found in later._found.items():
            self.add(key, found)

    def merge(self, again: "Warnings") -> None:
        """Add those of another pass, in which the same lines may have been read."""
        for key, found in again._found.items():
            self._found[key] = max(self._found.get(key, found), found, key=lambda f: f.lines)

    def relocate(self, real: Callable[[Place], Place | None]) -> None:
        for key, found in self._found.items():
            self._found[key] = replace(found, place=found.place and real(found.place))

    def pass_on(self) -> None:
        """As if they were given here and now."""
        if gathered := _gathering.get():
            gathered.extend(self)
        else:
            self.say()

    def say(self) -> None:
        found, self._found = self._found, {}
        for kind in dict.fromkeys(kind for kind, _ in found):
            by_file = [found[key] for key in sorted(key for key in found if key[0] == kind)]
            warnings.warn(_as_one(by_file), KeyfoldWarning, stacklevel=1)


_gathering: ContextVar[Warnings | None] = ContextVar("where warnings wait", default=None)


@contextmanager
def warning_once() -> Iterator[None]:
    """The warnings that are given meanwhile are said at the end, each kind once."""
    gathered = Warnings()
    try:
        with gathered.gathering():
            yield
    finally:
        gathered.say()


def _as_one(by_file: list[_Finding]) -> str:
    first, files, lines = by_file[0], len(by_file), sum(found.lines for found in by_file)
    problem, _, advice = first.message.partition("\n")
    said = [problem]
    if first.place and first.place.file:
        said.append(f"  in {first.place.label}: {excerpt(first.place.record)}")
    if lines > 1:
        spread = f", in {files:,} files in all" * (files > 1)
        said.append(f"The same holds for {counted(lines - 1, 'more line')}{spread}.")
    elif files > 1:
        said.append(f"The same holds for {counted(files - 1, 'more file')}.")
    return "\n".join([*said, advice]).rstrip()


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


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 200
        self.maxdict = self.maxlist = self.maxtuple = 30

    def repr_int(self, number: int, level: int) -> str:
        """Python refuses to spell a very long one."""
        if number.bit_length() < 2000:
            return super().repr_int(number, level)
        return f"<an integer of about {int(math.log10(abs(number))) + 1:,} digits>"


def shown(value: object) -> str:
    """A Python value, fit for one line of a message."""
    return excerpt(_Brief().repr(value))


def first_line(error: BaseException) -> str:
    """A library's complaint, without the query plan that Polars appends."""
    return excerpt(str(error).strip().partition("\n")[0])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def in_units(size: float) -> str:
    unit = next((n for n in (3, 2, 1) if size >= 1024**n), 0)
    return f"{size / 1024**unit:,.{min(unit, 1)}f} {('bytes', 'KB', 'MB', 'GB')[unit]}"
