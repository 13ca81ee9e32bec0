"""Sampling. It is map-only: a row's lot is drawn from the seed and the row's number."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.nodes import Sample
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import (
    NUMBER,
    Frames,
    Step,
)
from keyfold.types.views import keep

_SPLITMIX64 = (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)


def mapper(
    node: Sample, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    offset = _scrambled(pl.Series([node.seed % 2**64], dtype=pl.UInt64))
    for frame in frames:
        lots = _scrambled(frame[NUMBER] + offset) // 2**11
        yield keep(frame, node.views).filter(lots < round(node.fraction * 2**53))


def _scrambled(numbers: pl.Series) -> pl.Series:
    """Polars' own hash may change between versions, and a seed should keep its sample."""
    for multiplier, shift in _SPLITMIX64:
        numbers = (numbers + 1) * pl.Series([multiplier], dtype=pl.UInt64)
        numbers ^= numbers // 2**shift
    return numbers


def lower(node: Sample, driver: Driver, source: Frames) -> Frames:
    does = f"keeps each row with a chance of {node.fraction}, from the seed {node.seed}"
    return source.then(Step(partial(mapper, node), does, numbered=True))
