"""Frames as the bytes of each output format that is made of lines."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

import polars as pl

from keyfold.options import MB
from keyfold.storage.compression import Compression
from keyfold.types.far_dates import has_far_dates
from keyfold.types.nested import leaves, with_leaves
from keyfold.types.objects import as_text, exact_values, naming_the_row, to_json
from keyfold.types.rowwise import without_scalars
from keyfold.types.views import RECORD, frame_of

_ENCODED_AT_A_TIME = 4 * MB
_FORMULA = r"^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r]"
_NUMBER = r"^ *[+-][0-9.,' ]*[0-9]\.?(?:[eE][+-]?[0-9]+)? *%?$"


class LineWriter(NamedTuple):
    """Any format that is made of lines. Its pieces are encoded apart and joined end to end."""

    format: str
    compression: Compression | None = None
    escape_formulas: bool = False

    def header(self, names: list[str]) -> bytes:
        if self.format not in ("csv", "tsv") or not names:
            return self._compressed(b"")
        return _header(self, tuple(names))

    def rows(self, frame: pl.DataFrame) -> bytes:
        with naming_the_row(frame):
            return self._encoded(frame)

    def pieces(self, frames: Iterable[pl.DataFrame]) -> Iterator[bytes]:
        """Their rows, a few at a time: Polars' writers take several times what they are given."""
        for frame in frames:
            rows = frame.height * _ENCODED_AT_A_TIME // (int(frame.estimated_size()) + 1)
            yield from map(
                self.rows, frame.iter_slices(rows or 1) if rows < len(frame) else [frame]
            )

    def _encoded(self, frame: pl.DataFrame) -> bytes:
        buffer = BytesIO()
        if frame.columns == [RECORD] or (self.format == "text" and frame.width == 1):
            return self._compressed(with_line_ends(as_text(frame.to_series())))
        if self.format == "jsonl":
            _write_jsonl(frame, buffer)
        elif self.format == "text":
            lines = pl.concat_str(pl.all().fill_null(""), separator="\t")
            pl.DataFrame([*map(as_text, frame)]).select(lines).write_csv(
                buffer, include_header=False, quote_style="never"
            )
        elif frame.width:
            frame = pl.DataFrame([*map(_as_no_formula, frame)]) if self.escape_formulas else frame
            _write_delimited(frame, "\t" if self.format == "tsv" else ",", buffer)
        return self._compressed(buffer.getvalue())

    def _compressed(self, data: bytes) -> bytes:
        return self.compression.compress(data) if self.compression else data


@lru_cache(maxsize=1)  # Polars takes as long over it as over the rest of a small part
def _header(writer: LineWriter, names: tuple[str, ...]) -> bytes:
    return writer.rows(pl.DataFrame([[name] for name in names], orient="col"))


def with_line_ends(lines: pl.Series) -> bytes:
    """A missing line is empty. A long one comes with at most one other."""
    if len(lines) <= 2:  # Polars' writer would copy it four times
        return b"\n".join([*(line or b"" for line in lines.cast(pl.Binary).to_list()), b""])
    lines.to_frame().write_csv(buffer := BytesIO(), include_header=False, quote_style="never")
    return buffer.getvalue()


def _as_no_formula(column: pl.Series) -> pl.Series:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    if column.dtype.is_numeric():
        return column
    text = as_text(column)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return text.zip_with(~runs, "'" + text)


def _write_delimited(frame: pl.DataFrame, delimiter: str, buffer: BytesIO) -> None:
    columns = [column if column.dtype.is_numeric() else as_text(column) for column in frame]
    if all(column.has_nulls() for column in columns):
        # A reader skips a row of bare delimiters as blank. Polars quotes empty text: `"",,`.
        empty = pl.DataFrame(columns).select(pl.all_horizontal(pl.all().is_null())).to_series()
        columns[0] = as_text(columns[0]).set(empty, "")
    rows = without_scalars(pl.DataFrame(columns))
    rows.write_csv(buffer, include_header=False, separator=delimiter)


def _write_jsonl(frame: pl.DataFrame, buffer: BytesIO) -> None:
    if all(_polars_writes_json(column) for column in frame):
        plain = (as_text(column) if column.dtype.is_temporal() else column for column in frame)
        frame_of({column.name: column for column in plain}, frame.height).write_ndjson(buffer)
    else:
        fields = (pl.lit(f"{to_json(each.name)}:") + pl.lit(json_values(each)) for each in frame)
        lines = pl.select("{" + pl.concat_str(fields, separator=",") + "}")
        lines.write_csv(buffer, include_header=False, quote_style="never")


def _polars_writes_json(column: pl.Series) -> bool:
    """It panics on bytes and infinite dates, writes infinity as null, and quotes decimals.

    It also refuses a map whose keys aren't text.
    """
    if column.dtype.is_float():
        return not column.is_infinite().any()
    is_plain = not re.search(r"Binary|Decimal|Map\((?!String)", str(column.dtype))
    return is_plain and not has_far_dates(column)


def json_values(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.fill_nan(None)
    values = exact_values(as_text(column) if column.dtype.is_temporal() else column)
    return pl.Series(list(map(to_json, values)), dtype=pl.String)


def portable(column: pl.Series) -> pl.Series:
    """Other tools can't read 128-bit integers from Parquet or Arrow, but they can read decimals."""
    return with_leaves(column, _as_decimals) if pl.Int128 in leaves(column.dtype) else column


def _as_decimals(column: pl.Series) -> pl.Series:
    return column.cast(pl.Decimal(38, 0)) if column.dtype == pl.Int128 else column
