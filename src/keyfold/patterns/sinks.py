"""Where a plan's records end up: in a file, a folder of parts, a stream or memory."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO

import polars as pl

from keyfold.errors import UsageError, reporting_full_disk
from keyfold.formats.writers import EXTENSIONS, LineWriter, write_parquet
from keyfold.options import WriteOptions
from keyfold.patterns.lowering import output
from keyfold.plan.node import Node
from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.driver import Driver
from keyfold.runtime.early_output import EarlyOutput
from keyfold.runtime.parts import PartWriter
from keyfold.runtime.stage import Frames, Step, Stored
from keyfold.runtime.stats import count_records
from keyfold.storage import commit, compression
from keyfold.storage.formats import format_of
from keyfold.storage.location import WHOLE
from keyfold.types.views import Form


def frames(
    driver: Driver, plan: Node, form: Form, limit: int | None = None
) -> Generator[pl.DataFrame]:
    """The result in one or more frames."""
    with closing(driver.stream(_records(driver, plan, form, limit))) as blocks:
        yield from (block.frame() for block in blocks)


def write(driver: Driver, plan: Node, name: str, options: WriteOptions) -> None:
    if commit.is_folder(name):
        with driver.outputs.new_folder(name, options.overwrite) as committer:
            named = format_of(name) if format_of(name) != "text" else None
            _write_parts(driver, plan, committer, replace(options, format=options.format or named))
        return
    encoding = LineWriter(options.format or format_of(name), compression.by_name(name))
    if encoding.format == "parquet" and encoding.compression:
        raise UsageError("Parquet is compressed inside already. End the name in .parquet.")
    records = partial(_records, driver, plan, _form(encoding.format), options.limit)
    if not driver.distributed or commit.is_stream(name):
        with driver.outputs.new_file(name, options.overwrite) as file:
            is_staged = file.seekable() and not commit.is_stream(name)
            _write_here(driver, plan, records(), file, encoding, is_staged)
        return
    with driver.outputs.committer(name, options.overwrite) as committer:
        stored = driver.store(records())
        if not _written_by_a_task(driver, stored, committer, encoding):
            with committer.create() as file:
                _write_here(driver, plan, stored.frames(), file, encoding)


def write_stream(driver: Driver, plan: Node, stream: BinaryIO, options: WriteOptions) -> None:
    writer = LineWriter(_format(plan, options))
    with reporting_full_disk("the output"):
        records = _records(driver, plan, _form(writer.format), options.limit)
        _write_here(driver, plan, records, stream, writer)


def write_bytes(driver: Driver, pieces: Iterable[bytes], name: str, overwrite: bool) -> None:
    """For output that is no table."""
    with ExitStack() as stack:
        if commit.is_folder(name):
            committer = stack.enter_context(driver.outputs.new_folder(name, overwrite))
            file = stack.enter_context(committer.create("part-00000.txt"))
        else:
            file = stack.enter_context(driver.outputs.new_file(name, overwrite))
        codec = compression.by_name(name)
        file.writelines(map(codec.compress, chain([b""], pieces)) if codec else pieces)


def _format(plan: Node, options: WriteOptions) -> str:
    return options.format or ("text" if plan.shape == "line" else "csv")


def _form(format: str) -> Form:
    return Form.STORED if format in ("jsonl", "parquet") else Form.WRITTEN


def _records(driver: Driver, plan: Node, form: Form, limit: int | None) -> Frames:
    flow = output(plan, driver, form)
    flow = flow if limit is None else _head(driver, flow, limit)
    return flow.then(count_records("records_written"))


def _head(driver: Driver, flow: Frames, limit: int) -> Frames:
    """The flow's first rows. The tasks that would give later ones are abandoned."""
    taken = []
    with closing(driver.stream(flow)) as blocks:
        for block in blocks:
            if block.rows >= limit:
                taken.append(Block.of(block.frame().head(limit)))
                break
            taken.append(block)
            limit -= block.rows
    return Stored([taken]).frames()


def _write_here(
    driver: Driver,
    plan: Node,
    flow: Frames,
    file: BinaryIO,
    writer: LineWriter,
    is_staged: bool = False,
) -> None:
    if writer.format == "parquet":
        write_parquet([block.frame for block in driver.stream(flow)], file)
        return
    # The header waits for the first rows, so that a job that fails early writes nothing.
    header, early = writer.header(list(plan.columns.names)), None
    if is_staged:
        file.write(header)
        header, early = b"", EarlyOutput(file)
    with closing(driver.stream(flow.then(Step(partial(_encode, writer=writer))), early)) as blocks:
        for block in blocks:
            file.writelines([header, block.data()])
            file.flush()
            header = b""


def _encode(
    batches: Iterator[pl.DataFrame], context: Context, *, writer: LineWriter
) -> Iterator[bytes]:
    return map(writer.rows, batches)


def _written_by_a_task(
    driver: Driver, records: Stored, committer: commit.JobCommitter, writer: LineWriter
) -> bool:
    """Not if the records are here already, or if only this machine has the file's folder."""
    if any(block.is_remote for block in records.blocks):
        with suppress(commit.OutOfReach):
            flow = Stored([records.blocks]).frames()
            (part,) = _attempts(driver, flow, committer, writer)
            committer.accepted[WHOLE] = part.attempt
    return bool(committer.accepted)


def _write_parts(
    driver: Driver, plan: Node, committer: commit.JobCommitter, options: WriteOptions
) -> None:
    format = _format(plan, options)
    records = driver.before_writing(_records(driver, plan, _form(format), options.limit))
    attempts = _attempts(driver, records, committer, LineWriter(format))
    parts = [part for part in attempts if part.records] or attempts[:1]
    digits = max(5, len(str(len(parts) - 1)))
    for number, part in enumerate(parts):
        committer.accepted[f"part-{number:0{digits}}.{EXTENSIONS[format]}"] = part.attempt


def _attempts(
    driver: Driver, records: Frames, committer: commit.JobCommitter, writer: LineWriter
) -> list[PartFile]:
    step = Step(partial(PartWriter(committer.staging).table, writer=writer), writes=True)
    return driver.write(records.then(step))
