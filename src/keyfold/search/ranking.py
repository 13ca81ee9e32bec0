"""BM25."""

import math
from collections.abc import Sequence

import polars as pl

from keyfold.search import sets
from keyfold.search.store import IndexFiles
from keyfold.search.terms import Sought, Terms

K1, B = 1.2, 0.75

_DIGITS = 13
"""Scores are rounded, so that the order of a sum doesn't part documents that tie."""


class Ranking:
    def __init__(self, store: IndexFiles, terms: Terms, scored: Sequence[Sought]) -> None:
        self._store, self._terms, self._scored = store, terms, scored
        self._of_prefixes = {s: self._counts_by_term(s) for s in scored if s.is_prefix}
        self._idf = {sought: self._idf_by_term(sought) for sought in scored}

    def idf_in(self, column: int) -> dict[str, float]:
        """Of the terms that count toward a score in this column."""
        own = (idf for sought, idf in self._idf.items() if sought.column in (None, column))
        return {term: value for idf in own for term, value in idf.items()}

    def best(self, documents: pl.Series, count: int | None) -> pl.DataFrame:
        """The `id`, `score` and `document` of the best of these, which must be in order."""
        scores = self._scores(documents)
        if count and len(scores) > count:  # those that may tie with the last are kept for now
            is_close = scores >= min(scores.top_k(count)) * (1 - 10 ** (2 - _DIGITS))
            documents, scores = documents.filter(is_close), scores.filter(is_close)
        ids = self._store.documents(documents, "id")
        found = pl.DataFrame({"id": ids, "score": scores, "document": documents}).lazy()
        found = found.with_columns(pl.col("score").round_sig_figs(_DIGITS))
        ranked = found.sort("score", "id", "document", descending=[True, False, False])
        return ranked.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())[:count]

    def _scores(self, documents: pl.Series) -> pl.Series:
        scores = documents * 0.0
        if documents.is_empty():
            return scores
        norms = {n: self._norms(documents, n) for n in {sought.column for sought in self._scored}}
        for sought in self._scored:
            weights = self._prefix_weights if sought.is_prefix else self._term_weights
            scores += weights(sought, documents, norms[sought.column])
        return scores

    def _norms(self, documents: pl.Series, column: int | None) -> pl.Series:
        manifest = self._store.manifest
        name = "length" if column is None else manifest.per_column("length")[column]
        mean_length = max(manifest.words(column), 1) / manifest.documents
        return K1 * (1 - B + B * (self._store.documents(documents, name) / mean_length))

    def _term_weights(self, sought: Sought, documents: pl.Series, norms: pl.Series) -> pl.Series:
        counts = documents * 0.0
        for postings in self._terms.postings(sought):
            if len(postings.documents):
                at, is_there = sets.places(documents, postings.documents)
                counts += postings.counts[at] * is_there
        return _weights(self._idf[sought][sought.terms[0]], counts, norms)

    def _prefix_weights(self, sought: Sought, documents: pl.Series, norms: pl.Series) -> pl.Series:
        rows = self._of_prefixes[sought]
        at, is_there = sets.places(rows["documents"], documents)
        rows, at = rows.filter(is_there), at.filter(is_there)
        idf = rows["terms"].replace_strict(self._idf[sought], return_dtype=pl.Float64)
        weights = _weights(idf.cast(pl.Float64), rows["counts"], norms[at])
        sums = pl.DataFrame({"at": at, "weight": weights}).group_by("at").sum()
        return (documents * 0.0).scatter(sums["at"], sums["weight"])

    def _counts_by_term(self, prefix: Sought) -> pl.DataFrame:
        first, *others = [pl.DataFrame(own._asdict()) for own in self._terms.postings(prefix)]
        return pl.concat([first, *others]).group_by("terms", "documents").sum() if others else first

    def _idf_by_term(self, sought: Sought) -> dict[str, float]:
        if sought.is_prefix:
            holders = self._of_prefixes[sought]["terms"].value_counts().rows()
        else:
            holders = [(sought.terms[0], len(self._terms.documents(sought)))]
        total = self._store.manifest.documents
        return {term: math.log1p((total - n + 0.5) / (n + 0.5)) for term, n in holders}


def _weights(idf: float | pl.Series, counts: pl.Series, norms: pl.Series) -> pl.Series:
    return idf * counts * (K1 + 1) / (counts + norms)
