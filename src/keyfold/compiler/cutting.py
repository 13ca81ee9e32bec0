"""What `str.split` gives, without its lists: some fields of each text, or its tokens, counted.

The kernel takes texts as lines. Where they are the records themselves, those are the bytes that
were read, and no column of them is made.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache, cached_property

import polars as pl

from keyfold import kernel
from keyfold.compiler.ir import FLOAT, INT, Part
from keyfold.formats.lines import LineEnds, Lines
from keyfold.options import MB

_NUMBERS = {"int": INT, "float": FLOAT}
_MOST_BYTES = 128 * MB
"""A loop may have repeated a text many times, without copying it so far."""


def as_numbers(dtype: pl.DataType, texts: pl.Series) -> pl.Series:
    """Null for what Polars doesn't read, though Python might."""
    values = texts.cast(dtype, strict=False)
    if len(others := values.is_null().arg_true()):
        values.scatter(
            others, texts.gather(others).str.strip_chars(" \t").cast(dtype, strict=False)
        )
    return values


def cut(
    texts: pl.Series, separator: str | None, parts: Set[Part], lists: Callable[[], pl.Series]
) -> pl.Series:
    """A struct with a field for each part, which is null where a text is too short."""
    lines = _as_lines(texts, separator) if _kernel_splits_at(separator) else None
    if lines and (fields := cut_lines(lines, separator, False, parts)) is not None:
        return fields
    last = max(part.index for part in parts)
    first = cache(lambda: texts.str.split_exact(separator or "", last))

    def column(form: str, index: int) -> pl.Series:
        if form == "count" and separator:
            return texts.str.count_matches(separator, literal=True).cast(INT) + 1
        if form == "count":
            return lists().list.len().cast(INT)
        is_early = separator and index >= 0
        field = first().struct[index] if is_early else lists().list.get(index, null_on_oob=True)
        return field if form == "str" else as_numbers(_NUMBERS[form], field)

    return pl.DataFrame({part.name: column(*part) for part in parts}).to_struct()


def cut_lines(
    lines: bytes, separator: str | None, are_stripped: bool, parts: Set[Part]
) -> pl.Series | None:
    """The same by the kernel, unless it declines."""
    if not _kernel_splits_at(separator):
        return None
    from keyfold._kernel import cut_lines as scan

    _keep_freed_memory()
    byte, order = ord(separator) if separator else None, list(parts)
    if not (found := scan(lines, byte, are_stripped, order)):
        return None
    columns = dict(zip(order, map(pl.Series, found), strict=True))
    for part, column in columns.items():
        if part.form in _NUMBERS and column.has_nulls():  # such as 007, which the kernel leaves
            others = column.is_null().arg_true()
            texts = columns[Part("str", part.index)].gather(others)
            column.scatter(others, as_numbers(column.dtype, texts))
    return pl.DataFrame({part.name: column for part, column in columns.items()}).to_struct()


@dataclass(frozen=True)
class Tokens:
    """Those of some texts."""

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


def tokens_of(texts: pl.Series, separator: str | None) -> Tokens | None:
    lines = _as_lines(texts, separator) if _kernel_splits_at(separator) else None
    return tokens_of_lines(lines, separator, False) if lines else None


def tokens_of_lines(lines: bytes, separator: str | None, are_stripped: bool) -> Tokens | None:
    """None unless the kernel counts them."""
    if not _kernel_splits_at(separator):
        return None
    from keyfold._kernel import count_tokens

    _keep_freed_memory()
    found = count_tokens(lines, ord(separator) if separator else None, are_stripped)
    return Tokens(*map(pl.Series, found)) if found else None


@cache
def _keep_freed_memory() -> None:
    """glibc gives memory back once twice the largest buffer that it has freed is unused.

    A chunk and its columns pass that, so each batch would have to fault in all its pages again.
    This buffer is nearly the largest that counts, and is never touched.
    """
    bytes(31 * MB)


def _kernel_splits_at(separator: str | None) -> bool:
    is_a_byte = separator is None or (len(separator.encode()) == 1 and separator not in "\r\n")
    return is_a_byte and kernel.is_on()


def _as_lines(texts: pl.Series, separator: str | None) -> bytes | None:
    """None if splitting the lines would give something else."""
    if texts.has_nulls() or texts.str.len_bytes().cast(INT).sum() > _MOST_BYTES:
        return None
    lines = _joined(texts)
    if len(Lines(lines, LineEnds.LINE_FEED)) == len(texts):
        return None if separator and b"\r" in lines else lines
    return None if separator else _joined(texts.str.replace_all("\n", " ", literal=True))


def _joined(texts: pl.Series) -> bytes:
    lines: bytes = pl.concat([texts, pl.Series([""])]).str.join("\n").cast(pl.Binary).item()
    return lines
