"""What tasks assume about whole columns, having seen only their own part."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, order=True)
class Guess:
    """A rung on a ladder of types. A value that doesn't fit moves the guess up, never down.

    A rung is passed only when some value refutes it. So whichever task sees that value, and
    whenever, the guess ends on the first rung that fits the whole column.
    """

    rung: int
    final: bool
    """Whether nothing can change it any more."""


Guesses = Mapping[Hashable, Guess]
NO_GUESSES: Guesses = {}


def agree(one: Guesses, other: Guesses) -> bool:
    return all(guess.rung == other.get(slot, guess).rung for slot, guess in one.items())


class Evidence(ABC):
    """What one batch shows about a question that only the whole column can answer."""

    @classmethod
    @abstractmethod
    def conclude(cls, found: Sequence[Self]) -> Guess | None:
        """Given every batch's evidence: accept the guess, give a higher one, warn, or raise."""

    @classmethod
    def for_the_driver(cls, found: Sequence[Self], task: int) -> Sequence[Self]:
        """What a task sends of its batches' evidence. The driver holds that of all tasks."""
        return found


def by_question(
    found: Iterable[tuple[Hashable, Evidence]],
) -> dict[tuple[Hashable, type[Evidence]], list[Evidence]]:
    grouped: dict[tuple[Hashable, type[Evidence]], list[Evidence]] = {}
    for slot, evidence in found:
        grouped.setdefault((slot, type(evidence)), []).append(evidence)
    return grouped


class GuessChanged(Exception):
    """A task has emitted batches under a guess that it then refuted, so it must start again."""
