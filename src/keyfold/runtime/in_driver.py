"""Running steps on one small frame in the driver, whatever the engine."""

import sys
from collections.abc import Generator
from pathlib import Path

import polars as pl

from keyfold.options import BadRecordPolicy
from keyfold.runtime.blocks import Block, BlockStore, MemoryBudget, concat
from keyfold.runtime.context import Outcome, TaskSettings
from keyfold.runtime.parsing import parsing
from keyfold.runtime.stage import Steps, StoredSplit
from keyfold.runtime.task import Task
from keyfold.runtime.verify import Verifier, Work
from keyfold.types.columns import Columns
from keyfold.types.views import View, written


def run_in_driver(frame: pl.DataFrame, steps: Steps, scratch: Path) -> pl.DataFrame:
    """A bad record is an error, and warnings are dropped."""
    settings = TaskSettings(sys.maxsize, {}, BadRecordPolicy())

    def execute(work: Work) -> Generator[Outcome]:
        for number, split, guesses in work:
            store = BlockStore(scratch, MemoryBudget(sys.maxsize))
            yield Task(split, steps, settings, guesses, number).run(store)

    (outcome,) = Verifier([StoredSplit([Block.of(frame)])]).outcomes(execute)
    return concat(outcome.blocks)


def parsed(texts: pl.Series, view: View, columns: Columns, scratch: Path) -> pl.Series:
    """The view of a column that holds just these texts, as if they were read from CSV."""
    step = parsing([view], {view}, columns, {view.column})
    return run_in_driver(texts.to_frame(written(view.column)), (step,), scratch)[view.name]
