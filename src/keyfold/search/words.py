"""From text to terms, the same way for documents and for queries.

A change here changes what stored indexes mean, so it needs a new format version.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
import Stemmer

from keyfold.errors import UsageError

_UNSPACED = r"[\p{Han}[\p{Hiragana}\p{Katakana}&&\p{L}]]"
"""These scripts put no spaces between words, so each of their letters counts as one."""
_LETTER = rf"[\p{{L}}\p{{N}}--{_UNSPACED}]"
_JOINERS = "\u00ad\u200c\u200d\u2060"
_ONLY_FOR_LOOKS = re.compile(f"[{_JOINERS}\u0640\ufe00-\ufe0f\U000e0100-\U000e01ef]|(?<=i)\u0307")
"""Part of a word but not of its term: soft hyphens, joiners, tatweel, variation selectors, and
the second dot that a capital I with a dot folds to."""

WORD = rf"{_UNSPACED}[\p{{M}}\uFF9E\uFF9F]*|{_LETTER}[{_LETTER}\p{{M}}{_JOINERS}]*"
GAP = r"[^\p{L}\p{N}\p{Han}]"
"""A character that starts no word."""
_COMMON_GAP = re.compile(rb"[\s,.;:]|\Z|" + "\N{IDEOGRAPHIC FULL STOP}".encode())


def words(texts: pl.Series) -> pl.DataFrame:
    """Each `word` as written, in order, with the `row` of its text."""
    is_ascii = texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    if is_ascii:  # several times as fast: the expression only has to stop at punctuation
        lists = texts.str.replace_all("[^0-9A-Za-z ]+ ?", " ").str.split(" ")
    else:
        lists = texts.str.extract_all(WORD)
    found = lists.to_frame("word").with_row_index("row").explode("word")
    return found.filter(found["word"].str.len_bytes() > 0)


def pieces(text: pl.Series, size: int) -> Iterator[pl.Series]:
    """One long text in pieces of about so many bytes, with no word cut in two."""
    data, start = text.cast(pl.Binary)[0], 0
    while start < len(data) and (gap := _COMMON_GAP.search(data, start + size)):
        yield pl.Series([data[start : gap.end()].decode()])
        start = gap.end()


@dataclass(frozen=True)
class Analyzer:
    language: str | None = None

    def __post_init__(self) -> None:
        if self.language not in (None, *Stemmer.algorithms()):
            raise UsageError(
                f"There is no stemmer for {self.language!r}. "
                f"These exist: {', '.join(Stemmer.algorithms())}."
            )

    def folded(self, words: pl.Series) -> pl.Series:
        """Normalised and case-folded. Polars only has lower case, which is enough for ASCII."""
        if self.language == "turkish":
            words = words.str.normalize("NFC").str.replace_all("I", "\u0131", literal=True)
        others = (words.str.len_bytes() != words.str.len_chars()).arg_true()
        exact = pl.Series(list(map(_fold, words.gather(others))), dtype=pl.String)
        return words.str.to_lowercase().scatter(others, exact)

    def terms(self, words: pl.Series) -> pl.Series:
        if self.language is None:
            return self.folded(words)
        stemmer = Stemmer.Stemmer(self.language, maxCacheSize=0)
        return pl.Series(stemmer.stemWords(self.folded(words).to_list()), dtype=pl.String)


def _fold(word: str) -> str:
    folded = unicodedata.normalize("NFKC", word).casefold()
    return unicodedata.normalize("NFKC", _ONLY_FOR_LOOKS.sub("", folded))
