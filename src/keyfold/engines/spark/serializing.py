"""Pickling tasks for machines that share no disk with this one."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shuffles import ShuffleBlock
from keyfold.pickling import Pickler
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.side_files import contents
from keyfold.runtime.task import Task
from keyfold.storage.local import LocalPath


class SerializedTask(NamedTuple):
    number: int
    size: int
    """Of its input."""
    pickled: bytes
    blocks: list[ShuffleBlock]


class TaskSerializer:
    """Leaves out blocks, tables and files, which Spark delivers, and puts references instead."""

    def __init__(self, session: Session, scratch: Path) -> None:
        self._session, self._scratch = session, scratch
        self.tables: list[Any] = []
        """Spark's broadcast variables."""
        self._indexes: dict[Broadcast, int] = {}
        self._archives: dict[Path, str] = {}

    def serialize(self, tasks: list[Task]) -> tuple[bytes, list[SerializedTask]]:
        """What they share, and the rest: they differ only in splits, numbers and guesses."""
        shared = {"steps": tasks[0].steps, "settings": tasks[0].settings}
        blank: dict[str, Any] = dict.fromkeys(shared)
        files = set(tasks[0].settings.side_files.values())
        return self._dump(shared, files)[0], [
            SerializedTask(number, task.split.size, *self._dump(replace(task, **blank), files))
            for number, task in enumerate(tasks)
        ]

    def _dump(self, value: Any, side_files: set[Path]) -> tuple[bytes, list[ShuffleBlock]]:
        blocks = []

        def reference(part: Any) -> tuple[Any, ...] | None:
            if type(part) is ShuffleBlock:
                blocks.append(part)
                return "block", part.id, part.size, part.rows, part.schema
            if type(part) is Broadcast:
                if part not in self._indexes:
                    self._indexes[part] = len(self.tables)
                    self.tables.append(self._session.broadcast(part.frame))
                return "table", self._indexes[part]
            path = part.local if type(part) is LocalPath else part
            if isinstance(path, Path) and (path in side_files or path.parent == self._scratch):
                if path not in self._archives:
                    self._archives[path] = self._session.ship(contents(path))
                return "file", type(part), self._archives[path], path.name
            return None

        class Referring(Pickler):
            persistent_id = staticmethod(reference)

        return Referring.dumps(value), blocks
