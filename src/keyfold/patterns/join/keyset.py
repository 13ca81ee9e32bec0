"""The hashes of a side's keys in little memory: all of them, or a Bloom filter of too many."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

_MOST_LISTED = 100_000
_BITS_FOR_A_KEY, _PROBES = 12, 4
"""About 0.6% of the rows that can't match pass the Bloom filter."""


def collect(batches: Iterator[pl.Series], rows: int, budget: int) -> pl.Series:
    """Distinct hashes, or bits. Short of memory, a filter lets more rows pass, and stays right."""
    listed = pl.Series(dtype=pl.UInt64)
    for hashes in batches:
        listed = listed.append(hashes).unique()
        if len(listed) > min(_MOST_LISTED, budget // 8):
            bits = pl.repeat(
                False, min(_BITS_FOR_A_KEY * rows, 8 * budget, 2**32 - 2) + 1, eager=True
            )
            for more in chain([listed], batches):
                bits.scatter(pl.concat(_positions(more, len(bits))), True)
            return bits
    return listed


def may_hold(keys: pl.Series, hashes: pl.Series) -> pl.Series:
    if keys.dtype != pl.Boolean:
        return hashes.is_in(keys.implode())
    probes = (pl.lit(keys.gather(positions)) for positions in _positions(hashes, len(keys)))
    return pl.select(pl.all_horizontal(probes)).to_series()


def _positions(hashes: pl.Series, size: int) -> Iterator[pl.Series]:
    stride = hashes // 2**32
    return (((hashes + stride * probe) % size).cast(pl.UInt32) for probe in range(_PROBES))
