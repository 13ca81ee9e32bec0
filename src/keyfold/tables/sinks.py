"""Where a table ends up: in a file, a folder of parts, a stream or memory."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from keyfold.core.blocks import Block
from keyfold.core.runner import Runner
from keyfold.core.stage import Flow, Step, Stored
from keyfold.core.stats import tally
from keyfold.core.task import Context
from keyfold.errors import UsageError, needing_room
from keyfold.formats import commit, compression
from keyfold.formats.files import format_of
from keyfold.formats.writers import EXTENSIONS, LineWriter, write_parquet
from keyfold.options import WriteOptions
from keyfold.tables.table import Form, Table


def frames(
    runner: Runner, table: Table, form: Form, limit: int | None = None
) -> Generator[pl.DataFrame]:
    """The table in one or more frames."""
    with closing(runner.stream(_records(runner, table, form, limit))) as blocks:
        yield from (block.frame() for block in blocks)


def write(runner: Runner, table: Table, name: str, options: WriteOptions) -> None:
    if commit.is_folder(name):
        with commit.new_folder(name, options.overwrite) as folder:
            named = format_of(name) if format_of(name) != "text" else None
            _write_parts(runner, table, folder, replace(options, format=options.format or named))
        return
    encoding = LineWriter(options.format or format_of(name), compression.by_name(name))
    if encoding.format == "parquet" and encoding.compression:
        raise UsageError("Parquet is compressed inside already. End the name in .parquet.")
    with commit.new_file(name, options.overwrite) as file:
        _write_one(runner, table, file, encoding, options.limit)


def write_stream(runner: Runner, table: Table, stream: BinaryIO, options: WriteOptions) -> None:
    with needing_room("the output"):
        _write_one(runner, table, stream, LineWriter(_format(table, options)), options.limit)


def write_bytes(pieces: Iterable[bytes], name: str, overwrite: bool) -> None:
    """For output that is no table."""
    with ExitStack() as stack:
        if commit.is_folder(name):
            folder = stack.enter_context(commit.new_folder(name, overwrite))
            file: BinaryIO = stack.enter_context((folder / "part-00000.txt").open("wb"))
        else:
            file = stack.enter_context(commit.new_file(name, overwrite))
        codec = compression.by_name(name)
        file.writelines(map(codec.compress, chain([b""], pieces)) if codec else pieces)


def _format(table: Table, options: WriteOptions) -> str:
    return options.format or ("text" if table.shape == "line" else "csv")


def _form(format: str) -> Form:
    return Form.STORED if format in ("jsonl", "parquet") else Form.WRITTEN


def _records(runner: Runner, table: Table, form: Form, limit: int | None) -> Flow:
    flow = table.output(form)
    return (flow if limit is None else _head(runner, flow, limit)).then(tally("records_written"))


def _head(runner: Runner, flow: Flow, limit: int) -> Flow:
    """The flow's first rows. The tasks that would give later ones are abandoned."""
    taken = []
    with closing(runner.stream(flow)) as blocks:
        for block in blocks:
            if block.rows >= limit:
                taken.append(Block.of(block.frame().head(limit)))
                break
            taken.append(block)
            limit -= block.rows
    return Flow(Stored([taken]))


def _write_one(
    runner: Runner, table: Table, file: BinaryIO, writer: LineWriter, limit: int | None
) -> None:
    flow = _records(runner, table, _form(writer.format), limit)
    if writer.format == "parquet":
        write_parquet([block.frame for block in runner.stream(flow)], file)
        return
    # The header waits for the first rows, so that a job that fails early writes nothing.
    header = writer.header(list(table.columns.names))
    with closing(runner.stream(flow.then(Step(partial(_encode, writer=writer))))) as blocks:
        for block in blocks:
            file.writelines([header, block.data()])
            file.flush()
            header = b""


def _encode(
    batches: Iterator[pl.DataFrame], context: Context, *, writer: LineWriter
) -> Iterator[bytes]:
    return map(writer.rows, batches)


def _write_parts(runner: Runner, table: Table, folder: Path, options: WriteOptions) -> None:
    """Each task writes a file under a name of its own. Only accepted ones are renamed to parts."""
    format = _format(table, options)
    records = runner.before_writing(_records(runner, table, _form(format), options.limit))
    flow = records.then(Step(_Part(folder, format).write, writes=True))
    attempts = [block.frame().row(0) for block in runner.stream(flow)]
    parts = [name for name, rows in attempts if rows] or [attempts[0][0]]
    digits = max(5, len(str(len(parts) - 1)))
    for number, name in enumerate(parts):
        (folder / name).rename(folder / f"part-{number:0{digits}}.{EXTENSIONS[format]}")


@dataclass(frozen=True)
class _Part:
    folder: Path
    format: str

    def write(self, batches: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        if (first := next(batches, None)) is None:
            return
        name, writer = f".{os.urandom(8).hex()}", LineWriter(self.format)
        rows = 0

        def counted() -> Iterator[pl.DataFrame]:
            nonlocal rows
            for frame in chain([first], batches):
                rows += frame.height
                yield frame

        with (self.folder / name).open("wb") as file:
            if self.format == "parquet":
                blocks = list(map(context.store.put, counted()))
                write_parquet([block.frame for block in blocks], file)
            else:
                file.write(writer.header(first.columns))
                file.writelines(map(writer.rows, counted()))
        yield pl.DataFrame({"name": [name], "rows": [rows]})
