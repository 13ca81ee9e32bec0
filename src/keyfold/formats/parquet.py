"""Parquet files on this machine."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy

import polars as pl

from keyfold.formats.reader import Reader
from keyfold.formats.tables import TableReader
from keyfold.storage.files import InputFile


class ParquetReader(TableReader):
    _bounds: Sequence[pl.Expr] = ()

    def __init__(self, file: InputFile) -> None:
        self.file, self.name = file, file.name
        with file.reading():
            self.columns, self.rows = self._outline()
        self.size = self._size_of(len(self.columns))

    def _size_of(self, width: int) -> int:
        """A split is sized by the memory it takes, which compression hides."""
        return max(self.file.size, self.rows * width * 8)

    def _outline(self) -> tuple[dict[str, pl.DataType], int]:
        return dict(self._scan().collect_schema()), self._scan().select(pl.len()).collect().item()

    def within(self, width: int, bounds: Sequence[pl.Expr]) -> Reader:
        reader = copy(self)
        reader.size, reader._bounds = self._size_of(width), bounds
        return reader

    def _may_matter(self, start: int, stop: int) -> bool:
        """Polars answers from the row groups' statistics where it can."""
        with suppress(pl.exceptions.PolarsError, OSError):  # reading will say what is wrong
            if self._bounds:
                rows = self._scan().slice(start, stop - start).filter(self._bounds)
                return bool(rows.select(pl.len()).collect().item())
        return True

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(str(self.file.path), glob=False, hive_partitioning=False)

    def fetch(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        with self.file.reading():
            return self._rows_of(self._scan(), names, start, stop)

    def _rows_of(
        self, scan: pl.LazyFrame, names: Sequence[str], start: int, stop: int
    ) -> pl.DataFrame:
        positions = [list(self.columns).index(name) for name in names]
        return scan.slice(start, stop - start).select(pl.nth(positions)).collect()
