"""What `str.split` gives, without its lists: some fields of each text, or its tokens, counted.

The kernel takes texts as lines. Where they are the records themselves, those are the bytes that
were read, and no column of them is made.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache, cached_property

import polars as pl

from keyfold import kernel
from keyfold.compiler.ir import Part
from keyfold.compiler.symbols import FLOAT, INT
from keyfold.formats.lines import LineEnds, Lines
from keyfold.options import MB

_NUMBERS = {"int": INT, "float": FLOAT}


def as_numbers(dtype: pl.DataType, texts: pl.Series) -> pl.Series:
    """Null for what Polars doesn't read, though Python might."""
    values = texts.cast(dtype, strict=False)
    if len(others := values.is_null().arg_true()):
        values.scatter(
            others, texts.gather(others).str.strip_chars(" \t").cast(dtype, strict=False)
        )
    lengths = texts.str.len_bytes()  # Python has a limit, which leading zeros can reach
    return values.set(lengths >= 100, None) if dtype == INT and (lengths >= 100).any() else values


Parts = Callable[[Part], pl.Series]
"""A text or a number is null where the split is too short."""


def cut(
    texts: pl.Series, separator: str | None, parts: Set[Part], lists: Callable[[], pl.Series]
) -> Parts:
    last = max(part.index for part in parts)
    first = cache(lambda: texts.str.split_exact(separator or "", last))

    def column(part: Part) -> pl.Series:
        form, index, text = part
        if form == "count" and separator:
            return texts.str.count_matches(separator, literal=True).cast(INT) + 1
        if form == "count":
            return lists().list.len().cast(INT)
        is_early = separator and index >= 0
        field = first().struct[index] if is_early else lists().list.get(index, null_on_oob=True)
        if form in _NUMBERS:
            return as_numbers(_NUMBERS[form], field)
        if form == "str":
            return field
        return field.is_not_null() if form == "has" else field.eq_missing(text)

    return column


def cut_lines(
    lines: bytes, separator: str | None, are_stripped: bool, parts: Set[Part]
) -> Parts | None:
    """`cut` by the kernel, or None if the kernel declines."""
    if not kernel_splits_at(separator):
        return None
    from keyfold._kernel import cut_lines as scan

    byte, order = ord(separator) if separator else None, list(parts)
    if not (found := scan(lines, byte, are_stripped, order)):
        return None
    arrays = dict(zip(order, found, strict=True))

    def column(part: Part) -> pl.Series:
        values, *texts = map(pl.Series, arrays[part])
        if texts and len(texts[0]):  # such as 007, which the kernel leaves
            values.scatter(values.is_null().arg_true(), as_numbers(values.dtype, texts[0]))
        return values

    return column


@dataclass(frozen=True)
class Tokens:
    """The tokens of some texts, counted."""

    distinct: pl.Series
    counts: pl.Series
    numbers: pl.Series
    """For each token of the texts, its place among the distinct ones."""
    lengths: pl.Series
    """The number of tokens in each text."""

    @cached_property
    def _ends(self) -> pl.Series:
        return self.lengths.cum_sum()

    def texts_with(self, distinct: pl.Series) -> pl.Series:
        return self._ends.search_sorted(self.numbers.is_in(distinct.implode()).arg_true(), "right")

    def counts_without(self, texts: pl.Series) -> pl.Series:
        ends = self._ends.gather(texts)
        spans = pl.int_ranges(ends - self.lengths.gather(texts), ends, dtype=pl.UInt32, eager=True)
        theirs = self.numbers.gather(spans.explode(empty_as_null=False))
        tokens, fewer = theirs.alias("token").value_counts()
        return self.counts.clone().scatter(tokens, self.counts.gather(tokens) - fewer)


def tokens_of_lines(lines: bytes, separator: str | None, are_stripped: bool) -> Tokens | None:
    """None unless the kernel counts them."""
    if not kernel_splits_at(separator):
        return None
    from keyfold._kernel import count_tokens

    found = count_tokens(lines, ord(separator) if separator else None, are_stripped)
    return Tokens(*map(pl.Series, found)) if found else None


def kernel_splits_at(separator: str | None) -> bool:
    is_a_byte = separator is None or (len(separator.encode()) == 1 and separator not in "\r\n")
    return is_a_byte and kernel.is_on()


def may_be_joined(texts: pl.Series) -> bool:
    """A loop may have repeated a text many times, without copying it so far."""
    return texts.str.len_bytes().cast(INT).sum() < 128 * MB


def as_lines(texts: pl.Series, at_spaces: bool) -> bytes | None:
    """None unless the kernel splits the lines as Python would split the texts."""
    if texts.has_nulls() or not may_be_joined(texts):
        return None
    lines = _joined(texts)
    if len(Lines(lines, LineEnds.LINE_FEED)) == len(texts):
        return lines if at_spaces or b"\r" not in lines else None
    return _joined(texts.str.replace_all("\n", " ", literal=True)) if at_spaces else None


def _joined(texts: pl.Series) -> bytes:
    lines: bytes = pl.concat([texts, pl.Series([""])]).str.join("\n").cast(pl.Binary).item()
    return lines
