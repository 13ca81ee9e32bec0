"""Searching an index."""

import os
from numbers import Integral
from pathlib import Path

import polars as pl

from keyfold.errors import UsageError
from keyfold.index.matching import Matcher
from keyfold.index.query import parse
from keyfold.index.snippets import Snippet, snippets
from keyfold.index.store import Store
from keyfold.index.words import Analyzer


class Index:
    """An index to keep open for many queries. It holds no file open, so there is none to close."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._store = Store(Path(path).expanduser())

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
        matcher = Matcher(self._store, parse(query, any))
        best = matcher.scored()
        if k and best.height > k:
            best = best.filter(best["score"] >= best["score"].top_k(k).min())
        best = best.sort("score", "id", "document", descending=[True, False, False])[:k]
        return best.drop("document"), self._snippets(matcher, best["document"])

    def _snippets(self, matcher: Matcher, documents: pl.Series) -> list[Snippet]:
        in_order, anchors = documents.sort(), matcher.phrase_positions(documents)
        analyzer, found = Analyzer(self._store.manifest.language), dict[int, Snippet]()
        for texts in self._store.texts(in_order):
            numbers = in_order.slice(len(found), len(texts)).to_list()
            made = snippets(texts, list(map(anchors.get, numbers)), matcher.rarity, analyzer)
            found.update(zip(numbers, made, strict=True))
        return [found[number] for number in documents]


def search(
    index: str | os.PathLike[str], query: str, *, k: int | None = 10, any: bool = False
) -> pl.DataFrame:
    """Open an index and ask one query, as `Index.search` does."""
    return Index(index).search(query, k=k, any=any)
