"""Telling users which of their lines failed, and on which record."""

import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from operator import length_hint
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from keyfold.errors import BadRecord, KeyfoldError, Place, RecordError
from keyfold.runtime import trail
from keyfold.udf import advice
from keyfold.wording import first_line, printable, shown

if TYPE_CHECKING:  # a script that only defines a job for mrjob doesn't wait for Polars
    from keyfold.runtime.context import Context

_PACKAGE = Path(__file__).parent.parent


class InvalidOutput(Exception):
    """A function ran, but gave what it mustn't. The problem completes "The mapper ..."."""

    def __init__(self, problem: str, advice: str) -> None:
        self.problem, self.advice = problem, advice


_NOT_THE_RECORDS_FAULT = (InvalidOutput, KeyfoldError, ImportError, MemoryError, SystemExit)
T = TypeVar("T")


def own_frames(error: BaseException) -> str:
    """The traceback, without keyfold's part of it."""
    first = link = traceback.TracebackException.from_exception(error)
    while True:
        link.stack[:] = [
            frame
            for frame in link.stack
            if not Path(frame.filename).is_relative_to(_PACKAGE) and "<frozen" not in frame.filename
        ]
        if not (earlier := link.__cause__ or link.__context__):
            return "\n".join(map(printable, "".join(first.format()).rstrip().split("\n")))
        link = earlier


@dataclass(frozen=True)
class Records:
    """A batch of Python records."""

    items: list[Any]
    locate: Callable[[int], Place | None] = lambda index: None

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)


class RecordCursor:
    """Hands records to a function at the speed of a list, yet knows which one it is on."""

    def __init__(self, role: str, batches: Iterable[Records], noun: str = "record") -> None:
        self._role, self._noun = role, noun
        self._current: tuple[Records, Iterator[Any]] | None = None
        self._batches = self._follow(batches)
        self.records: Iterator[Any] = chain.from_iterable(self._batches)

    def close(self) -> None:
        """If it is left before its end, a cycle would keep the input's chunk in memory."""
        self._batches.close()
        self._current, self.records = None, iter(())

    def _follow(self, batches: Iterable[Records]) -> Generator[Iterable[Any]]:
        for batch in batches:
            self._current = batch, iter(batch.items)
            yield trail.following(self._current[1], self._note)
            self._current = None

    def _note(self, record: Any) -> trail.Note:
        place, _ = self._record()
        where = "" if place else f", on the {self._noun} {shown(record)}"
        return f"in the {self._role}{where}", place

    def skipping_bad_records(
        self, function: Callable[[Any], T], context: "Context", otherwise: T
    ) -> Callable[[Any], T]:
        """The function, but a record on which it raises is rejected, and gives `otherwise`."""

        def skipping(record: Any) -> T:
            try:
                return function(record)
            except _NOT_THE_RECORDS_FAULT:
                raise
            except Exception as error:
                place, subject = self._record()
                problem = f"The {self._role} raised {type(error).__name__}: {first_line(error)}"
                bad = BadRecord(problem, place or Place("", 0, repr(subject)))
            current, self._current = self._current, None
            context.reject(bad)
            self._current = current
            return otherwise

        return skipping

    @property
    def index(self) -> int:
        """Of the current record, in its batch."""
        assert self._current
        return len(self._current[0]) - length_hint(self._current[1]) - 1

    def _record(self) -> tuple[Place | None, Any]:
        assert self._current
        return self._current[0].locate(self.index), self._current[0].items[self.index]

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if not self._current:  # it came from an earlier step
                raise
            place, subject = self._record()
            is_a_record = self._noun == "record" and not isinstance(error, _NOT_THE_RECORDS_FAULT)
            hint = advice.on_a_record(error, subject) if is_a_record else ""
            located = _failure(self._role, error, place, f"the {self._noun} {shown(subject)}", hint)
            skippable = place and is_a_record and not hint
            raise (BadRecord(*located.args) if skippable else located) from error


@contextmanager
def reporting(
    role: str,
    subject: Callable[[], str | None],
    but: Any = (),
    hint: Callable[[BaseException], str] = lambda error: "",
) -> Iterator[None]:
    """For a function that isn't on a record. With no subject, it wasn't running."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, but) or not (text := subject()):
            raise
        raise _failure(role, error, None, text, hint(error)) from error


def _failure(
    role: str, error: BaseException, place: Place | None, subject: str, hint: str
) -> RecordError:
    where = "" if place else f"\n  on {subject}"
    if isinstance(error, InvalidOutput):
        return RecordError(f"The {role} {error.problem}{where}", place, error.advice)
    if isinstance(error, KeyfoldError):
        return RecordError(f"The {role} failed: {error}{where}", place)
    return RecordError(
        f"The {role} raised {type(error).__name__}.{where}", place, f"{own_frames(error)}\n{hint}"
    )
