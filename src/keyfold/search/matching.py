"""Which documents match a query."""

from collections.abc import Iterable

import polars as pl

from keyfold.search import sets
from keyfold.search.query import All, Either, Not, Phrase, Query
from keyfold.search.store import IndexFiles
from keyfold.search.terms import Sought, Terms

Anchor = tuple[int, int]
"""A text column, and a word's position in it."""

_POSITIONS = 2**32
"""An occurrence is one number: its document times this, plus its position."""


class Matcher:
    def __init__(self, terms: Terms, store: IndexFiles) -> None:
        self._terms, self._store = terms, store
        self._starts: dict[Phrase, dict[int, pl.Series]] = {}

    def matches(self, query: Query) -> pl.Series:
        """The documents' numbers, in order."""
        match query:
            case Phrase((_,)):
                (word,) = self._terms.of_each_word(query)
                return sets.union(map(self._terms.documents, word))
            case Phrase():
                starts = pl.concat(self._starts_of(query).values())
                return self._live(sets.distinct((starts // _POSITIONS).cast(pl.UInt32)))
            case Either(operands):
                return sets.union(map(self.matches, operands))
            case Not():
                return self.matches(All((query,)))
            case All(operands):
                required = [self.matches(o) for o in operands if not isinstance(o, Not)]
                found = sets.intersection(required) if required else self._every_document()
                for absent in (o.operand for o in operands if isinstance(o, Not)):
                    found = sets.difference(found, self.matches(absent))
                return found

    def anchors(self, phrases: Iterable[Phrase], documents: pl.Series) -> dict[int, Anchor]:
        """Where a phrase of several words first starts, in those documents that have one."""
        found: dict[int, Anchor] = {}
        for phrase in (phrase for phrase in phrases if phrase.words[1:]):
            for column, starts in self._starts_of(phrase).items():
                at = starts.search_sorted(documents.cast(pl.Int64) * _POSITIONS, "left")
                for start in starts[at.filter(at < len(starts))]:
                    document, position = divmod(start, _POSITIONS)
                    anchor = column, position
                    found[document] = min(found.get(document, anchor), anchor)
        return found

    def _every_document(self) -> pl.Series:
        count = self._store.manifest.next_document
        return self._live(pl.int_range(count, dtype=pl.UInt32, eager=True))

    def _live(self, documents: pl.Series) -> pl.Series:
        is_live = self._store.is_live
        return documents if is_live is None else documents.filter(is_live[documents])

    def _starts_of(self, phrase: Phrase) -> dict[int, pl.Series]:
        """In each column by itself, so that a phrase never runs on into the next."""
        if phrase not in self._starts:
            words = self._terms.of_each_word(phrase)
            self._starts[phrase] = {
                column: sets.intersection(
                    sets.union(self._occurrences(sought, column) for sought in word) - offset
                    for offset, word in enumerate(words)
                )
                for column in self._terms.columns(phrase.column)
            }
        return self._starts[phrase]

    def _occurrences(self, sought: Sought, column: int) -> pl.Series:
        rows = self._terms.rows(sought.terms, column)
        owners = rows["documents"].explode().repeat_by(rows["counts"].explode()).explode()
        found = owners.cast(pl.Int64) * _POSITIONS + rows["positions"].explode()
        return found.sort() if sought.is_prefix else found
