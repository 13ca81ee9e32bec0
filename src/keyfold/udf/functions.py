"""A user's function of one record, such as a condition or a ranking, as a column of its results."""

import inspect
import math
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.computations import Computation
from keyfold.runtime.context import Context
from keyfold.runtime.stage import Placement
from keyfold.types.columns import Columns, Shape
from keyfold.types.views import View
from keyfold.udf import keys
from keyfold.udf.failures import RecordCursor
from keyfold.udf.job import name_of, require_function
from keyfold.udf.records import RecordLayout
from keyfold.udf.shipping import Pickled
from keyfold.udf.text_times import TextTimes

_SKIPPED = float("nan")
"""Stands for the result of a bad record. To a ranking it is missing, as any NaN is."""


@dataclass(frozen=True)
class RecordFunction(Computation):
    role: str
    name: str
    function: Callable[[Any], Any] | Pickled[Callable[[Any], Any]]
    """It is pickled when a run resolves it, with what it refers to at that time."""
    column: Callable[[Iterator[Any]], pl.Series]
    """Gathers results. What it raises is reported with the record, as for the function."""
    layout: RecordLayout | None = None
    times: TextTimes | None = None
    placement = Placement.PYTHON

    def __str__(self) -> str:
        return self.name

    def resolved(self, columns: Columns, shape: Shape) -> Computation:
        if inspect.isgeneratorfunction(self.function):
            raise UsageError(f"The {self.role} must return its answer, not yield it.")
        assert not isinstance(self.function, Pickled)
        shipped, layout = Pickled(self.function, self.role), RecordLayout.of(columns, shape)
        times = TextTimes.among(layout.views, columns)
        return replace(self, function=shipped, layout=layout, times=times)

    @property
    def views(self) -> Set[View]:
        return frozenset(self.layout.views if self.layout else ())

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        assert isinstance(self.function, Pickled)
        assert self.times
        self.times.warn_of(frame)
        assert self.layout
        function = self.function.loaded(context)
        cursor = RecordCursor(self.role, self.layout.batches(frame, context))
        if context.skips:
            function = cursor.skipping_bad_records(function, context, otherwise=_SKIPPED)
        with cursor.reporting():
            # Unlike `map`, a generator can't be ended early by a stray StopIteration.
            return self.column(function(record) for record in cursor.records)


def condition(function: Callable[[Any], Any]) -> Computation:
    require_function("condition", function, "record")
    return RecordFunction("condition", name_of(function), function, _truths)


def ranking(function: Callable[[Any], Any]) -> Computation:
    require_function("ranking", function, "record")
    return RecordFunction("ranking", name_of(function), function, _scores)


def _truths(results: Iterator[object]) -> pl.Series:
    return pl.Series([None if r is _SKIPPED else bool(r) for r in results], dtype=pl.Boolean)


def _scores(results: Iterator[Any]) -> pl.Series:
    """In the order of job keys. None and NaN are missing."""
    scores = [None if score is math.nan else score for score in map(keys.admit, results)]
    encoded = pl.Series(keys.encode_all(scores), dtype=pl.Binary)
    return encoded.set(pl.Series([score is None for score in scores], dtype=pl.Boolean), None)
