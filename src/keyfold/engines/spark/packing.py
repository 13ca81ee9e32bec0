"""Pickling tasks for machines that share no disk with this one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

from keyfold.engines.spark import archives
from keyfold.engines.spark.shelves import Shelved
from keyfold.engines.spark.work import Order
from keyfold.pickling import Pickler
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.side_files import contents
from keyfold.runtime.task import Task
from keyfold.storage.local import LocalPath


@dataclass(frozen=True)
class Parcel:
    order: Order
    size: int
    """Of its input."""
    needs: list[Shelved]


class Packer:
    """Leaves out blocks, tables and files, which Spark delivers, and puts references instead."""

    def __init__(self, context: Any, scratch: Path, broadcast: Callable[[Any], Any]) -> None:
        self._context, self._scratch, self._broadcast = context, scratch, broadcast
        self.tables: list[Any] = []
        self._indexes: dict[Broadcast, int] = {}
        self._archives: dict[Path, str] = {}
        self._side_files: set[Path] = set()

    def pack(self, tasks: list[Task]) -> list[Parcel]:
        """The tasks of a wave differ only in their splits, numbers and guesses."""
        steps, settings = tasks[0].steps, tasks[0].settings
        self._side_files = set(settings.side_files.values())
        common, parcels = self._dump({"steps": steps, "settings": settings}, []), []
        for number, task in enumerate(tasks):
            needs: list[Shelved] = []
            own = self._dump(replace(task, steps=(), settings=None), needs)  # type: ignore[arg-type]
            parcels.append(Parcel(Order(number, common, own), task.split.size, needs))
        return parcels

    def _dump(self, value: Any, needs: list[Shelved]) -> bytes:
        def reference(part: Any) -> tuple[Any, ...] | None:
            if type(part) is Shelved:
                needs.append(part)
                return "block", part.name, part.size, part.rows, part.schema
            if type(part) is Broadcast:
                return "table", self._table(part)
            path = part.local if type(part) is LocalPath else part
            if isinstance(path, Path) and (
                path in self._side_files or path.parent == self._scratch
            ):
                return "file", type(part), self._archive(path), path.name
            return None

        class Referring(Pickler):
            persistent_id = staticmethod(reference)

        Referring(buffer := BytesIO()).dump(value)
        return buffer.getvalue()

    def _table(self, table: Broadcast) -> int:
        if table not in self._indexes:
            self._indexes[table] = len(self.tables)
            self.tables.append(self._broadcast(table.frame))
        return self._indexes[table]

    def _archive(self, path: Path) -> str:
        if path not in self._archives:
            self._archives[path] = archives.ship(self._context, contents(path))
        return self._archives[path]
