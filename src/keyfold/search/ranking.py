"""BM25."""

import math
from collections import Counter
from collections.abc import Sequence

import polars as pl

from keyfold.search.layout import Manifest

K1, B = 1.2, 0.75


class Ranking:
    def __init__(self, postings: Sequence[pl.DataFrame], manifest: Manifest) -> None:
        """The postings are those of the terms that count toward a score."""
        self._postings, self._manifest = postings, manifest
        holders = Counter[str]()
        for rows in postings:
            for term, n in zip(rows["term"], rows["documents"].list.len(), strict=True):
                holders[term] += n
        total = manifest.documents
        self.idf = {term: math.log1p((total - n + 0.5) / (n + 0.5)) for term, n in holders.items()}

    def scores(self, documents: pl.Series, lengths: pl.Series) -> pl.Series:
        """The documents must be in order."""
        scores = pl.zeros(len(documents), eager=True)
        if not self.idf:
            return scores
        rows = pl.concat(self._postings)
        found = (
            rows.select("documents", "counts", idf=pl.Series([self.idf[t] for t in rows["term"]]))
            .explode("documents", "counts")
            .filter(pl.col("documents").is_in(documents.implode()))
        )
        at, count = documents.search_sorted(found["documents"]), found["counts"]
        relative_length = lengths.gather(at) / (self._manifest.words / self._manifest.documents)
        weights = found["idf"] * count * (K1 + 1) / (count + K1 * (1 - B + B * relative_length))
        sums = pl.DataFrame({"at": at, "weight": weights}).group_by("at").sum()
        # Rounded, so that the order of a sum doesn't part documents that tie.
        return scores.scatter(sums["at"], sums["weight"].round_sig_figs(13))
