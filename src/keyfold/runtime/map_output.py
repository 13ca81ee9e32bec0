"""Partitioned map output: one file for each task, with an index of its partitions.

The index lies in the file, and only reduce tasks read it. So the driver tracks a few blocks for
each map task and one reference for each partition, and no block for a pair of the two.
"""

import pickle
import struct
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, pairwise
from operator import and_
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from keyfold.runtime.blocks import Block, BlockStore, Spill, footprint, read_spill, tie_to_file
from keyfold.types.rowwise import without_scalars

_ENTRY = struct.Struct("<4Q")
"""A partition's size and rows, and the offset and length of its Arrow IPC."""


@dataclass(eq=False)
class IndexedBlock(Block):
    """Rows in order of their partitions. On disk each is a frame, and the index follows them."""

    partitions: int = field(kw_only=True)
    empty: int = field(kw_only=True)
    """A bit for each partition that has no rows here. That is none, if keys are many."""
    starts: Sequence[int] = field(default=(), kw_only=True, repr=False)
    """The index, while the block is in memory: each partition's first row, and the end."""

    @classmethod
    def in_memory(cls, frame: pl.DataFrame, counts: Sequence[int]) -> "IndexedBlock":
        empty = int("".join("0" if count else "1" for count in reversed(counts)), 2)
        whole, starts = (footprint(frame), frame.height, frame.schema), [0, *accumulate(counts)]
        return cls(*whole, frame, partitions=len(counts), empty=empty, starts=starts)

    def spilled(self, store: BlockStore) -> "IndexedBlock":
        assert isinstance(self.content, pl.DataFrame)
        unseen, index = (self.size - self.content.estimated_size()) / self.rows, bytearray()
        with store.appending() as file:
            first = file.tell()
            for start, end in pairwise(self.starts):
                if start == end:
                    index += bytes(_ENTRY.size)
                    continue
                part = without_scalars(self.content.slice(start, end - start))
                size = int(part.estimated_size() + unseen * part.height)  # `footprint` is slower
                index += _ENTRY.pack(max(size, 1), part.height, *store.write(part, file)[1:])
            file.write(index)
            spill = store.path, first, file.tell() - first
        return replace(self, content=None, spill=spill, starts=())

    def data(self) -> NoReturn:
        raise TypeError("An indexed block is read by partition.")

    def has_rows(self, partition: int) -> bool:
        return not self.empty >> partition & 1

    def part(self, partition: int) -> Block:
        if isinstance(self.content, pl.DataFrame):
            start, end = self.starts[partition : partition + 2]
            return Block.of(without_scalars(self.content.slice(start, end - start)))
        assert self.spill
        path, first, length = self.spill
        entry = first + length - (self.partitions - partition) * _ENTRY.size
        size, rows, *place = _ENTRY.unpack(read_spill((path, entry, _ENTRY.size)))
        return Block(size, rows, self.schema, spill=(path, place[0], place[1]))


class MapOutputs:
    """All that the map tasks of one input gave, in order."""

    def __init__(self, blocks: Iterable[IndexedBlock], scratch: Path) -> None:
        self.blocks, self._scratch = list(blocks), scratch
        self._empty = reduce(and_, (block.empty for block in self.blocks), -1)
        self._listing: Block | None = None
        self._lock = threading.Lock()

    def has_rows(self, partition: int) -> bool:
        return not self._empty >> partition & 1

    def reference(self, partition: int, size: int) -> "PartitionReference":
        return PartitionReference(size, 1, self.blocks[0].schema, outputs=self, partition=partition)

    def parts(self, partition: int) -> list[Block]:
        return [block.part(partition) for block in self.blocks if block.has_rows(partition)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Tasks in other processes share one list of the blocks, in a file."""
        with self._lock:
            if not self._listing:
                store = BlockStore(self._scratch)
                blocks = [block if block.spill else block.spilled(store) for block in self.blocks]
                self._listing = store.put(pickle.dumps(blocks))
                tie_to_file([self._listing], store.path)
        return _listed_in, (self._listing.spill,)


def _listed_in(listing: Spill) -> MapOutputs:
    return MapOutputs(pickle.loads(read_spill(listing)), listing[0].parent)


@dataclass(eq=False)
class PartitionReference(Block):
    """Stands for one partition's blocks until a task reads them. Its size is an estimate,
    and its rows only tell that it has some."""

    outputs: MapOutputs = field(kw_only=True)
    partition: int = field(kw_only=True)

    def parts(self) -> list[Block]:
        return self.outputs.parts(self.partition)
