"""Exact histograms: for each key, a list of its values and how often each occurs.

Polars' own `value_counts` runs once for each group, which takes seconds when keys are many.
These functions work on all keys' lists at once. Counting takes a sort, so it is skipped where it
would save little: a list may hold a value many times, and in any order.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import polars as pl

_HISTOGRAM = pl.List(pl.Struct({"value": pl.Float64, "count": pl.UInt32}))
"""An entry counts within one batch. Sums of entries need more bits."""
_WIDE_ENTRY = pl.Struct({"value": pl.Float64, "count": pl.Int64})
_COUNTED = pl.List(_WIDE_ENTRY)
_SAMPLE = 20_000


def of(values: pl.Expr) -> pl.Expr:
    lists = values.cast(pl.Float64).implode()
    return lists.map_batches(of_lists, _HISTOGRAM, is_elementwise=True)


def merged(histograms: pl.Expr) -> pl.Expr:
    return histograms.explode().implode()


def quantile(histograms: pl.Expr, fraction: float) -> pl.Expr:
    find = partial(_quantile, fraction=fraction)
    return histograms.map_batches(find, pl.Float64, is_elementwise=True)


def counted(values: pl.Expr) -> pl.Expr:
    """A histogram that is sorted, and has each value once. It is for values that repeat often."""

    def count(lists: pl.Series) -> pl.Series:
        entries = _entries(lists.list.drop_nulls().list.sort().alias("value"))
        return _collapsed(entries.with_columns(count=pl.lit(1, pl.Int64)), len(lists))

    return values.implode().map_batches(count, _COUNTED, is_elementwise=True)


def added_up(histograms: pl.Expr) -> pl.Expr:
    """One `counted` histogram from several."""
    return merged(histograms).map_batches(_added_up, _COUNTED, is_elementwise=True)


def quantile_in_parts(parts: Callable[[], Iterator[pl.Series]], fraction: float) -> float:
    """For one key. Its histogram is cut down to the two ranks that matter, and what lies around."""
    counts = [int(entries.struct["count"].cast(pl.Int64).sum()) for entries in parts()]
    rank, below, kept = (sum(counts) - 1) * fraction, 0, []
    for count, entries in zip(counts, parts(), strict=True):
        if below <= math.ceil(rank) and math.floor(rank) < below + count:
            kept.append(entries.sort().cast(_WIDE_ENTRY))
        else:
            kept.append(pl.Series([{"value": math.nan, "count": count}], dtype=_WIDE_ENTRY))
        below += count
    return float(_by_counts(pl.concat(kept).implode(), fraction).item())


def of_lists(lists: pl.Series) -> pl.Series:
    lists = lists.list.drop_nulls()
    if not _repeat_often(lists):
        return lists.list.eval(pl.struct(value=pl.element(), count=pl.lit(1, pl.UInt32)))
    entries = _entries(lists.list.sort().alias("value"))
    return _collapsed(entries.with_columns(count=pl.lit(1, pl.UInt32)), len(lists))


def _repeat_often(lists: pl.Series) -> bool:
    """Judged by the longest list."""
    longest = lists.list.len().arg_max()
    values = pl.Series() if longest is None else lists[longest].head(_SAMPLE)
    return 2 * values.n_unique() <= len(values)


def _entries(lists: pl.Series) -> pl.DataFrame:
    return lists.to_frame().with_row_index("list").explode(lists.name)


def _collapsed(entries: pl.DataFrame, lists: int) -> pl.Series:
    """From sorted entries, with neighbours of one value added up, back to a list for each key."""
    value, owner, so_far = pl.col("value"), pl.col("list"), pl.col("count")
    last_of_its_value = value.ne_missing(value.shift(-1)) | owner.ne_missing(owner.shift(-1))
    filled = (
        entries.with_columns(so_far.cum_sum())
        .filter(last_of_its_value)
        .select(owner.set_sorted(), entry=pl.struct(value, so_far - so_far.shift(fill_value=0)))
        .group_by("list", maintain_order=True)
        .agg("entry")
    )
    if filled.height < lists:
        every = pl.int_range(lists, dtype=pl.UInt32, eager=True).to_frame("list")
        filled = every.join(filled, on="list", how="left", maintain_order="left")
        filled = filled.with_columns(pl.col("entry").fill_null([]))
    return filled["entry"]


def _quantile(histograms: pl.Series, fraction: float) -> pl.Series:
    counts = histograms.explode().struct["count"]
    if (counts == 1).all():  # selecting is several times as quick as sorting
        values = histograms.list.eval(pl.element().struct["value"])
        return values.list.agg(pl.element().quantile(float(fraction), "linear"))
    return _by_counts(_added_up(histograms), fraction)


def _added_up(histograms: pl.Series) -> pl.Series:
    entries = _entries(histograms.alias("entry")).unnest("entry")
    return _collapsed(entries.cast({"count": pl.Int64}).sort("list", "value"), len(histograms))


def _by_counts(histograms: pl.Series, fraction: float) -> pl.Series:
    """Lay all sorted histograms end to end, and look up two ranks in each."""
    entries = histograms.explode().struct.unnest()
    if entries.is_empty():
        return pl.repeat(None, len(histograms), dtype=pl.Float64, eager=True)
    through = entries["count"].cum_sum()
    ends = pl.concat([pl.Series([0]), through]).gather(histograms.list.len().cum_sum())
    starts = ends.shift(fill_value=0)
    rank = (ends - starts - 1) * float(fraction)

    def value_at(ranks: pl.Series) -> pl.Series:
        found = through.search_sorted(starts + ranks.cast(pl.Int64), "right")
        return entries["value"].gather(found.clip(upper_bound=len(through) - 1))

    low, high = value_at(rank.floor()), value_at(rank.ceil())
    between = pl.when(low == high).then(low).otherwise(low + (high - low) * (rank - rank.floor()))
    return pl.select(pl.when(ends > starts).then(between)).to_series()
