"""Parquet on S3 and HDFS."""

from keyfold.formats.parquet import ParquetReader

RemoteParquetReader = ParquetReader
