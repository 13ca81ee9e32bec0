"""Cutting keys into ranges of about equal size, from a sample."""

from collections.abc import Iterable, Sequence

import polars as pl

_KEYS_IN_A_SAMPLE = 256


def sortable(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    """One value for each row, which sorts as its key does with missing values last."""
    parts = [part for name in key for part in (frame[name].is_null(), frame[name])]
    return pl.DataFrame({str(i): part for i, part in enumerate(parts)}).to_struct("key")


def sample_keys(frame: pl.DataFrame, key: Sequence[str]) -> pl.Series:
    keys = pl.DataFrame([frame[name] for name in key])
    return sortable(keys.sample(min(frame.height, _KEYS_IN_A_SAMPLE), seed=0), key)


def choose_cuts(samples: Iterable[tuple[pl.Series, int]], count: int) -> pl.Series:
    """The last keys of up to `count - 1` ranges. Each sample comes with its block's size."""
    weighed = pl.concat(
        sample.to_frame().with_columns(weight=pl.lit((size + 1) / max(len(sample), 1)))
        for sample, size in samples
    ).sort("key")
    if weighed.is_empty():
        return weighed["key"]
    below = weighed["weight"].cum_sum()
    marks = pl.int_range(1, count, eager=True) * (below[-1] / count)
    return weighed["key"].gather(below.search_sorted(marks, "left")).unique().sort()


def scatter(frame: pl.DataFrame, numbers: pl.Series, count: int) -> list[pl.DataFrame]:
    """A frame for each number below `count`, with its rows in their order."""
    numbered = frame.with_columns(numbers.alias("@range"))
    parts = numbered.partition_by("@range", include_key=False, as_dict=True)
    empty = frame.clear()
    return [parts.get((number,), empty) for number in range(count)]
