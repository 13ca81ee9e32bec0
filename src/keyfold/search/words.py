"""From text to terms, the same way for documents and for queries.

A change here changes what stored indexes mean. So it needs a new setting of the `Analyzer`, which
the manifest records.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from keyfold.errors import UsageError

_JOINERS = "\u00ad\u200c\u200d\u2060"
_ONLY_FOR_LOOKS = re.compile(f"[{_JOINERS}\u0640\ufe00-\ufe0f\U000e0100-\U000e01ef]|(?<=i)\u0307")
"""Part of a word but not of its term: soft hyphens, joiners, tatweel, variation selectors, and
the second dot that a capital I with a dot folds to."""
_ACCENTS = re.compile("(?!(?<=\u0438)\u0306)[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
"""Those of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic. Cyrillic's short
i keeps its mark, which the stemmers need. In other scripts, a mark is part of the spelling."""
_UNACCENTED = str.maketrans("øłđħ\u0131", "oldhi") | str.maketrans({"æ": "ae", "œ": "oe"})
"""Letters that Unicode doesn't take apart."""
_ASCII_WORD = re.compile("[0-9A-Za-z]+")
_COMMON_GAP = re.compile(rb"[\s,.;:]|\Z|" + "\N{IDEOGRAPHIC FULL STOP}".encode())


class CharacterClasses(NamedTuple):
    """As regular expressions. A word is a syllable and its marks, or a letter and what follows."""

    syllable: str
    after_syllable: str
    letter: str
    after_letter: str


@dataclass(frozen=True)
class Analyzer:
    language: str | None = None
    fold_accents: bool = False
    hangul_syllables: bool = True
    """Whether each is a word, so that a Korean noun is found whatever particle follows it."""

    def __post_init__(self) -> None:
        if self.language is None:
            return
        from snowballstemmer import algorithms

        if self.language not in algorithms():
            raise UsageError(
                f"There is no stemmer for {self.language!r}. "
                f"These exist: {', '.join(algorithms())}."
            )

    @cached_property
    def classes(self) -> CharacterClasses:
        """Chinese and Japanese put no spaces between words, so each character counts as one."""
        scripts, marks = r"\p{Hiragana}\p{Katakana}", r"\p{M}\uFF9E\uFF9F"
        if self.hangul_syllables:  # macOS spells a syllable as its consonants and its vowel
            scripts, marks = rf"{scripts}\p{{Hangul}}", rf"{marks}\u1160-\u11FF\uD7B0-\uD7FB"
        syllable = rf"[\p{{Han}}[{scripts}&&\p{{L}}]]"
        letter = rf"[\p{{L}}\p{{N}}--{syllable}]"
        return CharacterClasses(syllable, f"[{marks}]", letter, rf"[{letter}\p{{M}}{_JOINERS}]")

    def words(self, texts: list[str]) -> list[list[str]]:
        """For each text, its words as written."""
        if all(map(str.isascii, texts)):  # a call to Polars costs more than a query's few texts
            return list(map(_ASCII_WORD.findall, texts))
        return self.words_of_many(pl.Series(texts, dtype=pl.String)).to_list()

    def words_of_many(self, texts: pl.Series) -> pl.Series:
        return texts.str.extract_all("{}{}*|{}{}*".format(*self.classes))

    def folded(self, word: str) -> str:
        if self.language == "turkish":
            word = unicodedata.normalize("NFC", word).replace("I", "\u0131")
        if word.isascii():
            return word.lower()
        word = _ONLY_FOR_LOOKS.sub("", unicodedata.normalize("NFKC", word).casefold())
        if self.fold_accents:
            word = _ACCENTS.sub("", unicodedata.normalize("NFKD", word)).translate(_UNACCENTED)
        return unicodedata.normalize("NFKC", word)

    def terms(self, words: list[str]) -> list[str]:
        is_plain = self.language != "turkish" and all(map(str.isascii, words))
        folded = list(map(str.lower if is_plain else self.folded, words))
        if self.language is None:
            return folded
        import snowballstemmer  # it uses PyStemmer, which is in C, where that is installed

        stemmer = snowballstemmer.stemmer(self.language)
        stemmer.maxCacheSize = 0  # the words are distinct
        return list(stemmer.stemWords(folded))

    def terms_of_many(self, words: pl.Series) -> pl.Series:
        """As `terms`. Polars only has lower case, which is enough for ASCII without stemming."""
        if self.language:
            return pl.Series(self.terms(words.to_list()), dtype=pl.String)
        others = (words.str.len_bytes() != words.str.len_chars()).arg_true()
        exact = pl.Series(self.terms(words.gather(others).to_list()), dtype=pl.String)
        return words.str.to_lowercase().scatter(others, exact)


def pieces(text: pl.Series, size: int) -> Iterator[pl.Series]:
    """One long text in pieces of about so many bytes, with no word cut in two."""
    data, start = text.cast(pl.Binary)[0], 0
    while start < len(data) and (gap := _COMMON_GAP.search(data, start + size)):
        yield pl.Series([data[start : gap.end()].decode()])
        start = gap.end()
