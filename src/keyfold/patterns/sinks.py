"""Where a plan's records end up: in a file, a folder of parts, a stream or memory."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import polars as pl

from keyfold.errors import UsageError, reporting_full_disk
from keyfold.formats.columnar_writers import nanoseconds_needed, write_columnar
from keyfold.formats.writers import LineWriter
from keyfold.options import WriteOptions
from keyfold.patterns.lowering import lower, output
from keyfold.plan.node import Node
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.driver import Driver
from keyfold.runtime.early_output import EarlyOutput
from keyfold.runtime.parts import PartWriter, accept
from keyfold.runtime.stage import Frames, Step, Stored
from keyfold.runtime.stats import count_records
from keyfold.storage import commit, compression
from keyfold.storage.formats import COLUMNAR, TYPED
from keyfold.storage.location import WHOLE
from keyfold.storage.output_formats import is_binary, output_format
from keyfold.types.views import RECORD, Form
from keyfold.wording import printable

if TYPE_CHECKING:
    from keyfold.formats.json_rows import JsonRows

_NEEDS_A_FOLDER = "--partition-by writes folders. Name a place for them, as with -o out/."


def frames(
    driver: Driver, plan: Node, form: Form, limit: int | None = None
) -> Generator[pl.DataFrame]:
    """The result in one or more frames."""
    with closing(driver.stream(_limited(output(plan, driver, form), limit))) as blocks:
        yield from (block.frame() for block in blocks)


def require_writable(driver: Driver, name: str, options: WriteOptions) -> None:
    """Before the plan is resolved, so that a wrong name wastes no work."""
    output_format(name, options.format, of_lines=True)
    name = _as_a_folder(name) if options.partition_by else name
    if commit.is_folder(name) or not commit.is_stream(name):
        driver.outputs.require_writable(name, options.overwrite)


def write(driver: Driver, plan: Node, name: str, options: WriteOptions) -> None:
    format = output_format(name, options.format, of_lines=plan.shape == "line")
    if options.partition_by:
        name = _as_a_folder(name)
    if commit.is_folder(name):
        writer = _writer(_format(plan, options) if format == "text" else format, options)
        with driver.outputs.new_folder(name, options.overwrite) as committer:
            _write_parts(driver, plan, committer, writer, options)
        return
    encoding = _writer(format, options, compression.by_name(name))
    records = partial(_records, driver, plan, encoding.format, options.limit)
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


def _as_a_folder(name: str) -> str:
    if commit.is_stream(name) and not commit.is_folder(name):
        raise UsageError(_NEEDS_A_FOLDER)
    if compression.by_name(name):
        raise UsageError(f"Can't write {printable(name)}: the parts of a folder aren't compressed.")
    return os.path.join(name, "")


def outline(plan: Node, driver: Driver, options: WriteOptions) -> Frames:
    """What `--explain` describes. It writes nothing."""
    if not options.partition_by:
        return output(plan, driver, Form.WRITTEN)
    from keyfold.patterns import partitioned

    return partitioned.outline(plan, driver, options.partition_by)


def write_stream(driver: Driver, plan: Node, stream: BinaryIO, options: WriteOptions) -> None:
    if options.partition_by:
        raise UsageError(_NEEDS_A_FOLDER)
    writer = _writer(_format(plan, options), options)
    with reporting_full_disk("the output"):
        records = _records(driver, plan, writer.format, options.limit)
        _write_here(driver, plan, records, stream, writer)


def write_bytes(driver: Driver, pieces: Iterable[bytes], name: str, overwrite: bool) -> None:
    """For output that is no table."""
    if is_binary(name):
        raise UsageError(f"Can't write {printable(name)}: this output is text. End it in .txt.")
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


def _writer(
    format: str, options: WriteOptions, codec: compression.Compression | None = None
) -> LineWriter:
    if options.escape_formulas and format not in ("csv", "tsv"):
        raise UsageError(f"--escape-formulas is for CSV and TSV, not {format}. Add --to csv.")
    return LineWriter(format, codec, options.escape_formulas)


def _records(driver: Driver, plan: Node, format: str, limit: int | None) -> Frames:
    if format == "jsonl" and plan.columns.has_records:
        from keyfold.formats.json_rows import JsonRows

        rows = JsonRows(plan.columns, Form.STORED)
        flow = lower(plan, driver, rows.views).then(Step(partial(_as_lines, rows=rows)))
    else:
        flow = output(plan, driver, Form.STORED if format in TYPED else Form.WRITTEN)
    return _limited(flow, limit)


def _as_lines(
    frames: Iterator[pl.DataFrame], context: Context, *, rows: "JsonRows"
) -> Iterator[pl.DataFrame]:
    return (rows.lines(frame).to_frame(RECORD) for frame in frames)


def _limited(flow: Frames, limit: int | None) -> Frames:
    if limit is not None:
        from keyfold.patterns.limit import first

        flow = first(flow, limit)
    return flow.then(count_records("records_written"))


def _write_here(
    driver: Driver,
    plan: Node,
    flow: Frames,
    file: BinaryIO,
    writer: LineWriter,
    is_staged: bool = False,
) -> None:
    if writer.format in COLUMNAR:
        loaders = [block.frame for block in driver.stream(flow)]
        fine = {
            name for name, needed in nanoseconds_needed(writer.format, loaders).items() if needed
        }
        write_columnar(writer.format, loaders, file, fine, driver.shares.task)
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
    return writer.pieces(batches)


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
    driver: Driver,
    plan: Node,
    committer: commit.JobCommitter,
    writer: LineWriter,
    options: WriteOptions,
) -> None:
    if options.partition_by:
        from keyfold.patterns import partitioned

        limited = partial(_limited, limit=options.limit)
        partitioned.write(plan, driver, options.partition_by, committer, writer, limited)
        return
    records = driver.before_writing(_records(driver, plan, writer.format, options.limit))
    attempts = _attempts(driver, records, committer, writer)
    parts = [part for part in attempts if part.records] or attempts[:1]
    accept(committer, parts, writer.format, renamed={})


def _attempts(
    driver: Driver, records: Frames, committer: commit.JobCommitter, writer: LineWriter
) -> list[PartFile]:
    step = Step(partial(PartWriter(committer.staging).table, writer=writer), writes=True)
    return driver.write(records.then(step))
