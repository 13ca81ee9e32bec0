"""Some fields of each text, as `str.split` gives them. The CSV parser finds them twice as fast."""

import re
from collections.abc import Callable, Set

import polars as pl


def cut(texts: pl.Series, separator: str, indexes: Set[int]) -> pl.Series:
    """A struct with a field for each index, which is null where a text is too short."""
    fields = texts.str.split_exact(separator, max(indexes)).struct.unnest()
    return pl.DataFrame({str(index): fields.to_series(index) for index in indexes}).to_struct()


def cut_lines(
    lines: bytes, texts: Callable[[], pl.Series], separator: str, indexes: Set[int]
) -> pl.Series:
    """The same, from the bytes that were read. The texts are made only if a field is in doubt."""
    # The parser skips blank lines at the start, and takes its width from the first line.
    first = lines[: lines.find(b"\n") + 1]
    if not re.fullmatch(r"[\t -~]", separator) or first.count(separator.encode()) < max(
        1, *indexes
    ):
        return cut(texts(), separator, indexes)
    fields = (
        pl.scan_csv(
            lines,
            has_header=False,
            separator=separator,
            quote_char=None,
            schema=dict.fromkeys(map(str, range(max(indexes) + 1)), pl.String),
            extra_columns="ignore",
        )
        .select(map(str, indexes))
        .collect()
    )
    if any(field.has_nulls() for field in fields):  # empty or absent: the parser doesn't tell
        doubts = fields.select(pl.any_horizontal(pl.all().is_null())).to_series().arg_true()
        exact = cut(texts().gather(doubts), separator, indexes).struct.unnest()
        fields = pl.DataFrame([field.scatter(doubts, exact[field.name]) for field in fields])
    return fields.to_struct()
