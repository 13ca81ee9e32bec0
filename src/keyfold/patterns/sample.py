"""Sampling. It is map-only: a hash of the seed and a row's number decides on the row."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from keyfold.plan.nodes import Sample
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import NUMBER, Frames, Step
from keyfold.types.hashing import scrambled
from keyfold.types.views import keep


def mapper(
    node: Sample, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    offset = scrambled(pl.Series([node.seed % 2**64], dtype=pl.UInt64))
    for frame in frames:
        hashes = scrambled(frame[NUMBER] + offset) // 2**11
        yield keep(frame, node.views).filter(hashes < round(node.fraction * 2**53))


def lower(node: Sample, driver: Driver, source: Frames) -> Frames:
    does = f"keeps each row with a chance of {node.fraction}, from the seed {node.seed}"
    return source.then(Step(partial(mapper, node), does, numbered=True))
