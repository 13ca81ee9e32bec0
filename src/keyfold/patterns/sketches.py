"""Sketches: close answers from states that stay small, however many values they have seen.

A state depends only on which values went into it, and not on how they were cut into parts or
merged. Neither sketch takes a logarithm, whose last digit may differ between machines.
"""

import sys

import polars as pl

from keyfold.patterns import histograms
from keyfold.patterns.aggregates import BuiltIn, a_fraction
from keyfold.plan.aggregate import Aggregate, State
from keyfold.types.hashing import hashes
from keyfold.types.nested import as_lists, items_of, owners_of
from keyfold.types.views import Form


class _ApproxDistinct(BuiltIn):
    """HyperLogLog. Its state is a sorted list of entries, so a key with few values takes little.

    An entry has a bucket, from the top of a value's hash, and a rank: how many zeros lead the rest.
    Up to `_MOST_FINE` entries have such fine buckets that counting them is all but exact. Past
    that, there is one for each of the `_REGISTERS`, with the highest rank that it has seen.
    """

    _form, family = Form.KEY, "approx_distinct"

    def partial(self, values: pl.Expr) -> State:
        return {"entries": values.implode().map_batches(_of_values, _ENTRIES, is_elementwise=True)}

    def merge(self, states: State) -> State:
        lists = states["entries"].explode(empty_as_null=False).implode()
        return {"entries": lists.map_batches(_merged, _ENTRIES, is_elementwise=True)}

    def finish(self, state: State) -> pl.Expr:
        return state["entries"].map_batches(_estimates, pl.Int64, is_elementwise=True)


class _ApproxQuantile(BuiltIn):
    """DDSketch: a count for each bucket, where buckets widen with their distance from zero.

    A value's bucket is the value rounded to seven binary digits, which moves it by at most 1/128.
    """

    family = "approx_quantile"

    def __init__(self, column: str, fraction: float) -> None:
        super().__init__(column)
        self._fraction = a_fraction(fraction)

    def partial(self, values: pl.Expr) -> State:
        values = values.cast(pl.Float64)
        buckets = histograms.counted(_rounded(values))
        return {"buckets": buckets, "least": values.min(), "greatest": values.max()}

    def merge(self, states: State) -> State:
        return {
            "buckets": histograms.added_up(states["buckets"]),
            "least": states["least"].min(),
            "greatest": states["greatest"].max(),
        }

    def finish(self, state: State) -> pl.Expr:
        found = histograms.quantile(state["buckets"], self._fraction)
        return found.clip(state["least"], state["greatest"])


def approx_distinct(column: str) -> Aggregate:
    """About the number of different values, with a standard error of 0.8%, from 64 KB at most.

    >>> kf.from_data({"n": [5, 7, 5]}).summarize(n=kf.approx_distinct("n")).collect().item()
    2
    """
    return _ApproxDistinct(column)


def approx_quantile(column: str, fraction: float) -> Aggregate:
    """A quantile to within 0.8% of its value. A key takes 1 KB for each doubling of its values.

    >>> kf.from_data({"n": range(1002)}).summarize(n=kf.approx_quantile("n", 0.9)).collect().item()
    904.0
    """
    return _ApproxQuantile(column, fraction)


_ENTRIES = pl.List(pl.UInt32)
_BUCKETS, _REGISTERS, _MOST_FINE = 2**25, 2**14, 2**12
_RANK_BITS = 39
"""Those of a hash that its bucket leaves."""
_RANKS, _REGISTER, _OWNER = 2**6, 2**31, 2**32
"""An entry is bucket * _RANKS + rank, or _REGISTER + register * _RANKS + rank. To sort the entries
of many keys at once, each has its key's position times _OWNER added."""


def _of_values(lists: pl.Series) -> pl.Series:
    lists = lists.list.drop_nulls()
    bits = hashes(items_of(lists))
    ranks = (bits % 2**_RANK_BITS).bitwise_leading_zeros() - (64 - _RANK_BITS) + 1
    return _states(bits // 2**_RANK_BITS * _RANKS + ranks, lists.list.len())


def _merged(lists: pl.Series) -> pl.Series:
    return _states(items_of(lists), lists.list.len())


def _states(entries: pl.Series, lengths: pl.Series) -> pl.Series:
    """From the entries of each key in turn, which may repeat and be of both kinds."""
    starts = pl.int_range(len(lengths) + 1, dtype=pl.UInt64, eager=True) * _OWNER

    def counts(owned: pl.Series) -> pl.Series:
        return owned.search_sorted(starts, "left").cast(pl.Int64).diff(null_behavior="drop")

    owned = (owners_of(lengths).cast(pl.UInt64) * _OWNER + entries).sort().unique()
    registers = owned.filter(owned % _OWNER >= _REGISTER)
    if (is_full := (counts(owned) > _MOST_FINE) | (counts(registers) > 0)).any():
        entries, moves = owned % _OWNER, is_full.gather(owned // _OWNER)
        coarse = entries // (_RANKS * _BUCKETS // _REGISTERS) * _RANKS + entries % _RANKS
        moves &= entries < _REGISTER
        owned = (owned - entries + coarse + _REGISTER).zip_with(moves, owned).sort()
        is_highest = (owned // _RANKS).ne_missing(owned.shift(-1) // _RANKS)
        owned = owned.filter(is_highest | (owned % _OWNER < _REGISTER))
    return as_lists((owned % _OWNER).cast(pl.UInt32), counts(owned))


def _estimates(states: pl.Series) -> pl.Series:
    counts = states.list.len().cast(pl.Int64)
    full = (states.list.first() >= _REGISTER).arg_true()
    shares = pl.lit(2, pl.UInt64).pow(_RANK_BITS + 1 - pl.element() % _RANKS)
    sums = states.gather(full).list.eval(shares).list.sum()
    found = pl.Series(map(_estimate, counts.gather(full), sums), dtype=pl.Int64)
    return counts.scatter(full, found)


def _estimate(filled: int, shares: int) -> int:
    """Ertl's estimator (arXiv:1702.01284), which needs no table of corrections for its bias."""
    empty = 1 - filled / _REGISTERS
    sigma, weight = empty, 1.0
    while empty := empty * empty:
        sigma, weight = sigma + empty * weight, 2 * weight
    total = _REGISTERS * sigma + shares / (2 << _RANK_BITS)
    return round(_REGISTERS**2 / (2 * _LOG_OF_TWO * total))


_LOG_OF_TWO = 0.6931471805599453
_DROPPED = 2**46
"""Of a float's 53 binary digits, the last 46."""


def _rounded(floats: pl.Expr) -> pl.Expr:
    """The very least floats have fewer digits to spare, and the greatest would become infinite."""
    bits = (floats.reinterpret(dtype=pl.UInt64) + _DROPPED // 2) // _DROPPED * _DROPPED
    is_usual = floats.abs().is_between(sys.float_info.min, sys.float_info.max / 2)
    return pl.when(is_usual).then(bits.reinterpret(dtype=pl.Float64)).otherwise(floats)
