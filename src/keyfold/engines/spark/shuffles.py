"""The driver's view of blocks that lie in Spark's shuffles."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from keyfold.engines.spark.descriptions import BlockId, FetchedBlocks, ShuffleRecord
from keyfold.engines.spark.session import Session
from keyfold.runtime.blocks import Block


class ShufflePartition(NamedTuple):
    shuffle: int
    number: int


@dataclass(eq=False)
class ShuffleBlock(Block):
    shuffles: "Shuffles" = field(kw_only=True)
    partition: ShufflePartition = field(kw_only=True)
    id: BlockId = field(kw_only=True)

    def data(self) -> bytes:
        return Block(0, 0, None, spill=self.shuffles.fetch(self.partition).spill(self.id)).data()


class Shuffles:
    """Those of one run, by number."""

    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self.rdds: list[Any] = []
        self._fetched: tuple[ShufflePartition, FetchedBlocks] | None = None

    def add(self, records: Any, partitions: int) -> int:
        # A function of its own: Spark would lay shuffles with equal ones side by side in a union.
        self.rdds.append(records.partitionBy(partitions, lambda partition: partition))
        return len(self.rdds) - 1

    def adopt(self, rdd: Any) -> int:
        """A cache stands in for a shuffle."""
        self.rdds += [rdd] * (rdd not in self.rdds)
        return self.rdds.index(rdd)

    def union(self, shuffles: set[int]) -> tuple[Any, dict[int, int]]:
        """An RDD of all their partitions, and where in it each shuffle starts."""
        starts, count = {}, 0
        for shuffle in sorted(shuffles):
            starts[shuffle], count = count, count + self.rdds[shuffle].getNumPartitions()
        rdds = [self.rdds[shuffle] for shuffle in starts]
        return self._session.context.union(rdds) if rdds else self._session.empty(1), starts

    def repartition(self, groups: list[set[ShuffleBlock]]) -> int:
        """A new shuffle, with a partition for each group of blocks."""
        partitions = defaultdict(list)
        for number, blocks in enumerate(groups):
            for block in blocks:
                partitions[block.id].append(number)
        routes = self._session.broadcast(dict(partitions))

        def route(records: Iterator[ShuffleRecord]) -> Iterator[ShuffleRecord]:
            return ((to, value) for _, value in records for to in routes.value.get(value[0], ()))

        sources, _ = self.union({block.partition.shuffle for blocks in groups for block in blocks})
        return self.add(sources.mapPartitions(route), len(groups))

    def fetch(self, partition: ShufflePartition) -> FetchedBlocks:
        """For output that is asked for on the driver. It holds one partition at a time."""
        if not self._fetched or self._fetched[0] != partition:
            self._fetched = None
            records = self._session.collect(self.rdds[partition.shuffle], partition.number)
            self._fetched = partition, FetchedBlocks(self._scratch / "fetched", records)
        return self._fetched[1]
