"""Guess, then verify: run all splits at once, and rerun those whose guesses prove wrong.

A task guesses where its first record starts, and what types its columns have. An outcome is
accepted once its start is where the previous split ended, and its types can't change any more.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from keyfold.errors import KeyfoldError, Place, RecordError
from keyfold.formats.reader import Extent
from keyfold.runtime.alignment import aligned, start_after, starts_at
from keyfold.runtime.context import Outcome, TypeMismatch
from keyfold.runtime.early_output import EarlyOutput
from keyfold.runtime.guesses import Guess, Guesses, by_question
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.stage import Split

Work = Iterable[tuple[int, Split[Any], Guesses]]
Execute = Callable[[Work], Generator[Outcome]]


class Verifier:
    """Holds what is known about some splits. A second pass over them starts from that."""

    def __init__(self, splits: Sequence[Split[Any]], first_serial: int = 0) -> None:
        self.splits, self.first_serial = list(splits), first_serial
        self._guesses: dict[Hashable, Guess] = {}
        self.early: EarlyOutput | None = None
        self._concluded: set[Hashable] = set()
        self._lines_before: dict[tuple[str, int], int] = {}

    @property
    def guesses(self) -> Guesses:
        return dict(self._guesses)

    @property
    def settled(self) -> bool:
        return all(guess.final for guess in self._guesses.values())

    def outcomes(self, execute: Execute) -> Generator[Outcome]:
        """The accepted outcome of each split, in order, as early as possible."""
        held: dict[int, Outcome] = {}
        previous = None
        try:
            with closing(aligned(self.splits, lambda own: execute(self._work(own)))) as outcomes:
                for index, outcome in enumerate(outcomes):
                    self._follow(index, previous)
                    held[index], previous = outcome, outcome.extent
                    self._learn(held[index])
                    if self.settled:
                        self._rerun_stale(held, execute)
                        yield from self._release(held)
                    else:
                        self._write_early(index, held)
            self._rerun_stale(held, execute)
            while self._conclude(held.values()):
                self._rerun_stale(held, execute)
            self._guesses = {slot: Guess(g.rung, True) for slot, g in self._guesses.items()}
            yield from self._release(held)
        except RecordError as error:
            self._count_from_the_top(error)
            raise

    def in_turn(
        self, first: Execute, others: Execute, mend: Callable[[int, Outcome], Outcome]
    ) -> Generator[Outcome]:
        """The same once types are settled, for a caller that may need only the first split.

        `mend` sees each outcome before its failure is raised, and may give another.
        """
        previous, indexes = None, range(len(self.splits))
        try:
            for execute, own in (first, indexes[:1]), (others, indexes[1:]):
                with closing(execute(self._work(own))) as first_tries:
                    for index, outcome in zip(own, first_tries, strict=True):
                        if not starts_at(self._follow(index, previous), outcome):
                            (outcome,) = execute(self._work([index]))
                        outcome = mend(index, outcome)
                        previous = outcome.extent
                        yield from self._release({index: outcome})
        except RecordError as error:
            self._count_from_the_top(error)
            raise

    def from_the_top(self, place: Place) -> Place:
        """The place with its line counted from the start of the file, and not of its split."""
        before = self._lines_before.get((place.file, place.after), 0)
        return replace(place, line=place.line + before, after=0)

    def _count_from_the_top(self, error: RecordError) -> None:
        error.place = error.place and self.from_the_top(error.place)

    def _work(self, indexes: Iterable[int]) -> Work:
        return ((index, self.splits[index], self.guesses) for index in indexes)

    def _follow(self, index: int, previous: Extent | None) -> int | None:
        """Note where a split starts, now that the one before it is accepted."""
        if (start := start_after(previous, split := self.splits[index])) is not None:
            assert previous
            assert isinstance(split, SpanSplit)
            before = self._lines_before.get((previous.file, previous.start), 0)
            self._lines_before[previous.file, start] = before + previous.lines
            self.splits[index] = split.starting_at(start)
        return start

    def _learn(self, outcome: Outcome) -> None:
        if outcome.failure and not isinstance(outcome.failure, TypeMismatch):
            raise outcome.failure
        for slot, guess in outcome.guesses.items():
            self._guesses[slot] = max(guess, self._guesses.get(slot, guess))

    def _write_early(self, index: int, held: dict[int, Outcome]) -> None:
        is_next = self.early and len(self.early.written) == len(held) - 1
        if self.early and is_next and not self._is_stale(held[index]):
            self.early.write(index, held[index])

    def _rerun_stale(self, held: dict[int, Outcome], execute: Execute) -> None:
        while stale := [index for index, outcome in held.items() if self._is_stale(outcome)]:
            if self.early and not self.early.written.isdisjoint(stale):
                stale = sorted(self.early.take_back().union(stale))
            for index in stale:
                held[index].blocks.clear()
            with closing(execute(self._work(stale))) as outcomes:
                for index, outcome in zip(stale, outcomes, strict=True):
                    held[index] = outcome
                    self._learn(outcome)

    def _is_stale(self, outcome: Outcome) -> bool:
        return any(g.rung != self._guesses[slot].rung for slot, g in outcome.guesses.items())

    def _conclude(self, outcomes: Iterable[Outcome]) -> bool:
        """Weigh the evidence about whole columns. Returns whether a guess moved."""
        found = by_question(each for outcome in outcomes for each in outcome.evidence)
        moved = False
        for (slot, question), answers in found.items():
            if (slot, question) not in self._concluded:
                self._concluded.add((slot, question))
                if higher := question.conclude(answers):
                    self._guesses[slot], moved = higher, True
        return moved

    def _release(self, held: dict[int, Outcome]) -> Iterator[Outcome]:
        for outcome in held.values():
            if isinstance(outcome.failure, KeyfoldError):
                raise outcome.failure
        if self.early:
            self.early.written.clear()
        for index in list(held):
            if (extent := held[index].extent) and (first := held[index].skipped.first):
                held[index].lines_before = self._lines_before.get((extent.file, extent.start), 0)
                self._count_from_the_top(first)
            held[index].warnings.relocate(self.from_the_top)
            yield held.pop(index)
