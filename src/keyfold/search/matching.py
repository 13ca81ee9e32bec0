"""Which documents match a query."""

from collections.abc import Iterable
from functools import reduce

import polars as pl

from keyfold.search.query import All, Either, Not, Phrase, Query
from keyfold.search.terms import Terms

_POSITIONS = 2**32
"""An occurrence is one number: its document times this, plus its position."""


class Matcher:
    def __init__(self, terms: Terms, documents: int) -> None:
        self._terms, self._documents = terms, documents
        self._starts: dict[Phrase, pl.Series] = {}

    def matches(self, query: Query) -> pl.Series:
        """The documents' numbers, each once."""
        match query:
            case Phrase((_,), prefix):
                (postings,) = self._terms.of_each_word(query)
                documents = pl.concat(rows["documents"].explode() for rows in postings)
                return documents.unique() if prefix else documents
            case Phrase():
                return (self._starts_of(query) // _POSITIONS).cast(pl.UInt32).unique()
            case Either((only,)):
                return self.matches(only)
            case Either(operands):
                return pl.concat(map(self.matches, operands)).unique()
            case Not():
                return self.matches(All((query,)))
            case All(operands):
                required = [self.matches(o) for o in operands if not isinstance(o, Not)]
                required = required or [pl.int_range(self._documents, dtype=pl.UInt32, eager=True)]
                found = _common(required)
                for absent in (o.operand for o in operands if isinstance(o, Not)):
                    found = found.filter(~found.is_in(self.matches(absent).implode()))
                return found

    def first_positions(self, phrases: Iterable[Phrase], documents: pl.Series) -> dict[int, int]:
        """Where a phrase of several words first starts, in those documents that have one."""
        if not (found := [self._starts_of(phrase) for phrase in phrases if phrase.words[1:]]):
            return {}
        starts = pl.concat(found)
        starts = starts.filter((starts // _POSITIONS).is_in(documents.cast(pl.Int64).implode()))
        return dict(divmod(start, _POSITIONS) for start in starts.sort(descending=True))

    def _starts_of(self, phrase: Phrase) -> pl.Series:
        if phrase not in self._starts:
            words = enumerate(self._terms.of_each_word(phrase))
            starts = [pl.concat(map(_occurrences, word)) - n for n, word in words]
            self._starts[phrase] = _common(starts)
        return self._starts[phrase]


def _occurrences(postings: pl.DataFrame) -> pl.Series:
    owners = postings["documents"].explode().repeat_by(postings["counts"].explode()).explode()
    return owners.cast(pl.Int64) * _POSITIONS + postings["positions"].explode()


def _common(sets: list[pl.Series]) -> pl.Series:
    return reduce(lambda few, more: more.filter(more.is_in(few.implode())), sorted(sets, key=len))
