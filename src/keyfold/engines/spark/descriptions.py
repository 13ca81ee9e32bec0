"""What the driver and the executors tell each other.

Spark's shuffle carries all blocks. A map task's partitions go to the shuffle's own, so only Spark
knows which task has what for each. Any other block goes whole to one partition, and only small ones
come back with the outcome. A later task runs on the partition that has its input. Spark fetches
that and, if it was lost, runs again whatever made it.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from keyfold.errors import KeyfoldError
from keyfold.options import KB
from keyfold.runtime.blocks import Block, Spill

T = TypeVar("T")

_RECORD_SIZE = 64 * KB
"""PySpark gathers up to 1,000 records before it passes any on."""

BlockId = tuple[Any, ...]
"""A block's Spark job, task and position, and a checksum of the row counts of the task's blocks.
In a cache, a negative number goes before those.

For a part of an indexed block: its shuffle and partition as a pair, the block's id, size and rows.
"""

ShuffleRecord = tuple[int, tuple[Any, ...]]
"""A partition, and what goes there. It is plain data, so Spark can pass it on without keyfold."""


def shuffle_records(partition: int, id: BlockId, data: bytes) -> Iterator[ShuffleRecord]:
    for offset in range(0, len(data) or 1, _RECORD_SIZE):
        yield partition, (id, len(data), offset, data[offset : offset + _RECORD_SIZE])


class FetchedBlocks:
    """The blocks of a partition, in a file. Their records may come in any order."""

    def __init__(self, path: Path, records: Iterable[ShuffleRecord]) -> None:
        self._path, self._ranges, end = path, dict[BlockId, tuple[int, int]](), 0
        with path.open("wb") as file:
            for _, (id, length, offset, data) in records:
                if id not in self._ranges:
                    self._ranges[id], end = (end, length), end + length
                file.seek(self._ranges[id][0] + offset)
                file.write(data)

    def spill(self, id: BlockId) -> Spill:
        return self._path, *_expected(self._ranges.get(id))

    def parts(
        self, partition: tuple[int, int], blocks: Iterable[tuple[BlockId, Any]]
    ) -> list[Block]:
        """Of the indexed blocks that have these ids and schemas. Others were not accepted."""
        own = {id[1]: id for id in self._ranges if id[0] == partition}
        found = ((_expected(own.get(id)), schema) for id, schema in blocks)
        return [Block(id[2], id[3], schema, spill=self.spill(id)) for id, schema in found]


def _expected(found: T | None) -> T:
    if found is None:
        raise KeyfoldError(
            "Spark lost a task's output, and the task gave another when it ran again. "
            "Run the job once more. If its functions are random, seed them."
        )
    return found


class DriverEnvironment(NamedTuple):
    """What a task would find on the driver."""

    run: str
    argv: tuple[str, ...]
    user: str
    modules: str | None
    """The archive of the user's own modules."""


class JobDescription(NamedTuple):
    """One Spark job."""

    number: int
    shuffle: int
    """The one that it adds to."""
    common: bytes
    """The pickle of what all its tasks share."""
    tasks: list[dict[int, bytes]]
    """For each partition of its input, the pickles of the tasks that run there, by number."""
    partitions: int
    """Those of its output that hold blocks. Outcomes go to one more."""
    most_returned: int
    """A task whose blocks take no more bytes than this sends them with its outcome."""
    environment: DriverEnvironment
