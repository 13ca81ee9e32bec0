"""One Spark task: it takes blocks from the shuffle, runs keyfold's tasks, and gives blocks back."""

import os
import pickle
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, ClassVar

import polars as pl
from pyspark import SparkFiles

from keyfold.engines.elsewhere import run_if_isolated
from keyfold.engines.spark.work import Inbox, Order, Piece, Surroundings, Work, pieces
from keyfold.pickling import JOB_MODULE, dump
from keyfold.runtime.blocks import Block, BlockStore, MemoryBudget, detached
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.context import Outcome
from keyfold.runtime.task import Task

_ON_YARN = "__spark_conf__/__hadoop_conf__"
"""Where Spark puts the driver's Hadoop settings in a container."""


def run(work: Work, tables: Sequence[Any], number: int, items: Iterator[Piece]) -> Iterator[Piece]:
    if number not in work.orders:
        deque(items, maxlen=0)  # or Spark would end this process, and start another
        return
    (slot, orders), visit = work.orders[number], _Visit.of(work.surroundings)
    with tempfile.TemporaryDirectory(dir=visit.scratch.name) as name:
        folder = Path(name)
        inbox = Inbox(folder / "inbox", items)
        for order in orders:
            task = _unpacked(order, inbox, visit, tables)
            outcome = run_if_isolated(task, folder)
            # Spark would compress blocks too, but only after it has copied them several times.
            outcome = outcome or task.run(BlockStore(MemoryBudget(0), folder, compressed=True))
            yield from _sent(outcome, work, order.number, None if task.partitions else slot)


class _Visit:
    """What one run sets up in a Python worker. Spark keeps those for later runs."""

    _current: ClassVar["_Visit | None"] = None

    @classmethod
    def of(cls, surroundings: Surroundings) -> "_Visit":
        if cls._current and cls._current._surroundings != surroundings:
            cls._current._leave()
            cls._current = None
        cls._current = cls._current or cls(surroundings)
        return cls._current

    def __init__(self, surroundings: Surroundings) -> None:
        self._surroundings, self.tables = surroundings, dict[int, Broadcast]()
        # Spark clears its own folders, even if this process is killed.
        parent = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
        self.scratch = tempfile.TemporaryDirectory(prefix="keyfold-", dir=parent or None)
        self._modules = surroundings.modules and SparkFiles.get(surroundings.modules)
        if self._modules:
            sys.path.insert(0, self._modules)
        sys.argv[:] = surroundings.argv
        os.environ.setdefault("HADOOP_USER_NAME", surroundings.user)
        if os.path.isdir(_ON_YARN):
            os.environ["HADOOP_CONF_DIR"] = os.path.abspath(_ON_YARN)

    def _leave(self) -> None:
        """The job's modules may be edited before the next run, and they may hold state."""
        self.scratch.cleanup()
        sys.modules.pop(JOB_MODULE, None)
        if self._modules:
            for name, module in sys.modules.copy().items():
                known = getattr(module, "__dict__", {})
                if self._modules in f"{known.get('__file__')} {known.get('__path__')}":
                    del sys.modules[name]
            sys.path[:] = [entry for entry in sys.path if entry != self._modules]


def _unpacked(order: Order, inbox: Inbox, visit: _Visit, tables: Sequence[Any]) -> Task:
    """Undoes what `Packer` did."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, reference: Any) -> Any:
            match reference:
                case "block", name, size, rows, schema:
                    return Block(size, rows, schema, spill=inbox.spill(name))
                case "table", index:
                    if index not in visit.tables:
                        visit.tables[index] = Broadcast(
                            tables[index].value, Path(visit.scratch.name)
                        )
                    return visit.tables[index]
                case "file", kind, archive, name:
                    return kind(os.path.join(SparkFiles.get(archive), name))

    task: Task = Unpacker(BytesIO(order.own)).load()
    return replace(task, **Unpacker(BytesIO(order.common)).load())


def _sent(outcome: Outcome, work: Work, task: int, slot: int | None) -> Iterator[Piece]:
    """Without a slot, each block goes to that of its position."""
    blocks = outcome.blocks + outcome.skipped.blocks
    are_small = sum(block.size for block in blocks) <= work.allowance
    shape = zlib.crc32(repr([block.rows for block in blocks]).encode())
    schema: pl.Schema | None = None
    for position, block in enumerate(blocks):
        data = block.data()
        block.content, block.spill = data if are_small else None, None
        if block.sample is not None and len(block.sample) > work.sample:
            few = block.sample.gather_every(len(block.sample) // work.sample)
            block.sample = detached(few.to_frame()).to_series()
        block.schema = schema = schema if schema == block.schema else block.schema  # pickled once
        if not are_small:
            name = work.wave, task, position, shape
            yield from pieces(position if slot is None else slot, name, data)
    if outcome.spill_file:
        outcome.spill_file.unlink(missing_ok=True)
    yield work.slots, (task, shape, dump(replace(outcome, spill_file=None)))
