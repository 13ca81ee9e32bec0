"""Searching an index."""

import os
from collections.abc import Callable
from numbers import Integral
from typing import TypeVar

import polars as pl

from keyfold import machine
from keyfold.errors import KeyfoldError, UsageError
from keyfold.options import MB
from keyfold.search.matching import Anchor, Matcher
from keyfold.search.query import parse, phrases, warn_of_joined_columns
from keyfold.search.ranking import Ranking
from keyfold.search.reading import PartReader
from keyfold.search.snippets import Snippet, snippets
from keyfold.search.store import IndexFiles
from keyfold.search.terms import Terms
from keyfold.storage.names import located

T = TypeVar("T")
Hits = tuple[pl.DataFrame, list[Snippet]]

_LARGEST_CACHE = 512 * MB


class Index:
    """An index to keep open for many queries. It needs no closing, and follows updates.

    >>> index = kf.Index("animals")
    >>> [index.search(word).height for word in ("red", "fox", "owl")]
    [2, 1, 0]
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._reader = PartReader(located(os.fspath(path)))
        self._cache_size = int(min(_LARGEST_CACHE, machine.memory() / 8))
        self._store = IndexFiles(self._reader)
        self._reading(IndexFiles.require_whole)

    def search(
        self, query: str, *, k: int | None = 10, any: bool = False, offset: int = 0
    ) -> pl.DataFrame:
        """The `id`, `score` and `snippet` of the k best documents, or with `k=None` of all.

        >>> kf.Index("animals").search("red", k=1, offset=1).select("id", "snippet").rows()
        [(8, 'Red kite')]

        All of the query's words must match, or with `any=True` at least one. The best `offset`
        documents are skipped, for a later page.
        """
        best, found = self._hits(query, k, any, offset)
        plain = ["".join([text for text, _ in snippet]) for snippet in found]
        return pl.DataFrame([*best, pl.Series("snippet", plain, pl.String)])

    def _hits(self, query: str, k: int | None, any: bool, offset: int) -> Hits:
        if not isinstance(query, str):
            raise UsageError(f"A query is text, not {type(query).__name__}.")
        if k is not None and not (isinstance(k, Integral) and k >= 1):
            raise UsageError(f"k must be a whole number, 1 or more, not {k!r}.")
        if not (isinstance(offset, Integral) and int(offset) >= 0):
            raise UsageError(f"The offset must be a whole number, 0 or more, not {offset!r}.")
        hits = self._reading(lambda store: _best(store, query, k, any, offset))
        self._reader.cache_size = self._cache_size  # a lone query would gain nothing from it
        return hits

    def _reading(self, read: Callable[[IndexFiles], T]) -> T:
        """A writer may remove files meanwhile. Then it starts again, with the new manifest."""
        while True:
            if not (store := self._store).is_current():
                store = self._store = IndexFiles(self._reader)
            try:
                return read(store)
            except (KeyfoldError, OSError, pl.exceptions.PolarsError):
                if store.is_current():
                    raise


def _best(store: IndexFiles, query: str, k: int | None, any: bool, offset: int) -> Hits:
    if store.manifest.joined and store.manifest.source:
        warn_of_joined_columns(query, store.manifest.source.text)
    parsed = parse(query, any, store.manifest.analyzer, store.manifest.column_names)
    asked = list(phrases(parsed))
    wanted = [phrase for phrase, is_wanted in asked if is_wanted]
    terms = Terms(store, [phrase for phrase, _ in asked])
    matcher, ranking = Matcher(terms, store), Ranking(store, terms, terms.distinct(wanted))
    matches = matcher.matches(parsed)
    count = min(k + offset, len(matches)) if k else None
    ids, scores, documents = ranking.best(matches, count).slice(min(offset, len(matches)))
    anchors = matcher.anchors(wanted, documents)
    return pl.DataFrame([ids, scores]), _snippets(store, documents, anchors, ranking)


def _snippets(
    store: IndexFiles, documents: pl.Series, anchors: dict[int, Anchor], ranking: Ranking
) -> list[Snippet]:
    rarities = list(map(ranking.idf_in, range(store.manifest.column_count)))
    in_order, found = documents.sort(), dict[int, Snippet]()
    for columns in store.texts(in_order):
        numbers = in_order.slice(len(found), len(columns[0])).to_list()
        made = snippets(columns, list(map(anchors.get, numbers)), rarities, store.manifest.analyzer)
        found.update(zip(numbers, made, strict=True))
    return [found[number] for number in documents.to_list()]


def search(
    index: str | os.PathLike[str],
    query: str,
    *,
    k: int | None = 10,
    any: bool = False,
    offset: int = 0,
) -> pl.DataFrame:
    """Open an index and ask one query, as `Index.search` does.

    >>> kf.search("animals", "red NOT kite")["id"].to_list()
    [7]
    """
    return Index(index).search(query, k=k, any=any, offset=offset)
