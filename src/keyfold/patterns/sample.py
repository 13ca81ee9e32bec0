"""Sampling. It is map-only: a row's lot is drawn from the seed and the row's number."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import polars as pl

from keyfold.core.stage import Flow, Step
from keyfold.core.task import Context
from keyfold.tables.table import Derived, Form, Table, View, keep

_SPLITMIX64 = (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)


@dataclass(frozen=True)
class _Steps:
    fraction: float
    seed: int
    views: Set[View]
    texts: Sequence[View]

    def mapper(
        self, frames: Iterator[pl.DataFrame], context: Context, *, before: Sequence[int]
    ) -> Iterator[pl.DataFrame]:
        start = before[context.number]
        for frame in frames:
            numbers = pl.int_range(start, start + frame.height, dtype=pl.UInt64, eager=True)
            yield self._drawn(frame, numbers)
            start += frame.height

    def mapper_for_any_order(
        self, frames: Iterator[pl.DataFrame], context: Context
    ) -> Iterator[pl.DataFrame]:
        """A join's rows have no numbers that all strategies share, so their content stands in."""
        for frame in frames:
            yield self._drawn(frame, pl.DataFrame([frame[v.name] for v in self.texts]).hash_rows())

    def _drawn(self, frame: pl.DataFrame, numbers: pl.Series) -> pl.DataFrame:
        offset = _scrambled(pl.Series([self.seed % 2**64], dtype=pl.UInt64))
        lots = _scrambled(numbers + offset) // 2**11
        return keep(frame, self.views).filter(lots < round(self.fraction * 2**53))


def _scrambled(numbers: pl.Series) -> pl.Series:
    """Polars' own hash may change between versions, and a seed should keep its sample."""
    for multiplier, shift in _SPLITMIX64:
        numbers = (numbers + 1) * pl.Series([multiplier], dtype=pl.UInt64)
        numbers ^= numbers // 2**shift
    return numbers


class Sample(Derived):
    def __init__(self, source: Table, fraction: float, seed: int) -> None:
        super().__init__(source)
        self._fraction, self._seed = fraction, seed

    def flow(self, views: Set[View]) -> Flow:
        steps = _Steps(self._fraction, self._seed, views, self.columns.views(Form.TEXT))
        does = f"keeps each row with a chance of {self._fraction}, from the seed {self._seed}"
        if self.ordered:
            return self.source.flow(views).then(Step(steps.mapper, does, numbered=True))
        return self.source.flow(views | set(steps.texts)).then(
            Step(steps.mapper_for_any_order, does)
        )
