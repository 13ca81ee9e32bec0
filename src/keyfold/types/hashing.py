"""A hash of values that is the same on every machine and in every version of Polars.

Polars' own may change between versions, and tells 1 from 1.0.
"""

import polars as pl

from keyfold.types.nested import items_of, owners_of
from keyfold.types.objects import as_text

_SPLITMIX64 = (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31)
_WORD = 8


def scrambled(numbers: pl.Series) -> pl.Series:
    """From unsigned numbers of 64 bits to others that look random. No two give the same."""
    for multiplier, shift in _SPLITMIX64:
        numbers = (numbers + 1) * pl.Series([multiplier], dtype=pl.UInt64)
        numbers ^= numbers // 2**shift
    return numbers


def hashes(values: pl.Series) -> pl.Series:
    """64 bits for each value, of which none may be missing. A whole number's type has no say.

    >>> hashes(pl.Series([1, 0])).equals(hashes(pl.Series([1.0, -0.0])))
    True
    """
    if values.dtype == pl.Binary:
        return _of_bytes(values)
    if values.dtype.is_temporal() or values.dtype == pl.Boolean:
        values = values.to_physical().cast(pl.Int64)
    if not values.dtype.is_numeric():
        return _of_bytes(as_text(values).cast(pl.Binary))
    whole = values.cast(pl.Int64, strict=False)
    found = scrambled(whole.reinterpret(dtype=pl.UInt64))
    if len(rows := whole.cast(values.dtype, strict=False).ne_missing(values).arg_true()):
        others = values.gather(rows)
        if others.dtype.is_float():  # twice, or 0.5 would be the whole number with the same bits
            bits = others.cast(pl.Float64).reinterpret(dtype=pl.UInt64)
            return found.scatter(rows, scrambled(scrambled(bits)))
        return found.scatter(rows, hashes(as_text(others)))
    return found


def _of_bytes(values: pl.Series) -> pl.Series:
    """Each 8 bytes are scrambled with their offset, and a value's results are added up."""
    sizes = values.bin.size().cast(pl.Int64)
    offsets = pl.int_ranges(0, sizes + 1, _WORD, eager=True)
    counts, offsets = offsets.list.len(), items_of(offsets)
    padded = (values + pl.Series([b"\1" + bytes(_WORD - 1)])).gather(owners_of(counts))
    words = pl.select(pl.lit(padded).bin.slice(pl.lit(offsets), _WORD)).to_series()
    numbers = words.bin.reinterpret(dtype=pl.UInt64, endianness="little")
    totals = scrambled(numbers ^ scrambled(offsets.cast(pl.UInt64))).cum_sum()
    totals = totals.gather(counts.cum_sum() - 1)
    return scrambled(totals - totals.shift(fill_value=0))
