"""Guess, then verify: run all splits at once, and rerun those whose guesses prove wrong.

A task guesses where its first record starts, and what types its columns have. An outcome is
accepted once its start is where the previous split ended, and its types can't change any more.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from keyfold.errors import KeyfoldError, RecordError
from keyfold.formats.reader import Extent
from keyfold.runtime.early_output import Ahead
from keyfold.runtime.guesses import Evidence, Guess, Guesses
from keyfold.runtime.scan import FileSplit
from keyfold.runtime.stage import Split
from keyfold.runtime.task import Outcome, TypeMismatch

Work = Iterable[tuple[int, Split, Guesses]]
Execute = Callable[[Work], Generator[Outcome]]


class Verifier:
    """Holds what is known about some splits. A second pass over them starts from that."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self.splits = list(splits)
        self._guesses: dict[Hashable, Guess] = {}
        self.ahead: Ahead | None = None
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
            with closing(execute(self._work(range(len(self.splits))))) as first_tries:
                for index, outcome in enumerate(first_tries):
                    held[index] = self._aligned(index, outcome, previous, execute)
                    previous = held[index].extent
                    self._learn(held[index])
                    if self.settled:
                        self._rerun_stale(held, execute)
                        yield from self._release(held)
                    else:
                        self._write_ahead(index, held)
            self._rerun_stale(held, execute)
            while self._conclude(held.values()):
                self._rerun_stale(held, execute)
            self._guesses = {slot: Guess(g.rung, True) for slot, g in self._guesses.items()}
            yield from self._release(held)
        except RecordError as error:
            self._count_from_the_top(error)
            raise

    def _count_from_the_top(self, error: RecordError) -> None:
        if place := error.place:
            before = self._lines_before.get((place.file, place.after), 0)
            error.place = replace(place, line=place.line + before, after=0)

    def _work(self, indexes: Iterable[int]) -> Work:
        return ((index, self.splits[index], self.guesses) for index in indexes)

    def _aligned(
        self, index: int, outcome: Outcome, previous: Extent | None, execute: Execute
    ) -> Outcome:
        split = self.splits[index]
        if not (isinstance(split, FileSplit) and split.span.start and previous and previous.file):
            return outcome
        before = self._lines_before.get((previous.file, previous.start), 0)
        self._lines_before[previous.file, previous.end] = before + previous.lines
        self.splits[index] = split.starting_at(previous.end)
        if not outcome.extent or outcome.extent.start != previous.end:
            (outcome,) = execute(self._work([index]))
        return outcome

    def _learn(self, outcome: Outcome) -> None:
        if outcome.failure and not isinstance(outcome.failure, TypeMismatch):
            raise outcome.failure
        for slot, guess in outcome.guesses.items():
            self._guesses[slot] = max(guess, self._guesses.get(slot, guess))

    def _write_ahead(self, index: int, held: dict[int, Outcome]) -> None:
        is_next = self.ahead and len(self.ahead.written) == len(held) - 1
        if self.ahead and is_next and not self._is_stale(held[index]):
            self.ahead.write(index, held[index])

    def _rerun_stale(self, held: dict[int, Outcome], execute: Execute) -> None:
        while stale := [index for index, outcome in held.items() if self._is_stale(outcome)]:
            if self.ahead and not self.ahead.written.isdisjoint(stale):
                stale = sorted(self.ahead.take_back().union(stale))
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
        found: defaultdict[tuple[Hashable, type[Evidence]], list[Evidence]] = defaultdict(list)
        for outcome in outcomes:
            for slot, evidence in outcome.evidence:
                found[slot, type(evidence)].append(evidence)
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
        if self.ahead:
            self.ahead.written.clear()
        for index in list(held):
            if (extent := held[index].extent) and (first := held[index].skipped.first):
                held[index].lines_before = self._lines_before.get((extent.file, extent.start), 0)
                self._count_from_the_top(first)
            yield held.pop(index)
