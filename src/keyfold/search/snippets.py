"""The few words around a document's best match."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby
from operator import itemgetter

import polars as pl

from keyfold.options import MB
from keyfold.search.matching import Anchor
from keyfold.search.words import Analyzer

_WORDS_BEFORE, _WORDS_AFTER = 8, 16
_LONGEST_PIECE = 60
_SPACES = re.compile(r"\s+")

Snippet = list[tuple[str, bool]]
"""Pieces of text, and whether each is a match."""
Rarity = Mapping[str, float]


def snippets(
    columns: Sequence[pl.Series],
    anchors: Sequence[Anchor | None],
    rarities: Sequence[Rarity],
    analyzer: Analyzer,
) -> Iterator[Snippet]:
    """Each is around its anchor, or else around its rarest term. Each column has its own terms."""
    half = len(anchors) // 2
    if half and sum(texts.estimated_size() for texts in columns) > MB // 4:
        for rows in slice(half), slice(half, None):  # cut into words, a text takes much memory
            yield from snippets([own[rows] for own in columns], anchors[rows], rarities, analyzer)
        return
    texts = [own.to_list() for own in columns]
    words = list(map(analyzer.words, texts))
    rare = [_spellings(own, rarity, analyzer) for own, rarity in zip(words, rarities, strict=True)]
    for row, anchor in enumerate(anchors):
        text, own = "\n".join([column[row] for column in texts]), [column[row] for column in words]
        yield _snippet(text, own, anchor or _rarest(own, rare), rare)


def _spellings(lists: list[list[str]], rarity: Rarity, analyzer: Analyzer) -> Rarity:
    """The rarity of those words as written whose terms have one."""
    words = list(set[str]().union(*lists))
    terms = zip(words, analyzer.terms(words), strict=True)
    return {word: rarity[term] for word, term in terms if term in rarity}


def _rarest(columns: Sequence[list[str]], rarities: Sequence[Rarity]) -> Anchor:
    found = [
        (-rare[word], column, words.index(word))
        for column, (words, rare) in enumerate(zip(columns, rarities, strict=True))
        for word in rare.keys() & words
    ]
    return min(found)[1:] if found else (0, 0)


def _snippet(
    text: str, columns: Sequence[list[str]], anchor: Anchor, rarities: Sequence[Rarity]
) -> Snippet:
    words, starts = list(chain(*columns)), [0, *accumulate(map(len, columns))]
    middle = starts[anchor[0]] + anchor[1]
    first, stop = max(middle - _WORDS_BEFORE, 0), middle + _WORDS_AFTER + 1
    end = 0  # no word starts in a gap, so each is found in its own place
    for word in words[:first]:
        end = text.index(word, end) + len(word)
    shown = [("...", False)] * (first > 0)
    for own, rare, start in zip(columns, rarities, starts, strict=False):
        for word in own[max(first - start, 0) : max(stop - start, 0)]:
            at = text.index(word, end)
            shown += (_gap(text[end:at]), False), (_short(word), word in rare)
            end = at + len(word)
    if stop > len(words):
        shown.append((_gap(text[end:]), False))
    elif end < len(text):
        shown.append((" ...", False))
    return _joined(shown)


def _gap(text: str) -> str:
    return text if text == " " else _short(_SPACES.sub(" ", text))


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_PIECE else f"{text[:_LONGEST_PIECE]}..."


def _joined(pieces: Snippet) -> Snippet:
    runs = groupby(filter(itemgetter(0), pieces), itemgetter(1))
    joined = [("".join(map(itemgetter(0), run)), is_match) for is_match, run in runs]
    if joined:
        joined[0] = joined[0][0].lstrip(), joined[0][1]
        joined[-1] = joined[-1][0].rstrip(), joined[-1][1]
    return joined
