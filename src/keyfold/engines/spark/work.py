"""What the driver and the executors tell each other.

Spark's shuffle is the block store. A task's blocks are written to a partition of it, their slot,
and only small ones come back with the outcome. A later task runs on the slot that has its input.
Spark fetches that and, if it was lost, runs again whatever made it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from keyfold.errors import KeyfoldError
from keyfold.options import KB

_PIECE = 64 * KB
"""PySpark gathers up to 1,000 items before it passes any on."""

Name = tuple[int, int, int, int]
"""A block's wave, task and position, and a checksum of the row counts of that task's blocks."""

Piece = tuple[int, tuple[Any, ...]]
"""A slot, and what goes there. It is plain data, so Spark can pass it on without keyfold."""


def pieces(slot: int, name: Name, data: bytes) -> Iterator[Piece]:
    for offset in range(0, len(data) or 1, _PIECE):
        yield slot, (name, len(data), offset, data[offset : offset + _PIECE])


class Inbox:
    """The blocks of a slot, in a file. Their pieces may come in any order."""

    def __init__(self, path: Path, items: Iterable[Piece]) -> None:
        self.path, self._places, end = path, dict[Name, tuple[int, int]](), 0
        with path.open("wb") as file:
            for _, (name, length, offset, data) in items:
                if name not in self._places:
                    self._places[name], end = (end, length), end + length
                file.seek(self._places[name][0] + offset)
                file.write(data)

    def spill(self, name: Name) -> tuple[Path, int, int]:
        if name not in self._places:
            raise KeyfoldError(
                "Spark lost a task's output, and the task gave another when it ran again. "
                "Run the job once more. If its functions are random, seed them."
            )
        return self.path, *self._places[name]


class Order(NamedTuple):
    """One task, pickled in two parts, since tasks have much in common."""

    number: int
    common: bytes
    own: bytes


@dataclass(frozen=True)
class Surroundings:
    """What a task would find on the driver."""

    run: str
    argv: tuple[str, ...]
    user: str
    modules: str | None
    """The archive of the job's own modules."""


@dataclass(frozen=True)
class Work:
    """A wave of tasks, which is one Spark job."""

    wave: int
    orders: dict[int, tuple[int, list[Order]]]
    """For each partition of the job's input that is of use: a slot for blocks, and the tasks."""
    slots: int
    """Outcomes go to one more."""
    allowance: int
    """A task whose blocks take no more bytes than this sends them with its outcome."""
    sample: int
    """About so many of each block's sampled keys go to the driver."""
    surroundings: Surroundings
