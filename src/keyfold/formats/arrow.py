"""Arrow IPC files, also known as Feather."""

import polars as pl

from keyfold.formats.parquet import ParquetReader


class ArrowReader(ParquetReader):
    def _scan(self) -> pl.LazyFrame:
        with self.file.open() as stream:
            return pl.read_ipc(stream.read()).lazy()
