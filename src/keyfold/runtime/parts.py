"""The part writer: how tasks write the files of an output.

A task writes an attempt in the staging folder, and notes it in its outcome. The driver sees only
accepted outcomes, so the files of a task that failed or ran twice never become output.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, TypeVar

import polars as pl

from keyfold.formats.writers import LineWriter, write_parquet
from keyfold.runtime.context import Context, PartFile
from keyfold.storage.commit import StagingFolder
from keyfold.storage.compression import Compression

B = TypeVar("B")


@dataclass(frozen=True)
class PartWriter:
    """`table` and `lines` are steps that write a task's batches to one file, and yield nothing."""

    staging: StagingFolder

    @contextmanager
    def create(self, part: PartFile, context: Context) -> Iterator[BinaryIO]:
        with self.staging.attempt() as (part.attempt, file):
            yield file
        context.outcome.written.append(part)

    def table(
        self, frames: Iterator[pl.DataFrame], context: Context, *, writer: LineWriter
    ) -> Iterator[bytes]:
        """Without a frame there are no columns, and so there is no file."""
        if (first := next(frames, None)) is not None:
            frames = _counted(chain([first], frames), len, part := PartFile())
            with self.create(part, context) as file:
                if writer.format == "parquet":
                    write_parquet([context.store.put(frame).frame for frame in frames], file)
                else:
                    file.writelines(chain([writer.header(first.columns)], map(writer.rows, frames)))
        yield from ()

    def lines(
        self, batches: Iterator[bytes], context: Context, *, compression: Compression | None
    ) -> Iterator[bytes]:
        batches = _counted(batches, lambda data: data.count(b"\n"), part := PartFile())
        with self.create(part, context) as file:
            file.writelines(compression.compress_all(batches) if compression else batches)
        context.outcome.metrics["records_written"] += part.records
        yield from ()


def _counted(batches: Iterator[B], records: Callable[[B], int], part: PartFile) -> Iterator[B]:
    for batch in batches:
        part.records += records(batch)
        yield batch
