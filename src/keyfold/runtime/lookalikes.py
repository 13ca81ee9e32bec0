"""Keys that look alike and yet differ, such as `Oslo` and `OSLO`.

Two of them may never meet in one task. So tasks send samples of their keys to the driver.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import polars as pl

from keyfold.runtime.blocks import detached
from keyfold.types.kinds import Cells, FixedPoint
from keyfold.types.numerals import Notation
from keyfold.warning import warn
from keyfold.wording import excerpt

MOST_KEYS, _FEWEST_KEYS = 50_000, 100
_LONGEST_KEY = 200
_INVISIBLE = r"\x1b\[[0-9;]*m|[\p{Cc}\p{Cf}--\s]"
"""A terminal's colour code, or a character such as NUL or the zero-width space."""


class _Difference(NamedTuple):
    noun: str
    without: Callable[[pl.Series], pl.Series]
    advice: str
    """An expression that does away with it."""


def _normalized(keys: pl.Series, form: Literal["NFC", "NFKC"]) -> pl.Series:
    is_ascii = keys.str.len_bytes().sum() == keys.str.len_chars().sum()  # which saves much time
    return keys if is_ascii else keys.str.normalize(form)


def _plain_numbers(keys: pl.Series) -> pl.Series:
    """Each number in one spelling. A comma counts only where it must be decimal."""
    numbers = FixedPoint(places=12, padded=True).parse(Cells(keys, Notation.EITHER))
    return numbers.cast(pl.String).fill_null(keys)


_IN_TEXT = (
    _Difference("spaces around them", lambda keys: keys.str.strip_chars(), "trim(COLUMN)"),
    _Difference(
        "invisible characters",
        lambda keys: keys.str.replace_all(_INVISIBLE, ""),
        f"regexp_replace(COLUMN, '{_INVISIBLE}', '', 'g')",
    ),
    _Difference(
        "how their accents are encoded",
        lambda keys: _normalized(keys, "NFC"),
        "normalize(COLUMN, NFC)",
    ),
    _Difference(
        "the width or form of their characters",
        lambda keys: _normalized(keys, "NFKC"),
        "normalize(COLUMN, NFKC)",
    ),
    _Difference("letter case", lambda keys: keys.str.to_uppercase(), "upper(COLUMN)"),
    _Difference("a final period", lambda keys: keys.str.strip_suffix("."), "rtrim(COLUMN, '.')"),
)
_IN_NUMBERS = _Difference("how the number is spelled", _plain_numbers, "")


class KeySample(NamedTuple):
    """Some keys of a summary, or of one input of a join."""

    names: tuple[str, ...]
    """The key's column in each input. A summary has one."""
    input: int
    keys: pl.Series
    is_text: bool
    """Whether they are compared as they are written."""

    @classmethod
    def of(cls, names: tuple[str, ...], input: int, keys: pl.Series, is_text: bool) -> "KeySample":
        short = keys.filter(keys.str.len_bytes() <= _LONGEST_KEY)
        return cls(names, input, detached(short.to_frame("key")).to_series(), is_text)


def for_the_driver(samples: Sequence[KeySample], task: int) -> list[KeySample]:
    """One for each column. Later tasks send fewer keys, since the driver soon has enough."""
    merged, most = dict[object, KeySample](), 2 * MOST_KEYS // (task + 1)
    for sample in samples:
        known = merged.setdefault((sample.names, sample.input), sample)
        if known is not sample and len(known.keys) < most:
            keys = pl.concat([known.keys, sample.keys])
            merged[sample.names, sample.input] = sample._replace(keys=keys)
    return [
        KeySample.of(s.names, s.input, s.keys.head(most), s.is_text) if len(s.keys) > most else s
        for s in merged.values()
        if most >= _FEWEST_KEYS
    ]


class Lookalikes:
    def __init__(self) -> None:
        self._samples = defaultdict[tuple[str, ...], dict[int, KeySample]](dict)

    def add(self, samples: Sequence[KeySample]) -> None:
        for sample in samples:
            known = self._samples[sample.names].setdefault(sample.input, sample)
            if known is not sample and len(known.keys) < MOST_KEYS:
                keys = pl.concat([known.keys, sample.keys])
                self._samples[sample.names][sample.input] = sample._replace(keys=keys)

    def warn(self) -> None:
        for names, samples in self._samples.items():
            if len(names) == 1:
                _warn_of_twins(samples[0])
            elif first := samples.pop(0, None):
                for other in samples.values():
                    _warn_of_near_misses(first, other)


def _warn_of_twins(sample: KeySample) -> None:
    """A summary warns of spaces by itself, since one such key is enough for that."""
    keys = _by_likeness(sample.keys.str.strip_chars().unique(), _IN_TEXT[1:])
    if len(twins := keys.filter(pl.col("likeness").is_duplicated()).sort("likeness", "key")):
        one, other = twins["key"].head(2)
        difference = _difference(one, other)
        warn(
            f"Some values of {sample.names[0]!r} differ only in {difference.noun}, and so are "
            f"other keys: {_shown(one, other)}.\n"
            f'To make them one, add --with "COLUMN={difference.advice}".'
        )


def _warn_of_near_misses(left: KeySample, right: KeySample) -> None:
    if not (left.is_text or right.is_text):
        return
    ours, theirs = (_by_likeness(s.keys.unique(), (*_IN_TEXT, _IN_NUMBERS)) for s in (left, right))
    misses = pl.concat(
        [
            ours.join(theirs, on="key", how="anti").join(theirs.unique("likeness"), on="likeness"),
            ours.unique("likeness").join(theirs.join(ours, on="key", how="anti"), on="likeness"),
        ]
    )
    if len(misses):
        one, other = misses.select("key", "key_right").sort(pl.all()).row(0)
        difference = _difference(one, other)
        advice = (
            f'add --with "COLUMN={difference.advice}"'
            if difference.advice
            else "use --type COLUMN=int or --type COLUMN=float"
        )
        warn(
            f"Some values of {left.names[0]!r} don't match in the join, but differ only in "
            f"{difference.noun}: {_shown(one, other)}.\nTo match them, {advice}."
        )


def _by_likeness(keys: pl.Series, differences: Sequence[_Difference]) -> pl.DataFrame:
    likeness = keys
    for difference in differences:
        likeness = difference.without(likeness)
    return pl.DataFrame({"key": keys, "likeness": likeness})


def _difference(one: str, other: str) -> _Difference:
    """The last that must be ignored for the two to be equal."""
    pair = pl.Series([one, other])
    for difference in _IN_TEXT:
        if (pair := difference.without(pair)).n_unique() == 1:
            return difference
    return _IN_NUMBERS


def _shown(*keys: str) -> str:
    return " and ".join(excerpt(repr(key)) for key in keys)
