"""Several columns as one of bytes, in Polars' row encoding.

Polars sorts by it, but keeps it private, and has no public way to invert the order of text. This is
the one file that calls it. The bytes only pass through a shuffle, and are never output.
"""

from collections.abc import Sequence

import polars as pl


def sortable_bytes(columns: Sequence[pl.Series], descending: Sequence[bool]) -> pl.Series:
    """They ascend as the rows do when sorted, with missing values last."""
    return pl.DataFrame(columns)._row_encode(
        descending=list(descending), nulls_last=[True] * len(columns), output="binary"
    )


def packed_texts(columns: Sequence[pl.Series]) -> pl.Series:
    return pl.DataFrame(columns)._row_encode(unordered=True, output="binary")


def unpacked_texts(packed: pl.Series, names: Sequence[str]) -> list[pl.Series]:
    rows = packed._row_decode(names, [pl.String] * len(names), unordered=True, output="binary")
    return rows.struct.unnest().get_columns()
