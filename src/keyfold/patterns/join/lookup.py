"""Finding the rows of one side that match the keys of another."""

from collections.abc import Iterator

import polars as pl

_PAIRS_IN_A_BATCH = 500_000


class Lookup:
    """A hash table from keys to row numbers.

    Polars would build its own again for every split, and can't give a join's rows in batches.
    """

    def __init__(self, keys: pl.DataFrame, first_only: bool) -> None:
        self._buckets = 2 * keys.height + 1
        rows = keys.with_row_index("row").with_columns(bucket=self._bucket(keys)).drop_nulls()
        if first_only:
            rows = rows.unique(keys.columns, keep="first", maintain_order=True)
        self._rows = rows.sort("bucket", maintain_order=True).rechunk()
        buckets = self._rows.drop_in_place("bucket")
        ends = (buckets != buckets.shift(-1)).fill_null(True).arg_true()
        self._starts = pl.zeros(self._buckets + 1, pl.UInt32, eager=True)
        self._starts = self._starts.scatter(buckets.gather(ends) + 1, ends + 1).cum_max()

    def _bucket(self, keys: pl.DataFrame) -> pl.Series:
        return (keys.hash_rows() % self._buckets).cast(pl.UInt32)

    def matches(self, keys: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.Series]]:
        """One or more batches of pairs: row numbers in `keys`, and row numbers in the table."""
        buckets = self._bucket(keys)
        spans = pl.DataFrame(
            {"start": self._starts.gather(buckets), "stop": self._starts.gather(buckets + 1)}
        ).with_row_index("row")
        batch = (spans["stop"] - spans["start"]).cast(pl.Int64).cum_sum() // _PAIRS_IN_A_BATCH
        taken = 0
        for length in batch.rle().struct.field("len").to_list() or [0]:
            slots = pl.int_ranges("start", "stop", dtype=pl.UInt32).alias("slot")
            tried = spans.slice(taken, length).select("row", slots).explode("slot")
            found = self._rows[tried["slot"]]
            equal = pl.all_horizontal(
                pl.lit(key.gather(tried["row"]) == found[key.name]) for key in keys
            )
            same = pl.select(equal).to_series()
            yield tried["row"].filter(same), found["row"].filter(same)
            taken += length
