"""Blocks that outlast the run that made them."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from keyfold.options import RunOptions
from keyfold.runtime.blocks import Block, BlockStore, MemoryBudget
from keyfold.runtime.budget import divided

_in_memory = weakref.WeakSet[Block]()
"""Those of all caches. They share one budget, since they share the process."""


def size_in_memory() -> int:
    return sum(block.size for block in _in_memory)


class CachedBlocks(Protocol):
    """They are freed with this object."""

    def here(self, scratch: Path) -> list[Block]:
        """For a run on this machine, which has that scratch folder."""


class OnThisMachine:
    """In memory while all caches take less than a third of the budget, and then on disk.

    They leave room for the worker processes that a later run may need.
    """

    def __init__(self, blocks: Iterable[Block], options: RunOptions) -> None:
        parent = options.tmp_dir and os.path.abspath(options.tmp_dir)
        folder = Path(tempfile.mkdtemp(prefix="_keyfold-cache-", dir=parent))
        weakref.finalize(self, _remove, folder, os.getpid())
        share = min(options.memory // 3, divided(options, has_worker_processes=True).blocks)
        budget = MemoryBudget(share - size_in_memory())
        store, self._blocks = BlockStore(folder, budget), list[Block]()
        for block in blocks:
            self._blocks.append(kept := store.put(block.frame()))
            if kept.spill is None:
                _in_memory.add(kept)
        if not store.path.exists():  # so a program that is killed leaves no empty folder
            folder.rmdir()

    def here(self, scratch: Path) -> list[Block]:
        return self._blocks


def _remove(folder: Path, owner: int) -> None:
    """A child of `multiprocessing` drops its copy of every object when it ends."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
