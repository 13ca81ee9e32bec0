"""What gets indexed: a flow of frames with an `id` and a `text`, from files or from a table."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from keyfold.core.blocks import bundles
from keyfold.core.stage import Flow, Step
from keyfold.core.task import Context, TypeMismatch
from keyfold.errors import KeyfoldWarning, UsageError, printable
from keyfold.formats.documents import is_media, is_web_page, text_of
from keyfold.formats.files import InputFile
from keyfold.options import MB
from keyfold.tables.sources import Source
from keyfold.tables.table import Form, Table, View

_BATCH_SIZE = 16 * MB


def documents(table: Table, id: str | None, text: Sequence[str]) -> Flow:
    """Without an id, the frames have none, and the documents' numbers will serve."""
    if not (id or text) and isinstance(table, Source) and table.shape == "line":
        if table.files:
            return _of_files(table.files)
        text = table.columns.names
    if not text:
        raise UsageError(
            "Name the column to index with --text, and the one that identifies a row with --id. "
            f"The columns are: {printable(', '.join(table.columns.names))}\n"
            "To index each file as one document, use --from text, without --with or --where."
        )
    texts = [View(table.columns.find(name), Form.TEXT) for name in text]
    ids = [View(table.columns.find(id), form) for form in (Form.STORED, Form.TEXT)] if id else []
    does = f"takes {', '.join(view.column for view in texts)} of each row as a document"
    return table.flow({*ids, *texts}).then(Step(partial(_of_rows, ids=ids, texts=texts), does))


def _of_rows(
    frames: Iterator[pl.DataFrame], context: Context, *, ids: list[View], texts: list[View]
) -> Iterator[pl.DataFrame]:
    text = pl.concat_str((view.expr for view in texts), separator="\n", ignore_nulls=True)
    for frame in frames:
        found = frame.select(text=text.fill_null(""))
        if ids:
            typed, as_written = (frame[view.name] for view in ids)
            id = (
                typed.cast(pl.Int64)
                if typed.dtype.is_integer() and typed.dtype != pl.Int128
                else as_written
            )
            if id.has_nulls():
                place = context.place(frame, id.is_null().arg_true()[0])
                raise TypeMismatch(f"This row has no {ids[0].column!r} to identify it.", place)
            found = found.with_columns(id=id)
        yield found


def _of_files(files: Sequence[InputFile]) -> Flow:
    if media := [file.name for file in files if is_media(file)]:
        message = f"Left out as pictures, sound or fonts: {printable(media[0])}"
        message += f" and {len(media) - 1:,} more." if media[1:] else "."
        warnings.warn(message, KeyfoldWarning, stacklevel=1)
    wanted = list({file.name: file for file in files if not is_media(file)}.values())
    return Flow(_Files(wanted)).then(
        Step(_read, "takes each file as a document", python=any(map(is_web_page, wanted)))
    )


@dataclass(frozen=True)
class _Files:
    """Some whole files. They are the scan, and fewer of them are each of its splits."""

    files: Sequence[InputFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def description(self) -> str:
        return f"{len(self.files):,} file{'s' * (len(self.files) != 1)}, {self.size:,} bytes"

    def splits(self, size: int) -> list["_Files"]:
        return [_Files(some) for some in bundles(self.files, size) or [[]]]

    def read(self, context: Context) -> Iterator[InputFile]:
        context.outcome.tallies["records_read"] += len(self.files)
        return iter(self.files)


def _read(files: Iterator[InputFile], context: Context) -> Iterator[pl.DataFrame]:
    schema = {"text": pl.String, "id": pl.String}
    rows, size = [], 0
    for file in files:
        rows.append((text := text_of(file), file.name.encode(errors="backslashreplace").decode()))
        if (size := size + len(text)) > _BATCH_SIZE:
            yield pl.DataFrame(rows, schema, orient="row")
            rows, size = [], 0
    yield pl.DataFrame(rows, schema, orient="row")
