"""Sampling. It is map-only: a row's lot is drawn from the seed and the row's number."""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.patterns.ordering import InContentOrder
from keyfold.plan.table import Derived, Table
from keyfold.runtime.context import Context
from keyfold.runtime.stage import NUMBER, Frames, Step
from keyfold.types.views import View

_SPLITMIX64 = (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)


def _mapper(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    fraction: float,
    seed: int,
) -> Iterator[pl.DataFrame]:
    offset = _scrambled(pl.Series([seed % 2**64], dtype=pl.UInt64))
    for frame in frames:
        lots = _scrambled(frame[NUMBER] + offset) // 2**11
        yield frame.drop(NUMBER).filter(lots < round(fraction * 2**53))


def _scrambled(numbers: pl.Series) -> pl.Series:
    """Polars' own hash may change between versions, and a seed should keep its sample."""
    for multiplier, shift in _SPLITMIX64:
        numbers = (numbers + 1) * pl.Series([multiplier], dtype=pl.UInt64)
        numbers ^= numbers // 2**shift
    return numbers


class Sample(Derived):
    def __init__(self, source: Table, fraction: float, seed: int) -> None:
        super().__init__(InContentOrder(source))
        self._fraction, self._seed = fraction, seed

    def flow(self, views: Set[View]) -> Frames:
        mapper = partial(_mapper, fraction=self._fraction, seed=self._seed)
        does = f"keeps each row with a chance of {self._fraction}, from the seed {self._seed}"
        return self.source.flow(views).then(Step(mapper, does, numbered=True))
