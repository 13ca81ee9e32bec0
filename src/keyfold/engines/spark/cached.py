"""A cache on the cluster: blocks that the executors hold for later runs."""

import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from keyfold.engines.spark.descriptions import BlockId, FetchedBlocks, ShuffleRecord
from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shuffles import ShuffleBlock, ShufflePartition, Shuffles
from keyfold.runtime.blocks import Block


class OnTheCluster:
    """An RDD with a partition for each group of blocks. Small blocks are on the driver.

    It is a local checkpoint on two executors, which forgets how it was made. A lineage would grow
    with each round of a loop, and would need the broadcast variables of runs that have ended.
    """

    def __init__(self, groups: list[list[Block]], session: Session, shuffles: Shuffles) -> None:
        remote = [{b.address for b in group if isinstance(b, ShuffleBlock)} for group in groups]
        self._rdd: Any = None
        self._blocks: list[tuple[Block, int, BlockId | None]] = []
        if any(remote):
            from pyspark import StorageLevel

            shuffled = shuffles.rdd(shuffles.repartition(remote))
            mark = -1 - shuffled.id()  # so that no job of a later run gives a block the same id

            def marked(records: Iterator[ShuffleRecord]) -> Iterator[ShuffleRecord]:
                return ((to, ((mark, *own[0]), *own[1:])) for to, own in records)

            self._rdd = shuffled.mapPartitions(marked).persist(StorageLevel.MEMORY_AND_DISK_2)
            self._rdd.localCheckpoint()
            session.collect(self._rdd.mapPartitions(lambda records: [sum(1 for _ in records)]))
            weakref.finalize(self, _unpersist, self._rdd).atexit = False
        for number, group in enumerate(groups):
            for block in group:
                id = (mark, *block.id) if isinstance(block, ShuffleBlock) else None
                plain = Block(block.size, block.rows, block.schema, block.content)
                plain.origin = block.origin
                self._blocks.append((plain, number, id))

    def in_a_run(self, shuffles: Shuffles) -> list[Block]:
        shuffle = shuffles.adopt(self._rdd) if self._rdd else 0
        return [
            ShuffleBlock(
                **vars(b), shuffles=shuffles, partition=ShufflePartition(shuffle, n), id=id
            )
            if id
            else b
            for b, n, id in self._blocks
        ]

    def here(self, scratch: Path) -> list[Block]:
        blocks = list[Block]()
        for number, run in groupby(self._blocks, lambda each: each[1]):
            own = list(run)
            if any(id for _, _, id in own):
                records = self._rdd.context.runJob(self._rdd, list, [number])
                fetched = FetchedBlocks(scratch / f"cache-{self._rdd.id()}-{number}", records)
            blocks += [replace(b, spill=fetched.spill(id)) if id else b for b, _, id in own]
        return blocks


def _unpersist(rdd: Any) -> None:
    with suppress(Exception):  # Spark may be gone, and the blocks with it
        rdd.unpersist()
