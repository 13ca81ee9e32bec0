"""Folding a frame's rows by key."""

from collections.abc import Iterable, Sequence

import polars as pl

from keyfold.types.rowwise import without_scalars

_FEW_ROWS, _SAMPLE, _ONE_KEY_IN = 100_000, 5_000, 64


def aggregated(
    frame: pl.DataFrame, key: Sequence[str], aggregates: Iterable[pl.Expr], ordered: bool = False
) -> pl.DataFrame:
    """A row for each key: the key, and then the aggregates. If `ordered`, as first seen.

    Polars' streaming engine is the faster, unless it must keep the order. It hands rows to its
    threads as they come free, so the last digits of a sum of floats vary from run to run. A small
    input is spared that.
    """
    groups = without_scalars(frame).lazy().group_by(key, maintain_order=ordered).agg(aggregates)
    streams = frame.height > _FEW_ROWS and not ordered
    return without_scalars(groups.collect(engine="streaming" if streams else "in-memory"))


def keys_rarely_repeat(frame: pl.DataFrame, key: Sequence[str]) -> bool:
    """Whether keys have fewer than two rows on average, so that a combiner would save nothing."""
    if not key or frame.height <= _FEW_ROWS:
        return False
    keys = pl.DataFrame([frame[name] for name in key])
    if 2 * keys.head(_SAMPLE).hash_rows().n_unique() < _SAMPLE:
        return False
    # A sample of keys, and not of rows, in which a few common keys would hide the many rare ones.
    hashes = keys.hash_rows()
    distinct = hashes.filter(hashes < 2**64 // _ONE_KEY_IN).n_unique() * _ONE_KEY_IN
    return 2 * distinct > frame.height
