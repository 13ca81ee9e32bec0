"""The driver's view of blocks that lie in Spark's shuffles."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from keyfold.engines.spark.descriptions import BlockId, FetchedBlocks, ShuffleRecord
from keyfold.engines.spark.session import Session
from keyfold.runtime.blocks import Block, read_spill
from keyfold.runtime.map_output import IndexedBlock


class ShufflePartition(NamedTuple):
    shuffle: int
    number: int


class BlockAddress(NamedTuple):
    partition: ShufflePartition
    id: BlockId
    """For all parts of indexed blocks that the partition has, its shuffle and number."""


@dataclass(eq=False)
class ShuffleBlock(Block):
    shuffles: "Shuffles" = field(kw_only=True)
    partition: ShufflePartition = field(kw_only=True)
    id: BlockId = field(kw_only=True)

    @property
    def address(self) -> BlockAddress:
        return BlockAddress(self.partition, self.id)

    def data(self) -> bytes:
        return read_spill(self.shuffles.fetch(self.partition).spill(self.id))


@dataclass(eq=False)
class IndexedShuffleBlock(IndexedBlock):
    """Its parts are in the partitions of the same numbers."""

    shuffle: int = field(kw_only=True)
    id: BlockId = field(kw_only=True)


class Shuffles:
    """Those of one run, by number. Several Spark jobs may add to one."""

    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self._rdds: list[list[Any]] = []
        self._functions: dict[int, Callable[[int], int]] = {}
        self._fetched: tuple[ShufflePartition, FetchedBlocks] | None = None

    @property
    def rdds(self) -> list[Any]:
        return [rdd for own in self._rdds for rdd in own]

    def new(self) -> int:
        self._functions[len(self._rdds)] = lambda partition: partition
        self._rdds.append([])
        return len(self._rdds) - 1

    def add(self, shuffle: int, records: Any, partitions: int) -> Any:
        """Gives the RDD of just these records."""
        self._rdds[shuffle].append(records.partitionBy(partitions, self._functions[shuffle]))
        return self._rdds[shuffle][-1]

    def adopt(self, rdd: Any) -> int:
        """A cache stands in for a shuffle."""
        self._rdds += [[rdd]] * ([rdd] not in self._rdds)
        return self._rdds.index([rdd])

    def rdd(self, shuffle: int) -> Any:
        """A union of RDDs that one function has partitioned joins their partitions by number."""
        own = self._rdds[shuffle]
        return self._session.context.union(own) if own[1:] else own[0]

    def located(self, block: Block, partition: ShufflePartition, id: BlockId) -> Block:
        """For a block that a task has sent there."""
        if isinstance(block, IndexedBlock):
            return IndexedShuffleBlock(**vars(block), shuffle=partition.shuffle, id=id)
        return ShuffleBlock(**vars(block), shuffles=self, partition=partition, id=id)

    def only(self, partitions: Sequence[ShufflePartition]) -> Any:
        """An RDD of just these, which must be in order."""
        rdds = [
            self._session.pruned(self.rdd(shuffle), [partition.number for partition in own])
            for shuffle, own in groupby(partitions, attrgetter("shuffle"))
        ]
        return self._session.context.union(rdds) if rdds else self._session.empty(1)

    def repartition(self, groups: list[set[BlockAddress]]) -> int:
        """A new shuffle, with a partition for each group of blocks."""
        partitions = defaultdict(list)
        for number, blocks in enumerate(groups):
            for block in blocks:
                partitions[block.id].append(number)
        routes = self._session.broadcast(dict(partitions))

        def route(records: Iterator[ShuffleRecord]) -> Iterator[ShuffleRecord]:
            for _, value in records:  # the part of an indexed block goes where its partition does
                found = routes.value.get(value[0][0]) or routes.value.get(value[0], ())
                yield from ((to, value) for to in found)

        sources = self.only(sorted({block.partition for blocks in groups for block in blocks}))
        self.add(shuffle := self.new(), sources.mapPartitions(route), len(groups))
        return shuffle

    def fetch(self, partition: ShufflePartition) -> FetchedBlocks:
        """For output that is asked for on the driver. It holds one partition at a time."""
        if not self._fetched or self._fetched[0] != partition:
            self._fetched = None
            records = self._session.collect(self.rdd(partition.shuffle), partition.number)
            self._fetched = partition, FetchedBlocks(self._scratch / "fetched", records)
        return self._fetched[1]
