"""Parquet on S3 and HDFS. Polars would fetch a whole file, so it gets a copy that has gaps."""

import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import accumulate, pairwise
from typing import Any

import polars as pl

from keyfold.formats.parquet import ParquetReader
from keyfold.formats.reader import Span

_MAGIC, _END = b"PAR1", 8
"""A file ends with its footer's length, and the magic."""


class RemoteParquetReader(ParquetReader):
    """Its spans and batches are whole row groups, so none is fetched twice."""

    def _outline(self) -> tuple[dict[str, pl.DataType], int]:
        footer = self._footer()
        self._starts = [0, *accumulate(group.num_rows for group in _row_groups(footer))]
        return dict(pl.read_parquet_schema(_MAGIC + footer)), self._starts[-1]

    def spans(self, size: int) -> list[Span]:
        starts = (span.start for span in super().spans(size))
        return [Span(*cut) for cut in self._aligned(starts, self.rows)]

    def _may_matter(self, start: int, stop: int) -> bool:
        return True  # Polars can't ask the file

    def _batches(self, start: int, stop: int) -> list[tuple[int, int]]:
        return self._aligned((first for first, _ in super()._batches(start, stop)), stop)

    def _aligned(self, rows: Iterator[int], stop: int) -> list[tuple[int, int]]:
        starts = {self._starts[bisect_right(self._starts, row) - 1] for row in rows}
        return list(pairwise(sorted(starts | {stop}))) or [(0, 0)]

    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        groups = slice(bisect_left(self._starts, start), bisect_left(self._starts, stop))
        with self.file.reading(), self.file.open() as stream, tempfile.TemporaryFile() as copy:
            copy.write(_MAGIC)
            copy.seek(self.file.size - len(footer := self._footer()))
            copy.write(footer)
            for offset, length in _ranges(_row_groups(footer)[groups], names):
                stream.seek(offset)
                copy.seek(offset)
                copy.write(stream.read(length))
            copy.seek(0)
            return self._rows_of(pl.scan_parquet(copy), names, start, stop)

    def _footer(self) -> bytes:
        with self.file.open() as stream:
            stream.seek(max(self.file.size - _END, 0))
            length = int.from_bytes(stream.read(4), "little") + _END
            if stream.read(4) != _MAGIC or length > self.file.size:
                raise ValueError("it doesn't end as a Parquet file does")
            stream.seek(self.file.size - length)
            return stream.read(length)


def _row_groups(footer: bytes) -> list[Any]:
    from pyarrow import parquet

    metadata = parquet.read_metadata(BytesIO(_MAGIC + footer))
    return list(map(metadata.row_group, range(metadata.num_row_groups)))


def _ranges(groups: Sequence[Any], names: Sequence[str]) -> list[tuple[int, int]]:
    """Those that touch are fetched as one."""
    ranges: list[tuple[int, int]] = []
    for chunk in (group.column(n) for group in groups for n in range(group.num_columns)):
        if f"{chunk.path_in_schema}.".startswith(tuple(f"{name}." for name in names)):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            end = start + chunk.total_compressed_size
            if ranges and sum(ranges[-1]) == start:
                start, _ = ranges.pop()
            ranges.append((start, end - start))
    return ranges
