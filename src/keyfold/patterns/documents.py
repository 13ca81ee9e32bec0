"""What gets indexed: a flow of frames with an `id` and texts, from files or from a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.errors import UsageError
from keyfold.formats.documents import is_asset, is_web_page, text_of
from keyfold.options import MB
from keyfold.patterns.index_request import as_an_id
from keyfold.patterns.lowering import lower
from keyfold.plan.arranging import in_order
from keyfold.plan.node import Node
from keyfold.plan.nodes import Scan
from keyfold.runtime.blocks import groups_by_size
from keyfold.runtime.context import Context, TypeMismatch
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Flow, Frames, Placement, Step
from keyfold.search.layout import DocumentSource, Manifest
from keyfold.storage.files import InputFile
from keyfold.types.objects import as_text, python_values
from keyfold.types.views import Form, View
from keyfold.warning import warn
from keyfold.wording import counted, printable

_BATCH_SIZE = 16 * MB


def source_of(plan: Node, id: str | None, text: Sequence[str]) -> DocumentSource:
    """With the columns' names as the input spells them."""
    if not (id or text) and isinstance(plan, Scan):
        if plan.source.files and (plan.shape == "line" or plan.source.options.format == "file"):
            return DocumentSource(None, [])
        text = plan.columns.names if plan.shape == "line" else ()
    if not text:
        raise UsageError(
            "Name the column to index with --text, and the one that identifies a row with --id. "
            f"The columns are: {printable(', '.join(plan.columns.names))}\n"
            "To index each file as one document, use --from text, without --with or --where."
        )
    texts = list(map(plan.columns.find, text))
    return DocumentSource(plan.columns.find(id) if id else None, texts)


def documents(plan: Node, driver: Driver, source: DocumentSource, index: Manifest) -> Frames:
    """As the index stores them. Without an id, the frames have none, and their rows are counted."""
    if not source.text:
        assert isinstance(plan, Scan)
        return _of_files(plan.source.files)
    texts = [View(name, Form.WRITTEN) for name in source.text]
    has_text_ids = index.documents and not index.integer_ids
    forms = (Form.TEXT,) if has_text_ids else (Form.STORED, Form.TEXT)
    ids = [View(source.id, form) for form in forms] if source.id else []
    does = f"takes {', '.join(source.text)} of each row as a document"
    rows = lower(plan if source.id else in_order(plan), driver, {*ids, *texts})
    return rows.then(Step(partial(_of_rows, ids, texts, index.per_column("text")), does))


def _of_rows(
    ids: list[View],
    texts: list[View],
    names: list[str],
    frames: Iterator[pl.DataFrame],
    context: Context,
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        columns = [pl.lit(_prose(frame[view.name])) for view in texts]
        if len(names) == 1:
            columns = [pl.concat_str(columns, separator="\n", ignore_nulls=True)]
        named = zip(names, columns, strict=True)
        found = frame.select(column.fill_null("").alias(name) for name, column in named)
        if ids:
            typed, as_written = frame[ids[0].name], frame[ids[-1].name]
            id = (
                typed.cast(pl.Int64)
                if typed.dtype.is_integer() and typed.dtype != pl.Int128
                else as_written
            )
            if id.has_nulls():
                place = context.place(frame, id.is_null().arg_true()[0])
                advice = "If a word such as NA is an id, use --type COLUMN=text."
                raise TypeMismatch(
                    f"This row has no {ids[0].column!r} to identify it.", place, advice
                )
            found = found.with_columns(id=id)
        yield found


def _prose(column: pl.Series) -> pl.Series:
    """Of lists and objects, the values. JSON's escapes would stick to their words."""

    def spelled(value: object) -> str:
        if isinstance(value, dict | list | tuple):
            return "\n".join(map(spelled, value.values() if isinstance(value, dict) else value))
        return "" if value is None else str(value)

    if not column.dtype.is_nested():
        return as_text(column)
    return pl.Series(list(map(spelled, python_values(column))), dtype=pl.String)


def _of_files(files: Sequence[InputFile]) -> Frames:
    pages = any(map(is_web_page, files))
    named = {file.name: file for file in files}
    if assets := [name for name, file in named.items() if is_asset(file, pages)]:
        more = f" and {len(assets) - 1:,} more" if assets[1:] else ""
        warn(f"Left out as media, styles or scripts: {printable(assets[0])}{more}.")
    wanted = [file for file in named.values() if not is_asset(file, pages)]
    return Flow(_WholeFiles(wanted)).then(
        Step(
            _read,
            "takes each file as a document",
            placement=Placement.PYTHON if pages else Placement.ANY_THREAD,
        )
    )


@dataclass(frozen=True)
class _WholeFiles:
    """Some whole files. They are the scan, and fewer of them are each of its splits."""

    files: Sequence[InputFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def description(self) -> str:
        return f"{counted(len(self.files), 'file')}, {self.size:,} bytes"

    def inferred(self) -> list[str]:
        return []

    def splits(self, size: int, shared: bool) -> list["_WholeFiles"]:
        return [_WholeFiles(some) for some in groups_by_size(self.files, size * shared) or [[]]]

    def read(self, context: Context) -> Iterator[InputFile]:
        context.outcome.metrics["records_read"] += len(self.files)
        return iter(self.files)


def _read(files: Iterator[InputFile], context: Context) -> Iterator[pl.DataFrame]:
    schema = {"text": pl.String, "id": pl.String}
    rows, size = [], 0
    for file in files:
        context.report()
        if (text := text_of(file, context.reject)) is None:
            continue
        rows.append((text, as_an_id(file.name)))
        if (size := size + len(text)) > _BATCH_SIZE:
            yield pl.DataFrame(rows, schema, orient="row")
            rows, size = [], 0
    yield pl.DataFrame(rows, schema, orient="row")
