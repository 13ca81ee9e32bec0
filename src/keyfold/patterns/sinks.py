"""Where a table ends up: in a file, a folder of parts, a stream or memory."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import polars as pl

from keyfold.errors import UsageError, needing_room
from keyfold.formats.writers import EXTENSIONS, LineWriter, write_parquet
from keyfold.options import WriteOptions
from keyfold.plan.table import Table
from keyfold.runtime.blocks import Block
from keyfold.runtime.early_output import Ahead
from keyfold.runtime.run import Runner
from keyfold.runtime.stage import Flow, Step, Stored
from keyfold.runtime.stats import tally
from keyfold.runtime.task import Context
from keyfold.storage import commit, compression
from keyfold.storage.files import format_of
from keyfold.storage.publishing import WHOLE
from keyfold.types.views import Form, keep


def frames(
    runner: Runner, table: Table, form: Form, limit: int | None = None
) -> Generator[pl.DataFrame]:
    """The table in one or more frames."""
    with closing(runner.stream(_records(runner, table, form, limit))) as blocks:
        yield from (block.frame() for block in blocks)


def write(runner: Runner, table: Table, name: str, options: WriteOptions) -> None:
    if commit.is_folder(name):
        with commit.new_folder(name, options.overwrite) as draft:
            named = format_of(name) if format_of(name) != "text" else None
            _write_parts(runner, table, draft, replace(options, format=options.format or named))
        return
    encoding = LineWriter(options.format or format_of(name), compression.by_name(name))
    if encoding.format == "parquet" and encoding.compression:
        raise UsageError("Parquet is compressed inside already. End the name in .parquet.")
    records = partial(_records, runner, table, _form(encoding.format), options.limit)
    if not runner.distributed or commit.is_stream(name):
        with commit.new_file(name, options.overwrite) as file:
            is_a_draft = file.seekable() and not commit.is_stream(name)
            _write_here(runner, table, records(), file, encoding, is_a_draft)
        return
    with commit.drafting(name, options.overwrite) as draft:
        stored = runner.store(records())
        if not _written_by_a_task(runner, stored, draft, encoding):
            with draft.create() as file:
                _write_here(runner, table, Flow(stored), file, encoding)


def write_stream(runner: Runner, table: Table, stream: BinaryIO, options: WriteOptions) -> None:
    writer = LineWriter(_format(table, options))
    with needing_room("the output"):
        records = _records(runner, table, _form(writer.format), options.limit)
        _write_here(runner, table, records, stream, writer)


def write_bytes(pieces: Iterable[bytes], name: str, overwrite: bool) -> None:
    """For output that is no table."""
    with ExitStack() as stack:
        if commit.is_folder(name):
            draft = stack.enter_context(commit.new_folder(name, overwrite))
            file = stack.enter_context(draft.create("part-00000.txt"))
        else:
            file = stack.enter_context(commit.new_file(name, overwrite))
        codec = compression.by_name(name)
        file.writelines(map(codec.compress, chain([b""], pieces)) if codec else pieces)


def _format(table: Table, options: WriteOptions) -> str:
    return options.format or ("text" if table.shape == "line" else "csv")


def _form(format: str) -> Form:
    return Form.STORED if format in ("jsonl", "parquet") else Form.WRITTEN


def _records(runner: Runner, table: Table, form: Form, limit: int | None) -> Flow:
    flow = table.output(form, _plotted(runner, table, form) if runner.options.plot else None)
    return (flow if limit is None else _head(runner, flow, limit)).then(tally("records_written"))


def _plotted(runner: Runner, table: Table, form: Form) -> Flow:
    """The job runs once, for both the picture and the output."""
    from keyfold.report import plots

    assert runner.options.plot
    if not (chart := table.chart):
        raise UsageError("--plot draws a job that ends in a summary, or in a top-k by a column.")
    drawn = {*chart.labels, *chart.values}
    with plots.new_picture(runner.options.plot) as draw:
        stored = runner.store(table.flow(drawn | set(table.columns.views(form))))
        draw(pl.concat(keep(block.frame(), drawn) for block in stored.blocks), chart)
    return Flow(stored)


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


def _write_here(
    runner: Runner,
    table: Table,
    flow: Flow,
    file: BinaryIO,
    writer: LineWriter,
    is_a_draft: bool = False,
) -> None:
    if writer.format == "parquet":
        write_parquet([block.frame for block in runner.stream(flow)], file)
        return
    # The header waits for the first rows, so that a job that fails early writes nothing.
    header, ahead = writer.header(list(table.columns.names)), None
    if is_a_draft:
        file.write(header)
        header, ahead = b"", Ahead(file)
    with closing(runner.stream(flow.then(Step(partial(_encode, writer=writer))), ahead)) as blocks:
        for block in blocks:
            file.writelines([header, block.data()])
            file.flush()
            header = b""


def _encode(
    batches: Iterator[pl.DataFrame], context: Context, *, writer: LineWriter
) -> Iterator[bytes]:
    return map(writer.rows, batches)


def _written_by_a_task(
    runner: Runner, records: Stored, draft: commit.Draft, writer: LineWriter
) -> bool:
    """Not if the records are here already, or if only this machine has the file's folder."""
    if any(block.is_elsewhere for block in records.blocks):
        with suppress(commit.OutOfReach):
            flow = Flow(Stored([records.blocks]))
            ((draft.accepted[WHOLE], _),) = _attempts(runner, flow, _Part(draft.workshop, writer))
    return bool(draft.accepted)


def _write_parts(runner: Runner, table: Table, draft: commit.Draft, options: WriteOptions) -> None:
    format = _format(table, options)
    records = runner.before_writing(_records(runner, table, _form(format), options.limit))
    attempts = _attempts(runner, records, _Part(draft.workshop, LineWriter(format)))
    parts = [name for name, rows in attempts if rows] or [attempts[0][0]]
    digits = max(5, len(str(len(parts) - 1)))
    for number, name in enumerate(parts):
        draft.accepted[f"part-{number:0{digits}}.{EXTENSIONS[format]}"] = name


def _attempts(runner: Runner, records: Flow, part: "_Part") -> list[tuple[str, int]]:
    """Each task writes a file. These are the names and rows of those whose outcomes count."""
    return runner.write(records.then(Step(part.write, writes=True)))


@dataclass(frozen=True)
class _Part:
    workshop: commit.Workshop
    writer: LineWriter

    def write(self, batches: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
        if (first := next(batches, None)) is None:
            return
        rows = 0

        def counted() -> Iterator[pl.DataFrame]:
            nonlocal rows
            for frame in chain([first], batches):
                rows += frame.height
                yield frame

        with self.workshop.attempt() as (name, file):
            if self.writer.format == "parquet":
                blocks = list(map(context.store.put, counted()))
                write_parquet([block.frame for block in blocks], file)
            else:
                file.write(self.writer.header(first.columns))
                file.writelines(map(self.writer.rows, counted()))
        context.outcome.written.append((name, rows))
        yield from ()
