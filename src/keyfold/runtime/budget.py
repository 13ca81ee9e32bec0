"""How `--memory` is divided, so that all of a run's processes stay under 1.5 times as much."""

from typing import NamedTuple

from keyfold.options import MB, RunOptions

_PROCESS = 100 * MB
"""What Python and Polars take in each process, before it holds any data."""
_COUNTED_WORKERS = 2
"""Further processes come on top. Counting all would leave a machine of many cores no memory."""
_TASK_NEEDS, _PYTHON_TASK_NEEDS = 7, 9
"""Times what it loads: the copies that it makes, and what allocators keep of those it has freed."""
_FREED = 28 * MB
"""What allocators keep in the driver even where tasks are small."""
_LEAST_FOR_A_TASK, _LEAST_FOR_BLOCKS = 6 * MB, 4 * MB
"""Less would cost much time, and save little beside the processes' own memory."""


class BudgetShares(NamedTuple):
    task: int
    """The bytes of blocks that a task may load at a time."""
    blocks: int
    """The bytes of blocks that stay in the driver's memory between tasks."""


def divided(options: RunOptions, has_worker_processes: bool = False) -> BudgetShares:
    """Blocks give way first, since a large job spills nearly all of them anyway."""
    processes = 1 + has_worker_processes * min(options.workers, _COUNTED_WORKERS)
    for_data = 3 * options.memory // 2 - processes * _PROCESS
    needs = _PYTHON_TASK_NEEDS if has_worker_processes else _TASK_NEEDS
    task = max(for_data // (needs * options.workers), _LEAST_FOR_A_TASK)
    task = min(task, largest_task_share(options))
    # A Python task takes its input from files, so it needs the most when the driver holds least.
    rest = for_data - _TASK_NEEDS * options.workers * task - _FREED
    return BudgetShares(task, min(options.memory // 2, max(rest, _LEAST_FOR_BLOCKS)))


def largest_task_share(options: RunOptions) -> int:
    return options.memory // (8 * options.workers)
