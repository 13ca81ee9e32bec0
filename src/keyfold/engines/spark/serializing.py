"""Pickling tasks for machines that share no disk with this one."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from keyfold.engines.spark.descriptions import BlockId
from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shuffles import (
    BlockAddress,
    IndexedShuffleBlock,
    ShuffleBlock,
    ShufflePartition,
)
from keyfold.pickling import Pickler
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.map_output import MapOutputs, PartitionReference
from keyfold.runtime.side_files import contents
from keyfold.runtime.task import Task
from keyfold.storage.files import InputFile
from keyfold.storage.local import LocalPath
from keyfold.storage.versions import LocalVersion

T = TypeVar("T")


class SerializedTask(NamedTuple):
    number: int
    size: int
    """Of its input."""
    pickled: bytes
    blocks: list[BlockAddress]


class TaskSerializer:
    """Leaves out blocks, tables and files, which Spark delivers, and puts references instead."""

    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self.tables: list[Any] = []
        """Spark's broadcast variables."""
        self._indexes: dict[object, int] = {}
        self._archives: dict[Path, str] = {}
        self.with_checksums = False
        """Of local input files. Executors need them if they have copies of their own."""

    def serialize(self, tasks: list[Task]) -> tuple[bytes, list[SerializedTask]]:
        """What they share, and the rest: they differ only in splits, numbers and guesses."""
        shared = {"steps": tasks[0].steps, "settings": tasks[0].settings}
        blank: dict[str, Any] = dict.fromkeys(shared)
        files = set(tasks[0].settings.side_files.values())
        return self._dump(shared, files)[0], [
            SerializedTask(number, task.split.size, *self._dump(replace(task, **blank), files))
            for number, task in enumerate(tasks)
        ]

    def _dump(self, value: Any, side_files: set[Path]) -> tuple[bytes, list[BlockAddress]]:
        blocks, with_checksums = [], self.with_checksums

        def reference(part: Any) -> tuple[Any, ...] | None:
            if type(part) is ShuffleBlock:
                blocks.append(part.address)
                return "block", part.id, part.size, part.rows, part.schema
            if type(part) is PartitionReference:
                partition = ShufflePartition(_indexed(part.outputs)[0].shuffle, part.partition)
                blocks.append(BlockAddress(partition, tuple(partition)))
                return "partition", self._table(part.outputs, _listing), *partition, part.size
            if type(part) is Broadcast:
                return "table", self._table(part, attrgetter("frame"))
            path = part.local if type(part) is LocalPath else part
            if isinstance(path, Path) and (path in side_files or path.parent == self._scratch):
                if path not in self._archives:
                    self._archives[path] = self._session.ship(contents(path))
                return "file", type(part), self._archives[path], path.name
            return None

        class Referring(Pickler):
            persistent_id = staticmethod(reference)

            def reducer_override(self, part: Any) -> Any:
                if type(part) is InputFile and isinstance(part.version, LocalVersion):
                    version = part.version.for_executors(part.path, with_checksums)
                    return replace(part, version=version).__reduce_ex__(4)
                return super().reducer_override(part)

        return Referring.dumps(value), blocks

    def _table(self, owner: T, content: Callable[[T], object]) -> int:
        if owner not in self._indexes:
            self._indexes[owner] = len(self.tables)
            self.tables.append(self._session.broadcast(content(owner)))
        return self._indexes[owner]


def _indexed(outputs: MapOutputs) -> list[IndexedShuffleBlock]:
    return cast(list[IndexedShuffleBlock], outputs.blocks)


def _listing(outputs: MapOutputs) -> list[tuple[BlockId, object, int]]:
    """The accepted blocks, in order. Equal schemas are pickled once."""
    listing, schema = [], None
    for block in _indexed(outputs):
        schema = schema if schema == block.schema else block.schema
        listing.append((block.id, cast(object, schema), block.empty))
    return listing
