"""Samples of the keys that mappers emit, from which the shuffle's ranges are chosen.

A sample is a frame of keys. Each has a weight: the bytes of map output that it stands for.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from keyfold.options import KB, MB
from keyfold.runtime.blocks import detached
from keyfold.types.rowwise import has_long_rows
from keyfold.types.views import frame_of

FEW_KEYS = 256
_FROM_A_BLOCK, _FROM_A_TASK, _FROM_ALL_TASKS = 2048, 50_000, 400_000
_PREFIX, _BYTES_FOR_A_KEY = 1000, 160


def most_keys(memory_budget: int) -> int:
    """In all samples of a shuffle, which the driver sorts."""
    return min(max(memory_budget // _BYTES_FOR_A_KEY, _FROM_A_TASK), _FROM_ALL_TASKS)


def sortable(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """One value for each row, which sorts as its key does with missing values last."""
    if len(key) == 1 and frame[key[0]].dtype == pl.UInt64:  # a hash or a position, never missing
        return frame[key[0]].alias("key")
    parts = [part for name in key for part in (frame[name].is_null(), frame[name])]
    return frame_of({str(i): part for i, part in enumerate(parts)}, frame.height).to_struct("key")


def sample_keys(
    frame: pl.DataFrame, key: Sequence[str], size: int, count: int = FEW_KEYS, whole: bool = False
) -> pl.DataFrame:
    """Of a block of `size` bytes.

    Unless they must be `whole`, very long keys are cut short: a range can end at any value.
    """
    keys = frame_of({name: frame[name] for name in key}, frame.height)
    if keys.height > (count := _at_most(count, keys, 512 * KB)):
        keys = keys.sample(count, seed=0)
    if has_long_rows(keys) and not whole:
        texts, binaries = pl.col(pl.String), pl.col(pl.Binary)
        keys = keys.with_columns(texts.str.slice(0, _PREFIX), binaries.bin.slice(0, _PREFIX))
    weights = pl.Series("weight", [(size + 1) / max(keys.height, 1)]).new_from_index(0, keys.height)
    return pl.DataFrame([sortable(detached(keys), key), weights])


class KeySampler(NamedTuple):
    """What a map task samples of the blocks that it spills, which are costly to read again."""

    key: tuple[str, ...] = ()
    size: int = 0
    """About so many keys go to the driver."""

    @classmethod
    def for_tasks(cls, key: tuple[str, ...], tasks: int, memory_budget: int) -> "KeySampler":
        in_all = most_keys(memory_budget)
        return cls(key, min(max(in_all // max(tasks, 1), 16), _FROM_A_TASK))

    def can_sample(self, frame: pl.DataFrame) -> bool:
        """Long keys can't all be held."""
        return bool(self.key and frame.height) and not any(
            has_long_rows(frame[n]) for n in self.key
        )

    def extended(self, sample: pl.DataFrame | None, frame: pl.DataFrame, size: int) -> pl.DataFrame:
        more = sample_keys(frame, self.key, size, min(self.size, _FROM_A_BLOCK))
        if sample is None:
            return more
        sample = pl.concat([sample, more], how="vertical_relaxed")
        count = _at_most(self.size, sample, 2 * MB)
        return detached(_thinned(sample, count)) if sample.height > 2 * count else sample


NO_SAMPLE = KeySampler()


def rows_at_even_weights(sample: pl.DataFrame, count: int) -> pl.Series:
    """The rows that end each of `count` equal parts, but the last. A heavy one may end several."""
    below = sample["weight"].cum_sum()
    marks: pl.Series = pl.int_range(1, count, eager=True) * (below[-1] / count)
    return below.search_sorted(marks, "left")


def pooled(samples: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """In order of their keys. The column `sample` tells which one a key is from."""
    heights = pl.Series([sample.height for sample in samples], dtype=pl.Int64).cum_sum()
    keys = pl.concat(samples, how="vertical_relaxed")
    numbers = heights.search_sorted(pl.int_range(keys.height, eager=True), "right")
    return keys.with_columns(sample=numbers).sort("key")


def _thinned(sample: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each key that stays takes over the weight of those before it."""
    last = pl.Series([sample.height - 1], dtype=pl.get_index_type())
    rows = rows_at_even_weights(sample, count).append(last).unique().sort()
    below = sample["weight"].cum_sum().gather(rows)
    return sample[rows].with_columns(weight=below - below.shift(fill_value=0))


def _at_most(count: int, keys: pl.DataFrame, size: int) -> int:
    """Fewer keys, if so many would take more than `size` bytes."""
    return min(count, max(FEW_KEYS, size * keys.height // int(keys.estimated_size() + 1)))
