"""The few words around a document's best match."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import polars as pl

from keyfold.options import MB
from keyfold.search.words import GAP, WORD, Analyzer

_WORDS_BEFORE, _WORDS_AFTER = 8, 16
_LONGEST_PIECE = 60

Snippet = list[tuple[str, bool]]
"""Pieces of text, and whether each is a match."""


def snippets(
    texts: pl.Series, anchors: Sequence[int | None], rarity: Mapping[str, float], analyzer: Analyzer
) -> Iterator[Snippet]:
    """Each is around its anchor, which is a word's position, or else around its rarest term."""
    if len(texts) > 1 and texts.estimated_size() > MB:  # cut into words, a text takes much memory
        for row in range(len(texts)):
            yield from snippets(texts.slice(row, 1), anchors[row : row + 1], rarity, analyzer)
        return
    # Words, each with the gap before it. Only the end of a text can give a gap alone.
    pieces = texts.str.extract_all(f"{GAP}*(?:{WORD})|{GAP}+")
    rows = pieces.to_frame("piece").with_row_index("text").explode("piece")
    rows = rows.with_columns(word=pl.col("piece").str.replace(f"^{GAP}+", ""))
    distinct = rows["word"].unique()
    rare = {
        w: rarity[t] for w, t in zip(distinct, analyzer.terms(distinct), strict=True) if t in rarity
    }
    weights = rows["word"].replace_strict(rare, default=0.0, return_dtype=pl.Float64)
    start = 0
    for length, anchor in zip(pieces.list.len(), anchors, strict=True):
        middle = (weights.slice(start, length).arg_max() or 0) if anchor is None else anchor
        first, stop = max(middle - _WORDS_BEFORE, 0), min(middle + _WORDS_AFTER + 1, length)
        shown = [("...", False)] * (first > 0)
        for _, piece, word in rows.slice(start + first, stop - first).iter_rows():
            gap = re.sub(r"\s+", " ", piece.removesuffix(word))
            shown += [(_short(gap), False), (_short(word), word in rare)]
        yield _joined(shown + [(" ...", False)] * (stop < length))
        start += length


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_PIECE else f"{text[:_LONGEST_PIECE]}..."


def _joined(pieces: Snippet) -> Snippet:
    runs = groupby((piece for piece in pieces if piece[0]), lambda piece: piece[1])
    joined = [("".join(text for text, _ in run), is_match) for is_match, run in runs]
    if joined:
        joined[0] = joined[0][0].lstrip(), joined[0][1]
        joined[-1] = joined[-1][0].rstrip(), joined[-1][1]
    return joined
