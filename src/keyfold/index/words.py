"""From text to terms, the same way for documents and for queries.

A change here changes what stored indexes mean, so it needs a new format version.
"""

import unicodedata
from dataclasses import dataclass

import polars as pl

from keyfold.errors import UsageError

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}&&\p{L}]"
"""These scripts put no spaces between words, so each of their letters counts as one."""
_INVISIBLE = "\u00ad\u200c\u200d\u2060"
"""The soft hyphen and the joiners. They are part of a word, but not of its term."""
_LETTER = rf"[\p{{L}}\p{{N}}--{_UNSPACED}]"
WORD = rf"{_UNSPACED}[\p{{M}}\uFF9E\uFF9F]*|{_LETTER}[{_LETTER}\p{{M}}{_INVISIBLE}]*"


def words(texts: pl.Series) -> pl.DataFrame:
    """Each `word` as written, in order, with the `row` of its text."""
    is_ascii = texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    if is_ascii:  # several times as fast: the expression only has to stop at punctuation
        lists = texts.str.replace_all("[^0-9A-Za-z ]+ ?", " ").str.split(" ")
    else:
        lists = texts.str.extract_all(WORD)
    found = lists.to_frame("word").with_row_index("row").explode("word")
    return found.filter(found["word"].str.len_bytes() > 0)


def folded(words: pl.Series) -> pl.Series:
    """Normalised and case-folded. Polars only has lower case, which leaves ß and ς as they are."""
    foreign = (words.str.len_bytes() != words.str.len_chars()).arg_true()
    exact = pl.Series(list(map(_fold, words.gather(foreign))), dtype=pl.String)
    return words.str.to_lowercase().scatter(foreign, exact)


def _fold(word: str) -> str:
    plain = unicodedata.normalize("NFKC", word.translate(dict.fromkeys(map(ord, _INVISIBLE))))
    return unicodedata.normalize("NFKC", plain.casefold())


@dataclass(frozen=True)
class Analyzer:
    language: str | None = None

    def __post_init__(self) -> None:
        if self.language is not None:
            import Stemmer

            if self.language not in Stemmer.algorithms():
                raise UsageError(
                    f"There is no stemmer for {self.language!r}. "
                    f"These exist: {', '.join(Stemmer.algorithms())}."
                )

    def terms(self, words: pl.Series) -> pl.Series:
        if self.language is None:
            return folded(words)
        import Stemmer

        stemmer = Stemmer.Stemmer(self.language, maxCacheSize=0)
        return pl.Series(stemmer.stemWords(folded(words).to_list()), dtype=pl.String)
