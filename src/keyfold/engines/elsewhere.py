"""A task in a worker process."""

import pickle
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from keyfold.engines.workers import Pool, WorkerDied
from keyfold.errors import KeyfoldError
from keyfold.runtime.blocks import BlockStore, MemoryBudget, dump_spilling
from keyfold.runtime.context import Outcome
from keyfold.runtime.stage import Placement
from keyfold.runtime.task import Task

_ATTEMPTS = 3


def run_in(pool: Pool, task: Task, scratch: Path, proceed: Callable[[], None]) -> Outcome:
    """It is run again if its worker dies, unless `proceed` raises."""
    store = BlockStore(MemoryBudget(0), scratch)
    try:
        call = partial(_run, dump_spilling(task, store), scratch)
        for _ in range(_ATTEMPTS):
            proceed()
            try:
                return pool.call(call, reuse=task.placement != Placement.NEW_PROCESS)
            except WorkerDied as death:
                cause = str(death)
    finally:
        store.path.unlink(missing_ok=True)
    raise KeyfoldError(
        f"A worker process died {_ATTEMPTS} times on one task. The last one {cause}.\n"
        "If memory is short, try fewer --workers. To debug, use --engine inline."
    )


def run_if_isolated(task: Task, scratch: Path) -> Outcome | None:
    """Not if its functions are of a module that only this process has, as a test's are."""
    if task.placement == Placement.NEW_PROCESS:
        with suppress(ImportError, AttributeError), closing(Pool()) as pool:
            return run_in(pool, task, scratch, lambda: None)
    return None


def _run(pickled: bytes, scratch: Path) -> Outcome:
    # Blocks go back through files, so the main process holds none that it didn't budget for.
    task: Task = pickle.loads(pickled)
    return task.run(BlockStore(MemoryBudget(0), scratch))
