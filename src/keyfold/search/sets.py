"""Sets of numbers, as ascending series. For queries, searching those beats building hash tables."""

from collections.abc import Iterable
from functools import reduce

import polars as pl


def places(wanted: pl.Series, among: pl.Series) -> tuple[pl.Series, pl.Series]:
    """For each wanted number, a place among the others, and whether it is there.

    There must be some others.
    """
    at = among.slice(0, len(among) - 1).search_sorted(wanted, "left")
    return at, among[at] == wanted


def intersection(sets: Iterable[pl.Series]) -> pl.Series:
    def common(few: pl.Series, more: pl.Series) -> pl.Series:
        return few.filter(places(few, more)[1]) if len(few) else few

    return reduce(common, sorted(sets, key=len))


def union(sets: Iterable[pl.Series]) -> pl.Series:
    first, *others = sorted(sets, key=len, reverse=True)
    return distinct(pl.concat([first, *others])) if any(map(len, others)) else first


def difference(numbers: pl.Series, absent: pl.Series) -> pl.Series:
    return numbers.filter(~places(numbers, absent)[1]) if len(absent) else numbers


def distinct(numbers: pl.Series) -> pl.Series:
    """They may be in any order."""
    return numbers.sort().unique(maintain_order=True)
