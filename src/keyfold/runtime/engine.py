"""What an engine must do: run tasks, and bring blocks to them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from pathlib import Path

from keyfold.options import RunOptions
from keyfold.runtime.blocks import Block, groups_by_size
from keyfold.runtime.budget import BudgetShares, divided
from keyfold.runtime.cached import CachedBlocks, OnThisMachine
from keyfold.runtime.context import Outcome
from keyfold.runtime.task import Task

Report = Callable[[Task, int], None]
"""Is told how many bytes of its split a task has done, by engines that can know."""


class Engine(ABC):
    distributed = False
    """Tasks run on other machines, and their larger blocks stay there."""

    def __init__(self, options: RunOptions, scratch: Path) -> None:
        self.options, self.scratch = options, scratch
        self.has_worker_processes = False
        """Whether it leaves memory for some on this machine."""

    @property
    def parallelism(self) -> int:
        """How many tasks run at once."""
        return self.options.workers

    @property
    def shares(self) -> BudgetShares:
        return divided(self.options, self.has_worker_processes)

    @property
    def memory_budget(self) -> int:
        """The bytes of blocks that a task may load at a time."""
        return self.shares.task

    def groups_by_size(self, blocks: list[Block], size: int) -> list[list[Block]]:
        """Consecutive blocks in groups of up to about a size, each for one task to take."""
        return groups_by_size(blocks, size)

    def runs_in_caller(self, size: int) -> bool:
        """Whether a lone Python task of this size runs in this process, and workers can help."""
        return False

    def expect_python(self) -> None:  # noqa: B027
        """Some task of this run will call the user's Python, or may come to."""

    def expect(self, tasks: int) -> None:  # noqa: B027
        """So many tasks that call the user's Python will follow the next ones."""

    def keep(self, blocks: Iterable[Block]) -> CachedBlocks:
        """For later runs."""
        return OnThisMachine(blocks, self.options)

    def reopen(self, cached: CachedBlocks) -> list[Block]:
        """What any engine has kept, for this one's tasks."""
        return cached.here(self.scratch)

    @abstractmethod
    def split_size(self, input_size: int, python: bool) -> int:
        """The size of a split when the user names none."""

    @abstractmethod
    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        """Yield the tasks' outcomes in the tasks' order.

        A task that is taken later carries better guesses. Closing the generator abandons the rest.
        """

    @abstractmethod
    def close(self) -> None:
        """Stop whatever still runs."""
