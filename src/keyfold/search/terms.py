"""The terms that a query's words stand for, and their postings."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from keyfold.errors import UsageError
from keyfold.search import sets
from keyfold.search.query import Phrase
from keyfold.search.store import IndexFiles, Range
from keyfold.search.words import Analyzer
from keyfold.wording import excerpt

MOST_TERMS = 10_000
"""That the prefixes of one query may stand for."""

_LAST_CHARACTER = chr(0x10FFFF)
_FLATTENED = pl.col("documents", "counts").explode()


class Sought(NamedTuple):
    """One term, or all with a prefix, in one text column or in any."""

    terms: Range
    column: int | None

    @property
    def is_prefix(self) -> bool:
        return self.terms[0] != self.terms[1]

    def covers(self, other: "Sought") -> bool:
        (low, high), (its_low, its_high) = self.terms, other.terms
        return self.column == other.column and low <= its_low and its_high <= high


class Postings(NamedTuple):
    """In one column, without deleted documents. Those of one term are in order."""

    documents: pl.Series
    counts: pl.Series
    terms: pl.Series | None
    """For a prefix."""


class Terms:
    """Reads what some phrases need. Positions are read only for phrases of several words."""

    def __init__(self, store: IndexFiles, phrases: Sequence[Phrase]) -> None:
        self._store, self._column_count = store, store.manifest.column_count
        self._meanings = {p: _meaning(p, store.manifest.analyzer) for p in phrases}
        every = self._ranges(phrases)
        _limit_expansion(store, [(low, high) for low, high in every if low != high])
        positioned = self._ranges(phrase for phrase in phrases if len(phrase.words) > 1)
        others = [terms for terms in every if terms not in positioned]
        names = ["term", "documents", "counts"] + ["column"] * (self._column_count > 1)
        rows = store.postings(others, names) + store.postings(positioned, [*names, "positions"])
        self._rows = dict(zip(others + positioned, rows, strict=True))
        self._postings: dict[Sought, list[Postings]] = {}
        self._documents: dict[Sought, pl.Series] = {}

    def of_each_word(self, phrase: Phrase) -> list[list[Sought]]:
        return [[Sought(terms, phrase.column) for terms in own] for own in self._meanings[phrase]]

    def distinct(self, phrases: Iterable[Phrase]) -> list[Sought]:
        """`whale whal*` has whale once."""
        every = dict.fromkeys(s for p in phrases for word in self.of_each_word(p) for s in word)
        prefixes = [sought for sought in every if sought.is_prefix]
        return [s for s in every if not any(p != s and p.covers(s) for p in prefixes)]

    def columns(self, only: int | None) -> Sequence[int]:
        return range(self._column_count) if only is None else [only]

    def rows(self, terms: Range, column: int) -> pl.DataFrame:
        """As they are stored, so with the deleted documents."""
        rows = self._rows[terms]
        return rows.filter(rows["column"] == column) if self._column_count > 1 else rows

    def postings(self, sought: Sought) -> list[Postings]:
        """For each of its columns."""
        if sought not in self._postings:
            self._postings[sought] = [self._flat(sought, n) for n in self.columns(sought.column)]
        return self._postings[sought]

    def documents(self, sought: Sought) -> pl.Series:
        if sought not in self._documents:
            found = [postings.documents for postings in self.postings(sought)]
            documents = sets.distinct(pl.concat(found)) if sought.is_prefix else sets.union(found)
            self._documents[sought] = documents
        return self._documents[sought]

    def _flat(self, sought: Sought, column: int) -> Postings:
        rows, terms = self.rows(sought.terms, column), None
        documents, counts = rows.select_seq(_FLATTENED)
        if sought.is_prefix:
            terms = rows.select("term", "documents").explode("documents")["term"]
        if (is_live := self._store.is_live) is None:
            return Postings(documents, counts, terms)
        kept = is_live[documents]
        terms = None if terms is None else terms.filter(kept)
        return Postings(documents.filter(kept), counts.filter(kept), terms)

    def _ranges(self, phrases: Iterable[Phrase]) -> list[Range]:
        return list(dict.fromkeys(r for p in phrases for word in self._meanings[p] for r in word))


def _meaning(phrase: Phrase, analyzer: Analyzer) -> list[list[Range]]:
    """For each word, the ranges of terms that it stands for."""
    terms = analyzer.terms(list(phrase.words))
    *_, last = meaning = [[(term, term)] for term in terms]
    if phrase.prefix:
        start = analyzer.folded(phrase.words[-1])
        # running* must also find running, whose stem doesn't start with the prefix.
        if terms[-1].startswith(start):
            last.clear()
        last.append((start, start + _LAST_CHARACTER))
    return meaning


def _limit_expansion(store: IndexFiles, prefixes: list[Range]) -> None:
    terms = set[str]()
    for done, prefix in enumerate(prefixes, 1):
        terms.update(store.postings([prefix], ["term"])[0]["term"].unique())
        if len(terms) > MOST_TERMS and (is_live := store.is_live) is not None:
            rows = pl.concat(store.postings(prefixes[:done], ["term", "documents"]))
            rows = rows.explode("documents")
            terms = set(rows["term"].filter(is_live[rows["documents"]]).unique())
        if len(terms) > MOST_TERMS:
            raise UsageError(
                f"With {excerpt(prefix[0])}*, the query stands for {len(terms):,} words, and the "
                f"limit is {MOST_TERMS:,}. Use a longer prefix."
            )
