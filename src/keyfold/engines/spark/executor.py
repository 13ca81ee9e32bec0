"""One Spark task: it takes blocks from the shuffle, runs keyfold's tasks, and gives blocks back."""

import os
import pickle
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
from pyspark import SparkFiles, TaskContext

from keyfold.engines.spark.descriptions import (
    DriverEnvironment,
    FetchedBlocks,
    JobDescription,
    ShuffleRecord,
    shuffle_records,
)
from keyfold.engines.workers import run_here
from keyfold.pickling import JOB_MODULE, dump
from keyfold.runtime.blocks import Block, BlockStore
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.context import Outcome
from keyfold.runtime.map_output import IndexedBlock
from keyfold.runtime.stage import Placement

_ON_YARN = "__spark_conf__/__hadoop_conf__"
"""Where Spark puts the driver's Hadoop settings in a container."""

_worker_setup: "dict[DriverEnvironment, _RunSetup]" = {}
"""That of the latest run. Spark keeps a Python worker for later tasks and later runs, but hands
nothing from one task to the next, and never says that a run has ended."""


def run(
    job: JobDescription, tables: Sequence[Any], input: int, records: Iterator[ShuffleRecord]
) -> Iterator[ShuffleRecord]:
    if job.environment not in _worker_setup:
        if _worker_setup:
            _worker_setup.popitem()[1].undo()
        _worker_setup[job.environment] = _RunSetup(job.environment)
    setup, tasks = _worker_setup[job.environment], job.tasks[input]
    with tempfile.TemporaryDirectory(dir=setup.scratch.name) as folder:
        blocks = FetchedBlocks(Path(folder, "fetched"), records)
        for number, pickled in tasks.items():
            task = setup.load(pickled, blocks, tables)
            task = replace(task, **setup.load(job.common, blocks, tables))
            # Spark would compress blocks too, but only after it has copied them several times.
            store = BlockStore(Path(folder), compressed=True)
            # An earlier attempt may have died in the user's code. A worker can name the record.
            may_crash = task.placement > Placement.ANY_THREAD and _is_a_retry()
            outcome = run_here(task, store, may_crash=may_crash)
            yield from _sent(outcome, job, number, input % job.partitions)


def _is_a_retry() -> bool:
    attempt = TaskContext.get()
    return bool(attempt and attempt.attemptNumber())


class _RunSetup:
    """What one run sets up in a Python worker."""

    def __init__(self, driver: DriverEnvironment) -> None:
        self._tables: dict[int, Broadcast] = {}
        # Spark clears its own folders, even if this process is killed.
        parent = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
        self.scratch = tempfile.TemporaryDirectory(prefix="keyfold-", dir=parent or None)
        self._modules = driver.modules and SparkFiles.get(driver.modules)
        if self._modules:
            sys.path.insert(0, self._modules)
        sys.argv[:] = driver.argv
        os.environ.setdefault("HADOOP_USER_NAME", driver.user)
        if os.path.isdir(_ON_YARN):
            os.environ["HADOOP_CONF_DIR"] = os.path.abspath(_ON_YARN)

    def load(self, pickled: bytes, blocks: FetchedBlocks, tables: Sequence[Any]) -> Any:
        """Follows the references that `TaskSerializer` left."""
        loaded, scratch = self._tables, Path(self.scratch.name)

        class Dereferencing(pickle.Unpickler):
            def persistent_load(self, reference: Any) -> Any:
                match reference:
                    case "block", id, size, rows, schema:
                        return Block(size, rows, schema, spill=blocks.spill(id))
                    case "partition", index, shuffle, number, size:
                        listing = tables[index].value
                        own = [(id, own) for id, own, empty in listing if not empty >> number & 1]
                        found = partial(blocks.parts, (shuffle, number), own)
                        return _FetchedPartition(size, 1, None, find=found)
                    case "table", index:
                        if index not in loaded:
                            loaded[index] = Broadcast(tables[index].value, scratch)
                        return loaded[index]
                    case "file", kind, archive, name:
                        return kind(os.path.join(SparkFiles.get(archive), name))

        return Dereferencing(BytesIO(pickled)).load()

    def undo(self) -> None:
        """The user's modules may be edited before the next run, and they may hold state."""
        self.scratch.cleanup()
        sys.modules.pop(JOB_MODULE, None)
        if self._modules:
            for name, module in sys.modules.copy().items():
                known = getattr(module, "__dict__", {})
                if self._modules in f"{known.get('__file__')} {known.get('__path__')}":
                    del sys.modules[name]
            sys.path[:] = [entry for entry in sys.path if entry != self._modules]


@dataclass(eq=False)
class _FetchedPartition(Block):
    find: Callable[[], list[Block]] = field(kw_only=True)

    def parts(self) -> list[Block]:
        return self.find()


def _sent(
    outcome: Outcome, job: JobDescription, task: int, partition: int
) -> Iterator[ShuffleRecord]:
    """An indexed block's parts go to their own partitions, and other blocks to that one."""
    blocks = outcome.blocks + outcome.skipped.blocks
    returned: set[Block] = set()
    # Apart, or the driver would fetch all of a task's output for the sake of one bad record.
    for kind in outcome.blocks, outcome.skipped.blocks:
        if sum(b.size for b in kind if not isinstance(b, IndexedBlock)) <= job.most_returned:
            returned.update(kind)
    parts = list(map(_by_partition, blocks))
    counts = [{number: part.rows for number, part in own.items()} for own in parts]
    checksum = zlib.crc32(repr(([block.rows for block in blocks], counts)).encode())
    schema: pl.Schema | None = None
    for position, block in enumerate(blocks):
        id, data = (job.number, task, position, checksum), None
        for number, part in parts[position].items():
            own = (job.shuffle, number), id, part.size, part.rows
            yield from shuffle_records(number, own, part.data())
        if not isinstance(block, IndexedBlock):
            data = block.data()
            yield from () if block in returned else shuffle_records(partition, id, data)
        block.content, block.spill = data if block in returned else None, None
        block.schema = schema = schema if schema == block.schema else block.schema  # pickled once
    if outcome.spill_file:
        outcome.spill_file.unlink(missing_ok=True)
    yield job.partitions, (task, checksum, dump(replace(outcome, spill_file=None)))


def _by_partition(block: Block) -> dict[int, Block]:
    if not isinstance(block, IndexedBlock):
        return {}
    return {n: block.part(n) for n in range(block.partitions) if block.has_rows(n)}
