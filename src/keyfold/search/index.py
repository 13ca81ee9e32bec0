"""Searching an index."""

import os
from numbers import Integral

import polars as pl

from keyfold.errors import UsageError
from keyfold.search.matching import Matcher
from keyfold.search.query import parse, phrases
from keyfold.search.ranking import Ranking
from keyfold.search.snippets import Snippet, snippets
from keyfold.search.store import IndexFiles
from keyfold.search.terms import Terms
from keyfold.search.words import Analyzer
from keyfold.storage.names import located


class Index:
    """An index to keep open for many queries. It needs no closing, and follows a rebuild."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._store = IndexFiles(located(os.fspath(path)))

    def search(self, query: str, *, k: int | None = 10, any: bool = False) -> pl.DataFrame:
        """The `id`, `score` and `snippet` of the k best documents, or with `k=None` of all.

        All of the query's words must match, or with `any=True` at least one.
        """
        best, found = self._hits(query, k, any)
        plain = ["".join(text for text, _ in snippet) for snippet in found]
        return best.with_columns(snippet=pl.Series(plain, dtype=pl.String))

    def _hits(self, query: str, k: int | None, any: bool) -> tuple[pl.DataFrame, list[Snippet]]:
        if not isinstance(query, str):
            raise UsageError(f"A query is text, not {type(query).__name__}.")
        if k is not None and not (isinstance(k, Integral) and k >= 1):
            raise UsageError(f"k must be a whole number, 1 or more, not {k!r}.")
        parsed, store = parse(query, any), self._store.up_to_date()
        self._store, asked = store, list(phrases(parsed))
        wanted = [phrase for phrase, is_wanted in asked if is_wanted]
        terms = Terms(store, [phrase for phrase, _ in asked])
        matcher = Matcher(terms, store.manifest.documents)
        ranking = Ranking(terms.of_distinct_terms(wanted), store.manifest)
        found = store.documents(matcher.matches(parsed).sort())
        scores = ranking.scores(found["document"], found["length"])
        best = _best(found.with_columns(score=scores), k)
        anchors = matcher.first_positions(wanted, best["document"])
        return best.select("id", "score"), _snippets(store, best["document"], anchors, ranking.idf)


def _best(scored: pl.DataFrame, k: int | None) -> pl.DataFrame:
    if k and scored.height > k:
        scored = scored.filter(scored["score"] >= scored["score"].top_k(k).min())
    return scored.sort("score", "id", "document", descending=[True, False, False])[:k]


def _snippets(
    store: IndexFiles, documents: pl.Series, anchors: dict[int, int], idf: dict[str, float]
) -> list[Snippet]:
    analyzer, in_order = Analyzer(store.manifest.language), documents.sort()
    found: dict[int, Snippet] = {}
    for texts in store.texts(in_order):
        numbers = in_order.slice(len(found), len(texts)).to_list()
        made = snippets(texts, list(map(anchors.get, numbers)), idf, analyzer)
        found.update(zip(numbers, made, strict=True))
    return [found[number] for number in documents]


def search(
    index: str | os.PathLike[str], query: str, *, k: int | None = 10, any: bool = False
) -> pl.DataFrame:
    """Open an index and ask one query, as `Index.search` does."""
    return Index(index).search(query, k=k, any=any)
