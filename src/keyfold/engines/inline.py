"""The engine for debugging: one process and one thread, so `breakpoint()` works.

It takes no short cut that would hide a fault: even a small input is cut into several splits,
every task is pickled, and every block goes through a file.
"""

import sys
from collections.abc import Generator, Iterable
from contextlib import redirect_stdout

from keyfold.engines.workers import run_here
from keyfold.options import MB
from keyfold.pickling import dump
from keyfold.runtime.blocks import BlockStore
from keyfold.runtime.broadcast import caching_loader
from keyfold.runtime.context import Outcome
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.task import Task


class InlineEngine(Engine):
    def split_size(self, input_size: int, python: bool) -> int:
        return min(input_size // 4 + 1, 16 * MB)

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        load = caching_loader()
        for task in tasks:
            with redirect_stdout(sys.stderr):
                outcome = run_here(task, BlockStore(self.scratch), prepare=lambda t: load(dump(t)))
            yield outcome

    def close(self) -> None:
        pass
