"""The terms that a query's words stand for, and their postings."""

from collections.abc import Iterable, Sequence

import polars as pl

from keyfold.errors import UsageError, excerpt
from keyfold.search.query import Phrase
from keyfold.search.store import IndexFiles, Range
from keyfold.search.words import Analyzer

MOST_TERMS = 10_000
"""That the prefixes of one query may stand for."""

_LAST_CHARACTER = chr(0x10FFFF)


class Terms:
    """Reads what some phrases need. Positions are read only for phrases of several words."""

    def __init__(self, store: IndexFiles, phrases: Sequence[Phrase]) -> None:
        self._meanings = _meanings(phrases, Analyzer(store.manifest.language))
        every = self._ranges(phrases)
        _limit_expansion(store, [(low, high) for low, high in every if low != high])
        positioned = self._ranges(phrase for phrase in phrases if len(phrase.words) > 1)
        others, columns = [r for r in every if r not in positioned], ["term", "documents", "counts"]
        rows = store.postings(others, columns) + store.postings(positioned, [*columns, "positions"])
        self._rows = dict(zip(others + positioned, rows, strict=True))

    def of_each_word(self, phrase: Phrase) -> list[list[pl.DataFrame]]:
        return [[self._rows[terms] for terms in word] for word in self._meanings[phrase]]

    def of_distinct_terms(self, phrases: Iterable[Phrase]) -> list[pl.DataFrame]:
        """`whale whal*` has the postings of whale once."""
        frames, seen = [], set[str]()
        for rows in map(self._rows.__getitem__, self._ranges(phrases)):
            terms = rows["term"].to_list()
            new = rows.filter(~pl.col("term").is_in(seen)) if seen.intersection(terms) else rows
            frames.append(new.select("term", "documents", "counts"))
            seen.update(terms)
        return frames

    def _ranges(self, phrases: Iterable[Phrase]) -> list[Range]:
        return list(dict.fromkeys(r for p in phrases for word in self._meanings[p] for r in word))


def _meanings(phrases: Sequence[Phrase], analyzer: Analyzer) -> dict[Phrase, list[list[Range]]]:
    """For each word of each phrase, the ranges of terms that it stands for."""
    words = pl.Series([word for phrase in phrases for word in phrase.words])
    terms = dict(zip(words, analyzer.terms(words), strict=True))
    meanings = {}
    for phrase in phrases:
        *_, last = meanings[phrase] = [[(terms[word], terms[word])] for word in phrase.words]
        if phrase.prefix:
            start = analyzer.folded(pl.Series(phrase.words[-1:])).item()
            # running* must also find running, whose stem doesn't start with the prefix.
            if terms[phrase.words[-1]].startswith(start):
                last.clear()
            last.append((start, start + _LAST_CHARACTER))
    return meanings


def _limit_expansion(store: IndexFiles, prefixes: list[Range]) -> None:
    terms = pl.Series(dtype=pl.String)
    for prefix in prefixes:
        terms = terms.append(store.postings([prefix], ["term"])[0]["term"]).unique()
        if len(terms) > MOST_TERMS:
            raise UsageError(
                f"With {excerpt(prefix[0])}*, the query stands for {len(terms):,} words, and the "
                f"limit is {MOST_TERMS:,}. Use a longer prefix."
            )
