"""The driver's view of blocks that lie in Spark's shuffles."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from keyfold.engines.spark.session import Session
from keyfold.engines.spark.work import Inbox, Name, Piece
from keyfold.runtime.blocks import Block


class Shelves:
    """The shuffles of one run. Each is a shelf, and its partitions are slots."""

    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self._rdds: list[Any] = []
        self._fetched: tuple[Slot, Inbox] | None = None

    def add(self, pieces: Any, slots: int) -> int:
        # A function of its own: Spark would lay shelves with equal ones side by side in a union.
        self._rdds.append(pieces.partitionBy(slots, lambda slot: slot))
        return len(self._rdds) - 1

    def __getitem__(self, shelf: int) -> Any:
        return self._rdds[shelf]

    def joined(self, shelves: list[int]) -> tuple[Any, dict[int, int]]:
        """An RDD of all their slots, and where in it each shelf starts."""
        starts, count = {}, 0
        for shelf in shelves:
            starts[shelf], count = count, count + self[shelf].getNumPartitions()
        return self._session.context.union([self[shelf] for shelf in shelves]), starts

    def moved(self, shelves: list[int], routes: Any, slots: int) -> int:
        """A new shelf with some blocks of others. `routes` is a broadcast of their new slots."""

        def route(items: Iterator[Piece]) -> Iterator[Piece]:
            targets: Mapping[Name, list[int]] = routes.value
            return ((slot, piece) for _, piece in items for slot in targets.get(piece[0], ()))

        sources = self.joined(shelves)[0] if shelves else self._session.empty(1)
        return self.add(sources.mapPartitions(route), slots)

    def fetch(self, slot: "Slot", name: Name) -> bytes:
        """For output that is asked for on the driver. It holds one slot at a time."""
        if not self._fetched or self._fetched[0] != slot:
            self._fetched, items = None, self._session.collect(self[slot.shelf], slot.number)
            self._fetched = slot, Inbox(self._scratch / "fetched", items)
        return Block(0, 0, None, spill=self._fetched[1].spill(name)).data()

    def clear(self) -> None:
        for rdd in self._rdds:
            rdd.cleanShuffleDependencies()


class Slot(NamedTuple):
    shelf: int
    number: int


@dataclass(eq=False)
class Shelved(Block):
    shelves: Shelves = field(kw_only=True)
    slot: Slot = field(kw_only=True)
    name: Name = field(kw_only=True)

    def data(self) -> bytes:
        return self.shelves.fetch(self.slot, self.name)
