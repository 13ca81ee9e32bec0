"""Parquet on S3 and HDFS. Polars would fetch a whole file, and PyArrow fetches only ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate, pairwise

import polars as pl

from keyfold.formats.reader import Span
from keyfold.formats.tables import ParquetReader


class RemoteParquetReader(ParquetReader):
    """Its spans and batches are whole row groups, so none is fetched twice."""

    def _outline(self) -> tuple[dict[str, pl.DataType], int]:
        from pyarrow import parquet

        with self.file.open() as stream:
            metadata = parquet.read_metadata(stream)
        heights = (metadata.row_group(n).num_rows for n in range(metadata.num_row_groups))
        self._starts = [0, *accumulate(heights)]
        metadata.write_metadata_file(footer := BytesIO())
        return dict(pl.read_parquet_schema(footer.getvalue())), self._starts[-1]

    def spans(self, size: int) -> list[Span]:
        return [Span(*cut) for cut in self._aligned([(s.start, 0) for s in super().spans(size)])]

    def _batches(self, start: int, stop: int) -> list[tuple[int, int]]:
        return self._aligned(super()._batches(start, stop), stop)

    def _aligned(self, cuts: list[tuple[int, int]], stop: int = 0) -> list[tuple[int, int]]:
        starts = {self._starts[bisect_right(self._starts, start) - 1] for start, _ in cuts}
        return list(pairwise(sorted(starts | {stop or self.rows}))) or [(0, 0)]

    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        from pyarrow import parquet

        groups = range(bisect_left(self._starts, start), bisect_left(self._starts, stop))
        with self.file.reading(), self.file.open() as stream:
            file = parquet.ParquetFile(stream, pre_buffer=True)
            frame = pl.DataFrame(file.read_row_groups(groups, names))
            return pl.DataFrame(frame[name].cast(self.columns[name]) for name in names)
