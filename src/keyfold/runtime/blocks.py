"""Blocks: what tasks produce. They stay in memory within the budget, and go to disk past it."""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from io import BytesIO
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeVar

import polars as pl

from keyfold.errors import in_scratch
from keyfold.options import KB, MB
from keyfold.pickling import Pickler
from keyfold.storage.long_records import holds_long_record_lock, wait_if_long
from keyfold.types.rowwise import without_scalars

_SMALL = 8 * MB
"""A block of less than this may be a slice of a far larger frame, which it would keep alive."""
_TINY = 256 * KB
"""Such a block costs more in calls than in bytes. A large shuffle's pieces are of that size."""
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"

Spill = tuple[Path, int, int]
"""A file, an offset and a length."""


@dataclass(eq=False)
class Block:
    """A frame, or bytes that are ready for the output. Dropping a block frees its memory."""

    size: int
    rows: int
    schema: pl.Schema | None
    content: pl.DataFrame | bytes | None = None
    spill: Spill | None = None
    """Or else where its Arrow IPC is."""
    is_sampled: bool = False
    """Its task's sample of keys stands for it."""
    origin: str | None = None
    """Its name in a checkpoint."""
    _file: object = field(default=None, repr=False)

    @classmethod
    def of(cls, content: pl.DataFrame | bytes) -> "Block":
        if isinstance(content, bytes):
            return cls(len(content), 0, None, content)
        return cls(footprint(content), content.height, content.schema, content)

    @property
    def is_remote(self) -> bool:
        """Whether `data` must fetch it from another machine."""
        return self.content is None and self.spill is None

    def frame(self) -> pl.DataFrame:
        wait_if_long(self.size // max(self.rows, 1))
        if isinstance(self.content, pl.DataFrame):
            return self.content
        return _read(self.data()) if self.schema else pl.DataFrame(height=self.rows)

    def data(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        if self.spill is None:
            assert self.content is not None
            _write(self.content, buffer := BytesIO())
            return buffer.getvalue()
        return read_spill(self.spill)

    def parts(self) -> "list[Block]":
        """The blocks that it stands for."""
        return [self]

    def __fingerprint__(self) -> object:
        return self.origin or (self.data() if self.schema is None else self.frame())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None}  # a copy in a worker doesn't keep the file alive


def read_spill(spill: Spill) -> bytes:
    path, offset, length = spill
    with open(path, "rb", buffering=0 if length < MB else -1) as file:
        file.seek(offset)
        return file.read(length)


def footprint(frame: pl.DataFrame) -> int:
    """Polars' estimate leaves out the 16 bytes of each text, which also hold a short one whole."""
    return sum(map(_footprint, frame))


def _footprint(column: pl.Series) -> int:
    if isinstance(column.dtype, pl.Struct):
        return footprint(column.struct.unnest())
    if column.dtype == pl.List(pl.String):
        return 8 * len(column) + _footprint(column.explode())
    size = int(column.estimated_size())
    if column.dtype in (pl.String, pl.Binary):
        return 16 * len(column) + size * (size > 12 * len(column))
    return size


class MemoryBudget:
    """The bytes that blocks may hold in this process, shared by its threads."""

    def __init__(self, size: int) -> None:
        self.size, self._used, self._lock = size, 0, threading.RLock()

    def reserve(self, block: Block) -> bool:
        with self._lock:
            if self._used + block.size >= self.size:
                return False
            self._used += block.size
        weakref.finalize(block, self._give_back, block.size).atexit = False
        return True

    def _give_back(self, size: int) -> None:
        with self._lock:
            self._used -= size


class BlockStore:
    """Where one task puts its blocks. Those that spill share one file: all, without a budget."""

    def __init__(
        self, scratch: Path, budget: MemoryBudget | None = None, compressed: bool = False
    ) -> None:
        self._budget, self._compressed = budget, compressed
        self.path = scratch / f"{os.urandom(8).hex()}.blocks"

    def put(self, content: pl.DataFrame | bytes) -> Block:
        block = Block.of(without_scalars(content))
        if not self.hold(block):
            with self.appending() as file:
                block.content, block.spill = None, self.write(content, file)
        return block

    def hold(self, block: Block, is_scattered: bool = False) -> bool:
        """Whether the block may stay in memory. Long records leave no room for it.

        Texts that are scattered are brought into the order of their rows, where they read faster.
        """
        if holds_long_record_lock() or not (self._budget and self._budget.reserve(block)):
            return False
        if isinstance(block.content, pl.DataFrame):
            block.content = compacted(block.content, _SMALL - 1 if is_scattered else block.size)
        return True

    @contextmanager
    def appending(self) -> Iterator[BinaryIO]:
        with in_scratch(self.path.parent.parent), self.path.open("ab") as file:
            yield file

    def write(self, content: pl.DataFrame | bytes, file: BinaryIO) -> Spill:
        start = file.tell()
        if isinstance(content, pl.DataFrame) and content.estimated_size() < _TINY:
            # Polars would make a system call for each of its buffers.
            _write(content, buffer := BytesIO(), self._compressed)
            return self.path, start, file.write(buffer.getbuffer())
        _write(content, file, self._compressed)
        return self.path, start, file.seek(0, os.SEEK_END) - start


def compacted(frame: pl.DataFrame, size: int) -> pl.DataFrame:
    """A frame that keeps little more than its `size` in bytes alive."""
    return detached(frame) if _is_worth_detaching(frame, size) else frame


def _is_worth_detaching(frame: pl.DataFrame, size: int) -> bool:
    if not _SMALL // 16 <= size < _SMALL:
        return size < _SMALL
    return any(map(_may_refer_to_more, frame))


def _may_refer_to_more(column: pl.Series) -> bool:
    """A short text lies inside its 16 bytes, and refers to no other."""
    if column.dtype == pl.String:
        return not (column.str.len_bytes() <= 12).all()
    return any(name in str(column.dtype) for name in ("String", "Binary"))


def dump_spilling(value: Any, store: BlockStore) -> bytes:
    """A pickle whose blocks lie in a file. Inside it, each would be held several times over."""

    class Spilling(Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, Block) and part.content is not None and part.size > KB:
                spilled = replace(part, content=None, spill=store.put(part.content).spill)
                return spilled.__reduce_ex__(4)
            return super().reducer_override(part)

    return Spilling.dumps(value)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """In Polars, a few rows of text keep alive all the text that they were picked from."""
    if not any(dtype in (pl.String, pl.Binary) or dtype.is_nested() for dtype in frame.dtypes):
        return frame
    return _read(Block(0, 0, None, without_scalars(frame)).data())


def _read(data: bytes) -> pl.DataFrame:
    return without_scalars(pl.read_ipc_stream(data))


def _write(content: pl.DataFrame | bytes, file: BinaryIO, compressed: bool = False) -> None:
    if isinstance(content, bytes):
        file.write(content)
    else:
        # Text goes twice as fast in the old layout, but takes up to four copies of a long row.
        # A small frame's `write_ipc` is far slower.
        content.write_ipc_stream(
            file,
            compression="lz4" if compressed else "uncompressed",
            compat_level=None if holds_long_record_lock() else pl.CompatLevel.oldest(),
        )


class _SpillFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __del__(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def tie_to_file(blocks: Iterable[Block], path: Path) -> None:
    """Have a task's spill file deleted once the last of these blocks is dropped."""
    file = _SpillFile(path)
    for block in blocks:
        block._file = file if block.spill else None


class _HasSize(Protocol):
    @property
    def size(self) -> int: ...


S = TypeVar("S", bound=_HasSize)
T = TypeVar("T")


def drained(items: list[T]) -> Iterator[T]:
    """Empties the list as it goes, so that each item's memory is freed once it has been used."""
    items.reverse()
    while items:
        yield items.pop()


def groups_by_size(blocks: Iterable[S], size: int) -> list[list[S]]:
    """Consecutive blocks or files in groups of at most `size` bytes, or one if that is larger."""
    groups: list[list[S]] = []
    left = 0
    for block in blocks:
        if not groups or block.size > left:
            groups.append([])
            left = size
        groups[-1].append(block)
        left -= block.size
    return groups


def concat(blocks: Iterable[Block]) -> pl.DataFrame:
    """A Python job's blocks differ in their columns, if only some of its tasks were compiled."""
    frames = list[pl.DataFrame]()
    for are_tiny, run in groupby(blocks, lambda block: block.size < _TINY and bool(block.spill)):
        if are_tiny:
            frames += chain.from_iterable(map(_read_together, groups_by_size(run, 4 * _TINY)))
        else:
            frames += (block.frame() for block in run)
    return pl.concat(frames, how="diagonal")


def _read_together(blocks: list[Block]) -> Iterator[pl.DataFrame]:
    """Streams that start with the same schema are read as one, unless they have dictionaries."""
    streams = ((block, block.data()) for block in blocks)
    for start, alike in groupby(streams, lambda each: _schema_message(each[1])):
        own, data = zip(*alike, strict=True)
        if not own[0].schema or _has_dictionaries(start):
            yield from (block.frame() for block in own)
        else:
            batches = (memoryview(each)[len(start) : -len(_END_OF_STREAM)] for each in data)
            yield _read(b"".join([start, *batches, _END_OF_STREAM]))


def _schema_message(stream: bytes) -> bytes:
    return stream[: 8 + int.from_bytes(stream[4:8], "little")]


@lru_cache(maxsize=16)
def _has_dictionaries(schema_message: bytes) -> bool:
    schema = str(_read(schema_message + _END_OF_STREAM).schema)
    return "Categorical" in schema or "Enum" in schema
