"""A user's function of one record, such as a condition or a ranking, as a column of its results."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.table import Table
from keyfold.runtime.context import Context
from keyfold.udf.blame import Feed
from keyfold.udf.job import name_of
from keyfold.udf.records import RECORDS_IN_A_BATCH, as_records, record_views
from keyfold.udf.shipping import Shipped

SKIPPED = float("nan")
"""Stands for the result of a bad record. To a ranking it is missing, as any NaN is."""


class RecordFunction:
    def __init__(
        self, role: str, function: Any, table: Table, column: Callable[[Iterator[Any]], pl.Series]
    ) -> None:
        """`column` gathers results. What it raises is blamed on the record, as the function is."""
        if inspect.isgeneratorfunction(function):
            raise UsageError(f"The {role} must return its answer, not yield it.")
        self._role, self._function, self._column = role, Shipped(function, role), column
        self._fields, self._shape = record_views(table), table.shape
        self.text, self.views = name_of(function), frozenset(self._fields)

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        function, parts = self._function.load(context), frame.iter_slices(RECORDS_IN_A_BATCH)
        feed = Feed(self._role, (as_records(p, self._fields, self._shape, context) for p in parts))
        if context.skips:
            function = feed.skipping_bad_records(function, context, otherwise=SKIPPED)
        with feed.blaming():
            # Unlike `map`, a generator can't be ended early by a stray StopIteration.
            return self._column(function(record) for record in feed.records)
