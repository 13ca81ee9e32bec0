"""Which documents match a query, and their BM25 scores."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

import polars as pl

from keyfold.errors import UsageError, excerpt
from keyfold.index.query import All, Either, Not, Phrase, Query, phrases
from keyfold.index.store import Range, Store
from keyfold.index.words import Analyzer, folded

K1, B = 1.2, 0.75
MOST_TERMS = 10_000
"""That the prefixes of one query may stand for."""

_LAST_CHARACTER = chr(0x10FFFF)
_POSITIONS = 2**32
"""An occurrence is one number: its document times this, plus its position."""

Slot = tuple[Range, ...]
"""The terms that one word of a query stands for."""


class Matcher:
    def __init__(self, store: Store, query: Query) -> None:
        self._store, self._query = store, query
        self._slots = _slots([p for p, _ in phrases(query)], Analyzer(store.manifest.language))
        ranges = _ranges(self._slots.values())
        _limit_expansion(store, [(low, high) for low, high in ranges if low != high])
        placed = _ranges(slots for slots in self._slots.values() if len(slots) > 1)
        plain, columns = [r for r in ranges if r not in placed], ["term", "documents", "counts"]
        rows = store.postings(plain, columns) + store.postings(placed, [*columns, "positions"])
        self._rows = dict(zip(plain + placed, rows, strict=True))
        self._starts = {p: self._starts_of(s) for p, s in self._slots.items() if len(s) > 1}
        self._wanted = [phrase for phrase, wanted in phrases(query) if wanted]
        self._scoring = self._rows_of_distinct_terms(
            _ranges(map(self._slots.__getitem__, self._wanted))
        )
        self.rarity = self._rarities()
        """The inverse document frequency of each term that counts toward a score."""

    def scored(self) -> pl.DataFrame:
        """The `document`, `id` and `score` of each match."""
        matches, manifest = self._matches(self._query).sort(), self._store.manifest
        if matches.is_empty():
            id = pl.Int64 if manifest.integer_ids else pl.String
            return pl.DataFrame(schema={"document": pl.UInt32, "id": id, "score": pl.Float64})
        documents, scores = self._store.documents(matches), pl.zeros(len(matches), eager=True)
        if self.rarity:
            rarity = pl.Series([self.rarity[term] for term in self._scoring["term"]])
            found = self._scoring.select("documents", "counts", rarity=rarity)
            found = found.explode("documents", "counts").filter(
                pl.col("documents").is_in(matches.implode())
            )
            rows, count = matches.search_sorted(found["documents"]), found["counts"]
            length = documents["length"].gather(rows) * (manifest.documents / manifest.words)
            weights = found["rarity"] * count * (K1 + 1) / (count + K1 * (1 - B + B * length))
            sums = pl.DataFrame({"row": rows, "weight": weights}).group_by("row").sum()
            # Rounded, so that the order of a sum doesn't part documents that tie.
            scores.scatter(sums["row"], sums["weight"].round_sig_figs(13))
        return documents.select("document", "id", score=scores)

    def phrase_positions(self, documents: pl.Series) -> dict[int, int]:
        """Where a phrase that the query asks for first starts, in those documents that have one."""
        found = [self._starts[phrase] for phrase in self._wanted if phrase in self._starts]
        if not found:
            return {}
        starts = pl.concat(found)
        starts = starts.filter((starts // _POSITIONS).is_in(documents.cast(pl.Int64).implode()))
        return dict(divmod(start, _POSITIONS) for start in starts.sort(descending=True))

    def _matches(self, query: Query) -> pl.Series:
        match query:
            case Phrase() if query in self._starts:
                return (self._starts[query] // _POSITIONS).cast(pl.UInt32).unique()
            case Phrase():
                (slot,) = self._slots[query]
                documents = pl.concat(self._rows[terms]["documents"].explode() for terms in slot)
                return documents.unique() if query.prefix else documents
            case Either((only,)):
                return self._matches(only)
            case Either(operands):
                return pl.concat(map(self._matches, operands)).unique()
            case Not():
                return self._matches(All((query,)))
            case All(operands):
                required = [self._matches(o) for o in operands if not isinstance(o, Not)]
                found = _common(required or [self._every_document()])
                for absent in (o.operand for o in operands if isinstance(o, Not)):
                    found = found.filter(~found.is_in(self._matches(absent).implode()))
                return found

    def _every_document(self) -> pl.Series:
        return pl.int_range(self._store.manifest.documents, dtype=pl.UInt32, eager=True)

    def _starts_of(self, slots: Sequence[Slot]) -> pl.Series:
        def occurrences(terms: Range) -> pl.Series:
            rows = self._rows[terms]
            owners = rows["documents"].explode().repeat_by(rows["counts"].explode()).explode()
            return owners.cast(pl.Int64) * _POSITIONS + rows["positions"].explode()

        return _common([pl.concat(map(occurrences, slot)) - n for n, slot in enumerate(slots)])

    def _rows_of_distinct_terms(self, ranges: Iterable[Range]) -> pl.DataFrame:
        """`whale whal*` counts whale once."""
        frames, seen = [], set[str]()
        for rows in (self._rows[terms] for terms in ranges):
            own = rows["term"].to_list()
            new = rows.filter(~pl.col("term").is_in(seen)) if seen.intersection(own) else rows
            frames.append(new["term", "documents", "counts"])
            seen.update(own)
        return pl.concat(frames) if frames else pl.DataFrame({"term": [], "documents": []})

    def _rarities(self) -> dict[str, float]:
        holders, total = Counter[str](), self._store.manifest.documents
        if self._scoring.height:
            for term, n in zip(
                self._scoring["term"], self._scoring["documents"].list.len(), strict=True
            ):
                holders[term] += n
        return {term: math.log1p((total - n + 0.5) / (n + 0.5)) for term, n in holders.items()}


def _slots(given: list[Phrase], analyzer: Analyzer) -> dict[Phrase, list[Slot]]:
    words = pl.Series([word for phrase in given for word in phrase.words])
    terms = dict(zip(words, analyzer.terms(words), strict=True))
    slots: dict[Phrase, list[Slot]] = {}
    for phrase in given:
        slots[phrase] = [((terms[word], terms[word]),) for word in phrase.words]
        if phrase.prefix:  # running* must find running, whose stem is shorter than the prefix
            start, stem = folded(pl.Series(phrase.words[-1:])).item(), terms[phrase.words[-1]]
            own = () if stem.startswith(start) else slots[phrase][-1]
            slots[phrase][-1] = ((start, start + _LAST_CHARACTER), *own)
    return slots


def _ranges(phrases: Iterable[Sequence[Slot]]) -> list[Range]:
    return list(dict.fromkeys(terms for slots in phrases for slot in slots for terms in slot))


def _limit_expansion(store: Store, prefixes: list[Range]) -> None:
    total = 0
    for prefix in prefixes:
        total += store.postings([prefix], ["term"])[0]["term"].n_unique()
        if total > MOST_TERMS:
            raise UsageError(
                f"With {excerpt(prefix[0])}*, the query stands for {total:,} words, and the limit "
                f"is {MOST_TERMS:,}. Use a longer prefix."
            )


def _common(sets: list[pl.Series]) -> pl.Series:
    return reduce(lambda few, more: more.filter(more.is_in(few.implode())), sorted(sets, key=len))
