"""The part writer: how tasks write the files of an output.

A task writes an attempt in the staging folder, and notes it in its outcome. The driver sees only
accepted outcomes, so the files of a task that failed or ran twice never become output.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, TypeVar

import polars as pl

from keyfold.formats.columnar_writers import nanoseconds_needed, write_columnar
from keyfold.formats.writers import LineWriter
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.guesses import Guess
from keyfold.runtime.parsing import raised_guess
from keyfold.storage.commit import JobCommitter, StagingFolder
from keyfold.storage.compression import Compression
from keyfold.storage.formats import COLUMNAR, EXTENSIONS

B = TypeVar("B")


@dataclass(kw_only=True)
class PartInFolder(PartFile):
    folder: str
    """Within the output, such as `year=2024/month=1`."""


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
        self.write_table(frames, PartFile(), writer, context)
        yield from ()

    def write_table(
        self, frames: Iterator[pl.DataFrame], part: PartFile, writer: LineWriter, context: Context
    ) -> None:
        frames = _counted(frames, len, part)
        if (first := next(frames, None)) is None:
            return
        with self.create(part, context) as file:
            if writer.format in COLUMNAR:
                loaders = [lambda: first, *(context.store.put(frame).frame for frame in frames)]
                fine = _in_any_part(nanoseconds_needed(writer.format, loaders), context)
                write_columnar(writer.format, loaders, file, fine, context.settings.memory_budget)
            else:
                file.write(writer.header(first.columns))
                file.writelines(writer.pieces(chain([first], frames)))

    def lines(
        self, batches: Iterator[bytes], context: Context, *, compression: Compression | None
    ) -> Iterator[bytes]:
        batches = _counted(batches, lambda data: data.count(b"\n"), part := PartFile())
        with self.create(part, context) as file:
            file.writelines(compression.compress_all(batches) if compression else batches)
        context.outcome.metrics["records_written"] += part.records
        yield from ()


def accept(
    committer: JobCommitter, parts: Iterable[PartFile], format: str, renamed: Mapping[str, str]
) -> None:
    """Number the parts of each folder in their order. Some folders may have been `renamed`."""
    by_folder = defaultdict[str, list[PartFile]](list)
    for part in parts:
        levels = part.folder.split("/") if isinstance(part, PartInFolder) else []
        by_folder["".join(f"{renamed.get(level, level)}/" for level in levels)].append(part)
    for folder, own in by_folder.items():
        digits = max(5, len(str(len(own) - 1)))
        for number, part in enumerate(own):
            name = f"{folder}part-{number:0{digits}}{EXTENSIONS[format][0]}"
            committer.accepted[name] = part.attempt


def _in_any_part(needs_nanoseconds: dict[str, bool], context: Context) -> set[str]:
    """Readers take the types of all parts from the first. So if one part needs nanoseconds,
    those that were written without are written again."""
    return {
        name
        for name, needed in needs_nanoseconds.items()
        if raised_guess(context, ("nanoseconds", name), Guess(int(needed), final=needed))
    }


def _counted(batches: Iterator[B], records: Callable[[B], int], part: PartFile) -> Iterator[B]:
    for batch in batches:
        part.records += records(batch)
        yield batch
