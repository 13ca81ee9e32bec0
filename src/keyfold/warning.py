"""Giving warnings, and gathering those of many tasks and files so that each kind is said once."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from keyfold.errors import KeyfoldWarning, Place
from keyfold.wording import counted, excerpt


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
