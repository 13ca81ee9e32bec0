"""Turning the words of a batch of documents into a row of postings for each term."""

from collections.abc import Iterator

import polars as pl

from keyfold.options import KB, MB
from keyfold.search.words import Analyzer, pieces, words
from keyfold.types.rowwise import computed

Inverted = tuple[pl.DataFrame, pl.Series]
"""Some documents' postings in order of term, and their lengths."""

_LONG_DOCUMENT, _PIECE = 4 * MB, 256 * KB
_WORDS = 2**32
"""A word is sorted as one number: its term's rank times this, plus its place in the batch."""


def invert(texts: pl.Series, analyzer: Analyzer, first: int) -> Iterator[Inverted]:
    """A long document comes by itself, between those before and after. They count from `first`."""
    start = 0
    for long in computed([texts], pl.first().str.len_bytes() > _LONG_DOCUMENT).arg_true():
        if start < long:
            yield _inverted(words(texts[start:long]), analyzer, first + start, long - start)
        yield _inverted_in_pieces(texts.slice(long, 1), analyzer, first + long)
        start = long + 1
    if start < len(texts) or not start:
        yield _inverted(words(texts[start:]), analyzer, first + start, len(texts) - start)


def _inverted_in_pieces(text: pl.Series, analyzer: Analyzer, document: int) -> Inverted:
    """A word takes some sixty bytes while it is sorted, and four once it is a position."""
    parts, length = [], 0
    for piece in pieces(text, _PIECE):
        rows, lengths = _inverted(words(piece), analyzer, document, 1)
        parts.append(rows.with_columns(pl.col("positions") + pl.lit(length, pl.UInt32)))
        length += lengths[0]
    terms = pl.concat(parts).group_by("term")
    rows = terms.agg(
        pl.first("documents"), pl.col("counts").list.first().sum(), pl.col("positions").explode()
    )
    rows = rows.sort("term").with_columns(pl.concat_list("counts"))
    return rows, pl.Series([length], dtype=pl.UInt32)


def _inverted(words: pl.DataFrame, analyzer: Analyzer, first: int, documents: int) -> Inverted:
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
