"""The engine for debugging: one process and one thread, so `breakpoint()` works.

It takes no short cut that would hide a fault: even a small input is cut into several splits,
every task is pickled, and every block goes through a file.
"""

import pickle
import sys
from collections.abc import Generator, Iterable
from contextlib import redirect_stdout

from keyfold.engines.elsewhere import run_if_isolated
from keyfold.options import MB
from keyfold.pickling import dump
from keyfold.runtime.blocks import BlockStore, MemoryBudget
from keyfold.runtime.context import Outcome
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.task import Task


class InlineEngine(Engine):
    def split_size(self, input_size: int, python: bool) -> int:
        return min(input_size // 4 + 1, 16 * MB)

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        for task in tasks:
            outcome = run_if_isolated(task, self.scratch)
            with redirect_stdout(sys.stderr):
                outcome = outcome or pickle.loads(dump(task)).run(
                    BlockStore(MemoryBudget(0), self.scratch)
                )
            yield outcome

    def close(self) -> None:
        pass
