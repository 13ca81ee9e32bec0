"""Filtering. It is map-only: each mapper keeps or drops its rows, and nothing is shuffled."""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.core.stage import Flow, Step
from keyfold.core.table import Table, View, keep
from keyfold.core.task import Context, TypeMismatch
from keyfold.expressions.expression import Expression


def _mapper(
    frames: Iterator[pl.DataFrame], context: Context, *, condition: Expression, views: Set[View]
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        wanted = condition.evaluate(frame, context)
        if wanted.dtype != pl.Boolean and wanted.null_count() < len(wanted):
            raise TypeMismatch(f"The condition {condition.text} doesn't give true or false.")
        yield keep(frame, views).filter(wanted.cast(pl.Boolean))


class Filter(Table):
    def __init__(self, source: Table, condition: str | pl.Expr) -> None:
        self._source, self._condition = source, Expression(condition, source.columns)
        self.columns, self.shape = source.columns, source.shape

    def flow(self, views: Set[View]) -> Flow:
        mapper = partial(_mapper, condition=self._condition, views=views)
        does = f"keeps the rows where {self._condition.text}"
        return self._source.flow(views | self._condition.views).then(Step(mapper, does))
