"""Running a lone small task on the driver, since a Spark job takes a quarter of a second."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from keyfold.options import MB
from keyfold.runtime.blocks import BlockStore, MemoryBudget
from keyfold.runtime.context import Outcome
from keyfold.runtime.shuffle import ReduceInput
from keyfold.runtime.stage import Placement, StoredSplit
from keyfold.runtime.task import Task

_MOST_INPUT, _MOST_OUTPUT = 8 * MB, 16 * MB


class _MustSpill(Exception):
    pass


class _MemoryOnlyStore(BlockStore):
    def appending(self) -> NoReturn:
        raise _MustSpill


def run_if_small(task: Task, scratch: Path) -> Outcome | None:
    """Only if the driver holds its input, and it neither calls the user's Python nor writes."""
    match task.split:
        case StoredSplit(blocks):
            pass
        case ReduceInput(sides):
            blocks = [block for side in sides for block in side]
        case _:
            return None
    is_here = task.split.size <= _MOST_INPUT and all(b.content is not None for b in blocks)
    has_effects = task.placement > Placement.ANY_THREAD or any(step.writes for step in task.steps)
    if is_here and not (has_effects or task.partitioning or task.settings.checkpoint):
        with suppress(_MustSpill):
            return task.run(_MemoryOnlyStore(scratch, MemoryBudget(_MOST_OUTPUT)))
    return None
