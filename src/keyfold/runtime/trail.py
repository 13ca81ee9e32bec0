"""Where a task has got to, kept in a file, so that it is known even if its process dies.

Finding a record's line is slow. So one attempt only counts its calls of the user's functions, and
the next one describes the call on which that died.
"""

import mmap
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from keyfold.errors import Place

if TYPE_CHECKING:  # a script that only defines a job for mrjob doesn't wait for Polars
    from keyfold.formats.reader import Extent

T = TypeVar("T")
Note = tuple[str, Place | None]
"""What completes "It died ...", and the record that it names."""

_SIZE, _COUNT = 2**16, 8


@dataclass
class Trail:
    path: Path
    _fatal: int = 0
    """The count at which the attempt before this one died."""
    _count: int = 0
    _reading: Note = "", None
    _call: Note | None = None
    extent: "Extent | None" = None

    def after_a_death(self) -> "Trail":
        """As the attempt left it, and ready for the next one."""
        if not self.path.exists():
            return self
        data = self.path.read_bytes()
        count = int.from_bytes(data[:_COUNT])
        try:
            left: Trail = pickle.loads(data[_COUNT:])
        except Exception:  # it died while writing
            return self
        return replace(left, _fatal=count, _call=left._call if count == left._fatal else None)

    @property
    def note(self) -> Note:
        return self._call or self._reading

    @contextmanager
    def kept(self) -> Iterator[None]:
        self.path.write_bytes(bytes(_SIZE))
        with self.path.open("r+b") as file, mmap.mmap(file.fileno(), _SIZE) as memory:
            self._count, self._call = 0, None
            token = _current.set((self, memory))
            try:
                self._save(memory)
                yield
            finally:
                _current.reset(token)

    def _step(self, memory: mmap.mmap, describe: Callable[[Any], Note] | None, item: Any) -> None:
        self._count += 1
        memory[:_COUNT] = self._count.to_bytes(_COUNT)
        if describe and self._count == self._fatal:
            self._call = _brief(*describe(item))
            self._save(memory)

    def _save(self, memory: mmap.mmap) -> None:
        data = pickle.dumps(self)
        memory[_COUNT : _COUNT + len(data)] = data


_current: ContextVar[tuple[Trail, mmap.mmap] | None] = ContextVar("the trail", default=None)


def following(items: Iterable[T], describe: Callable[[T], Note]) -> Iterable[T]:
    """The items on which a user's function is called. Without a trail, that costs nothing."""

    def followed(trail: Trail, memory: mmap.mmap) -> Iterator[T]:
        for item in items:
            trail._step(memory, describe, item)
            yield item
        trail._step(memory, None, None)

    return followed(*current) if (current := _current.get()) else items


def is_kept() -> bool:
    return bool(_current.get())


def reading(extent: "Extent | None", place: Place | None) -> None:
    """The task has read a batch, which starts with that record."""
    if current := _current.get():
        trail, memory = current
        trail.extent = extent
        trail._reading = _brief("at or after this record" if place else "", place)
        trail._save(memory)


def _brief(text: str, place: Place | None) -> Note:
    return text, place and place.shortened()
