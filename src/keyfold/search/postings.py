"""Turning the words of a batch of documents into a row of postings for each term."""

import polars as pl

from keyfold.search.words import Analyzer

_WORDS = 2**32
"""A word is sorted as one number: its term's rank times this, plus its place in the batch."""


def invert(
    words: pl.DataFrame, analyzer: Analyzer, first: int, documents: int
) -> tuple[pl.DataFrame, pl.Series]:
    """The postings in order of term, and each document's length. Documents count from `first`."""
    numbers = pl.int_range(documents + 1, dtype=pl.UInt32, eager=True)
    bounds = words["row"].search_sorted(numbers, "left")
    terms, ranks = _ranked(words["word"], analyzer)
    places = pl.int_range(words.height, dtype=pl.UInt64, eager=True)
    in_order = (ranks.cast(pl.UInt64) * _WORDS + places).sort()
    ranks, places = (in_order // _WORDS).cast(pl.UInt32), (in_order % _WORDS).cast(pl.UInt32)
    rows = words["row"].rechunk().gather(places)
    # Where the words of one term in one document end.
    ends = ((ranks != ranks.shift(-1)) | (rows != rows.shift(-1))).fill_null(True).arg_true()
    held = _lists(
        ranks.gather(ends),
        documents=(rows.gather(ends) + first).cast(pl.UInt32),
        counts=_gaps(ends + 1),
    )
    placed = _lists(ranks, positions=places - bounds.gather(rows))
    return pl.DataFrame([terms.alias("term"), *held, *placed]), _gaps(bounds.slice(1))


def sizes(postings: pl.DataFrame) -> pl.Series:
    """Roughly each row's bytes in memory."""
    return 32 + 8 * postings["documents"].list.len() + 4 * postings["positions"].list.len()


def _ranked(words: pl.Series, analyzer: Analyzer) -> tuple[pl.Series, pl.Series]:
    """The terms in order, and each word's rank among them. A spelling is analysed only once."""
    spellings = pl.Categories.random()
    coded = words.cast(pl.Categorical(spellings))
    terms = analyzer.terms(spellings.to_series())
    ranks = terms.rank("dense") - 1
    examples = pl.zeros(ranks.n_unique(), pl.UInt32, eager=True)
    examples.scatter(ranks, pl.int_range(len(terms), dtype=pl.UInt32, eager=True))
    return terms.gather(examples), ranks.gather(coded.to_physical())


def _lists(ranks: pl.Series, **columns: pl.Series) -> list[pl.Series]:
    frame = pl.DataFrame({"rank": ranks.set_sorted(), **columns})
    return frame.group_by("rank", maintain_order=True).all().get_columns()[1:]


def _gaps(ends: pl.Series) -> pl.Series:
    return ends - ends.shift(fill_value=0)
