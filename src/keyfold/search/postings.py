"""Turning the words of a batch of documents into a row of postings for each term."""

from collections.abc import Iterator

import polars as pl

from keyfold import kernel
from keyfold.options import KB, MB
from keyfold.search.words import Analyzer, pieces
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
            yield _inverted(texts[start:long], analyzer, first + start)
        yield _inverted_in_pieces(texts.slice(long, 1), analyzer, first + long)
        start = long + 1
    if start < len(texts) or not start:
        yield _inverted(texts[start:], analyzer, first + start)


def _inverted_in_pieces(text: pl.Series, analyzer: Analyzer, document: int) -> Inverted:
    """A word takes some sixty bytes while it is sorted, and four once it is a position."""
    parts, length = [], 0
    for piece in pieces(text, _PIECE):
        rows, lengths = _inverted(piece, analyzer, document)
        parts.append(rows.with_columns(pl.col("positions") + pl.lit(length, pl.UInt32)))
        length += lengths[0]
    terms = pl.concat(parts).group_by("term")
    rows = terms.agg(
        pl.first("documents"), pl.col("counts").list.first().sum(), pl.col("positions").explode()
    )
    rows = rows.sort("term").with_columns(pl.concat_list("counts"))
    return rows, pl.Series([length], dtype=pl.UInt32)


def _inverted(texts: pl.Series, analyzer: Analyzer, first: int) -> Inverted:
    return _by_kernel(texts, analyzer, first) or _by_polars(texts, analyzer, first)


def _by_kernel(texts: pl.Series, analyzer: Analyzer, first: int) -> Inverted | None:
    """The kernel has no Unicode tables, which might differ from Polars'. It is told the classes."""
    if not kernel.is_on():
        return None
    from keyfold._kernel import characters_beyond_ascii, cut_words

    characters = pl.Series([characters_beyond_ascii(frame := texts.to_frame())], dtype=pl.String)
    classes = [characters.str.extract_all(own).list.join("").item() for own in analyzer.classes]
    if None in classes or not (words := cut_words(frame, classes)):
        return None
    terms, ranks = _ranked(pl.Series(words.spellings), analyzer)
    if not (lists := words.invert(ranks.to_frame(), first)):
        return None
    columns = dict(zip(("documents", "counts", "positions"), map(pl.Series, lists), strict=True))
    return pl.DataFrame({"term": terms, **columns}), pl.Series(words.lengths)


def _by_polars(texts: pl.Series, analyzer: Analyzer, first: int) -> Inverted:
    words = _words(texts, analyzer)
    numbers = pl.int_range(len(texts) + 1, dtype=pl.UInt32, eager=True)
    bounds = words["row"].search_sorted(numbers, "left")
    coded = words["word"].cast(pl.Categorical(spellings := pl.Categories.random()))
    terms, ranks = _ranked(spellings.to_series(), analyzer)
    ranks = ranks.gather(coded.to_physical())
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


def _words(texts: pl.Series, analyzer: Analyzer) -> pl.DataFrame:
    """Each `word` as written, in order, with the `row` of its text."""
    is_ascii = texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    if is_ascii:  # several times as fast: the expression only has to stop at punctuation
        lists = texts.str.replace_all("[^0-9A-Za-z ]+ ?", " ").str.split(" ")
    else:
        lists = analyzer.words_of_many(texts)
    found = lists.to_frame("word").with_row_index("row").explode("word")
    return found.filter(found["word"].str.len_bytes() > 0)


def _ranked(spellings: pl.Series, analyzer: Analyzer) -> tuple[pl.Series, pl.Series]:
    """The distinct terms in order, and each spelling's rank among them."""
    terms = analyzer.terms_of_many(spellings)
    ranks = terms.rank("dense") - 1
    examples = pl.zeros(ranks.n_unique(), pl.UInt32, eager=True)
    examples.scatter(ranks, pl.int_range(len(terms), dtype=pl.UInt32, eager=True))
    return terms.gather(examples), ranks


def _lists(ranks: pl.Series, **columns: pl.Series) -> list[pl.Series]:
    frame = pl.DataFrame({"rank": ranks.set_sorted(), **columns})
    return frame.group_by("rank", maintain_order=True).all().get_columns()[1:]


def _gaps(ends: pl.Series) -> pl.Series:
    return ends - ends.shift(fill_value=0)
