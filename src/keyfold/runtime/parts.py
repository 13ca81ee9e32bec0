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

from keyfold.formats.columnar_writers import nanoseconds_needed, write_columnar
from keyfold.formats.writers import LineWriter
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.guesses import Guess
from keyfold.storage.commit import StagingFolder
from keyfold.storage.compression import Compression
from keyfold.storage.formats import COLUMNAR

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
                if writer.format in COLUMNAR:
                    loaders = [context.store.put(frame).frame for frame in frames]
                    fine = _in_any_part(nanoseconds_needed(writer.format, loaders), context)
                    write_columnar(writer.format, loaders, file, fine)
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


def _in_any_part(needs_nanoseconds: dict[str, bool], context: Context) -> set[str]:
    """Readers take the types of all parts from the first. So if one part needs nanoseconds,
    those that were written without are written again."""
    columns = set()
    for name, needed in needs_nanoseconds.items():
        slot, own = ("nanoseconds", name), Guess(int(needed), final=needed)
        guess = context.outcome.guesses[slot] = max(own, context.guesses.get(slot, own))
        if guess.rung:
            columns.add(name)
    return columns


def _counted(batches: Iterator[B], records: Callable[[B], int], part: PartFile) -> Iterator[B]:
    for batch in batches:
        part.records += records(batch)
        yield batch
