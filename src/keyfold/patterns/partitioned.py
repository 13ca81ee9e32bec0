"""Partitioned output: a folder such as `year=2024` for each value of some columns.

The shuffle brings each folder's rows together, so a task has one file open at a time. Before it,
the driver looks at the folders' names: whether they are too many, and whether they keep the values.
"""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, groupby
from operator import itemgetter
from typing import TYPE_CHECKING

import polars as pl

from keyfold.errors import KeyfoldError, UsageError
from keyfold.formats.writers import LineWriter
from keyfold.patterns.lowering import lower, output
from keyfold.plan.node import Node
from keyfold.plan.nodes import Select
from keyfold.runtime.blocks import groups_by_size
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.in_driver import parsed
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.parts import PartInFolder, PartWriter, accept
from keyfold.runtime.shuffle import KeyRange, Sides
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step, Stored
from keyfold.storage import partitions
from keyfold.storage.commit import JobCommitter
from keyfold.storage.formats import TYPED
from keyfold.types.columns import Columns, matching, unused_name
from keyfold.types.objects import OBJECTS, as_plain_text
from keyfold.types.views import RECORD, Form, View
from keyfold.warning import warn
from keyfold.wording import excerpt

if TYPE_CHECKING:
    from keyfold.formats.json_rows import JsonRows

MOST_FOLDERS = 50_000
_LONGEST_KEY = 200

Contents = Callable[[pl.DataFrame], pl.DataFrame]
"""From the rows as they are shuffled to what a file holds of them."""


@dataclass(frozen=True)
class FolderLayout:
    keys: Mapping[str, str]
    """The partition columns, each with its name in the frames."""
    folder: str
    """The frames' column that has each row's folder."""
    form: Form


def mapper(
    layout: FolderLayout, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        levels = (
            _folder_names(key, _spelled(frame[own], layout.form))
            for key, own in layout.keys.items()
        )
        folders = reduce(lambda above, below: above + "/" + below, levels)
        yield frame.hstack([folders.alias(layout.folder)])


def reducer(
    layout: FolderLayout, ranges: Iterator[KeyRange], context: Context
) -> Iterator[pl.DataFrame]:
    """A range comes in several frames only if it is of one folder."""
    return (sorted_by(frame, [layout.folder]) for keys in ranges for frame in keys.frames())


def _stage(layout: FolderLayout, rows: Frames) -> Frames:
    folders = "/".join(f"{key}=VALUE" for key in layout.keys)
    description = Description(
        mapper=f"names each row's folder, of at most {MOST_FOLDERS:,}",
        emits=f"key: the folder, {folders}; value: the row",
        reducer="writes each folder's rows to a file, in input order",
        output=f"{folders}/part-00000, and more parts for a large folder",
    )
    key, reducing = (layout.folder,), Step(partial(reducer, layout))
    return Flow(Stage("partitioned output", (rows,), None, key, reducing, description, _shares))


def _shares(sides: Sides, size: int) -> list[Sides]:
    return [[blocks] for blocks in groups_by_size(sides[0], size)]


def outline(plan: Node, driver: Driver, by: Sequence[str]) -> Frames:
    """For `--explain`. It writes nothing."""
    layout, rows = _table(plan, driver, _keys(plan, by), Form.WRITTEN)
    return _stage(layout, rows.then(Step(partial(mapper, layout))))


def write(
    plan: Node,
    driver: Driver,
    by: Sequence[str],
    committer: JobCommitter,
    writer: LineWriter,
    limited: Callable[[Frames], Frames],
) -> None:
    keys, is_typed = _keys(plan, by), writer.format in TYPED
    as_records = writer.format == "jsonl" and plan.columns.has_records
    form = Form.STORED if is_typed else Form.WRITTEN
    layout, rows = _records(plan, driver, keys) if as_records else _table(plan, driver, keys, form)
    noting = Step(partial(_noting_folders, layout))
    stored = driver.store(limited(rows).then(Step(partial(mapper, layout))).then(noting))
    stored, notes = stored.split_by_column(layout.folder)
    folders, with_empty_text = _gathered(layout, notes)
    levels = {key: {each.split("/")[n] for each in folders} for n, key in enumerate(keys)}
    left_out = {
        key
        for key, names in levels.items()
        if _spell_all_or_warn(key, names, has_empty=is_typed and key in with_empty_text)
        and stored.schema[layout.keys[key]] != OBJECTS  # 1 and "1" share a folder
        and not matching(key, set(plan.columns.names) - {key})  # a reader would take that column
        and (not is_typed or _read_back_alike(names, stored.schema[layout.keys[key]], driver))
    }
    if not folders or left_out >= set(plan.columns.names):  # a file needs a column
        left_out = set()
    contents = _contents(plan.columns, keys, left_out, as_records)
    parts = PartWriter(committer.staging)
    if folders:
        step = Step(partial(_write_folders, layout, contents, parts, writer), writes=True)
        flow = _stage(layout, stored.frames()).then(step)
    else:  # one file without rows, so that readers find the columns
        step = Step(partial(parts.table, writer=writer), writes=True)
        flow = Stored.of(contents(stored.blocks[0].frame())).frames().then(step)
    ignores_case, renamed = committer.staging.ignores_case(), dict[str, str]()
    for names in levels.values():
        renamed |= partitions.told_apart(names, ignores_case)
    accept(committer, driver.write(flow), writer.format, renamed)


def _keys(plan: Node, by: Sequence[str]) -> list[str]:
    keys = list(map(plan.columns.find, by))
    for key in keys:
        if keys.count(key) > 1:
            raise UsageError(f"--partition-by names {key!r} twice.")
        if not 1 < len(partitions.folder_name(key, "x").encode()) - 1 <= _LONGEST_KEY:
            raise UsageError(
                f"A folder can't be named after the column {excerpt(repr(key))}. "
                "Give it a short name with --rename OLD=NEW."
            )
    return keys


def _table(plan: Node, driver: Driver, keys: list[str], form: Form) -> tuple[FolderLayout, Frames]:
    names = tuple(dict.fromkeys([*plan.columns.names, *keys]))
    if names != plan.columns.names:  # a key may be a nested field
        plan = Select((plan,), names).resolved()
    layout = FolderLayout({key: key for key in keys}, unused_name("@folder", names), form)
    return layout, output(plan, driver, form)


def _records(plan: Node, driver: Driver, keys: list[str]) -> tuple[FolderLayout, Frames]:
    """Records of JSON Lines are written as they were read, with the keys or without."""
    own = {key: View(key, Form.STORED) for key in keys}
    views = {*_json_rows(plan.columns, set()).views, *_json_rows(plan.columns, {*keys}).views}
    layout = FolderLayout({key: view.name for key, view in own.items()}, "@folder", Form.STORED)
    return layout, lower(plan, driver, views.union(own.values()))


def _json_rows(columns: Columns, left_out: Set[str]) -> "JsonRows":
    from keyfold.formats.json_rows import JsonRows

    names = tuple(name for name in columns.names if name not in left_out)
    return JsonRows(replace(columns, names=names), Form.STORED)


def _contents(columns: Columns, keys: list[str], left_out: set[str], as_records: bool) -> Contents:
    if as_records:
        return partial(_as_lines, _json_rows(columns, left_out if left_out == {*keys} else set()))
    return partial(_columns, [name for name in columns.names if name not in left_out])


def _as_lines(rows: "JsonRows", frame: pl.DataFrame) -> pl.DataFrame:
    return rows.lines(frame).to_frame(RECORD)


def _columns(names: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([frame[name] for name in names])


def _spelled(column: pl.Series, form: Form) -> pl.Series:
    """As in CSV, but Spark takes a name for a time only if a space follows the date."""
    texts = as_plain_text(column.alias("text"))  # Polars takes a name like `^a$` for a pattern
    is_a_time = form == Form.STORED and column.dtype == pl.Datetime
    return texts.str.replace("T", " ") if is_a_time else texts


def _folder_names(key: str, texts: pl.Series) -> pl.Series:
    texts = texts.fill_null("")
    _require_few(len(values := texts.unique()), [key])
    names = pl.Series([partitions.folder_name(key, value) for value in values], dtype=pl.String)
    return texts.replace_strict(values, names, return_dtype=pl.String)


def _noting_folders(
    layout: FolderLayout, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame | bytes]:
    """After the rows come their folders, and the keys that have empty text."""
    folders, with_empty_text = set[str](), set[str]()
    for frame in frames:
        folders.update(frame[layout.folder].unique())
        _require_few(len(folders), list(layout.keys))
        texts = ((key, frame[own]) for key, own in layout.keys.items())
        with_empty_text.update(k for k, own in texts if _is_text(own.dtype) and _has_empty(own))
        yield frame
    yield pickle.dumps((folders, with_empty_text))


def _has_empty(texts: pl.Series) -> bool:
    return (texts.alias("text").cast(pl.String) == "").any()


def _is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def _gathered(layout: FolderLayout, notes: Stored) -> tuple[set[str], set[str]]:
    folders, with_empty_text = set[str](), set[str]()
    for block in notes.blocks:
        own, keys = pickle.loads(block.data())
        folders |= own
        with_empty_text |= keys
        _require_few(len(folders), list(layout.keys))
    return folders, with_empty_text


def _require_few(count: int, keys: Sequence[str]) -> None:
    if count > MOST_FOLDERS:
        raise KeyfoldError(
            f"Partitioning by {' and '.join(map(repr, keys))} makes too many folders: "
            f"the limit is {MOST_FOLDERS:,}. Nothing was written.\n"
            "Partition by a column with fewer values, such as the month in place of the time."
        )


def _spell_all_or_warn(key: str, folders: Set[str], has_empty: bool) -> bool:
    """Whether the names of a column's folders spell all its values. If not, it warns."""
    is_long = any(map(partitions.is_shortened, folders))
    for what, seen in [("too long", "shortened")] * is_long + [("empty", "as missing")] * has_empty:
        warn(
            f"Some values of {key!r} are {what}, and can't name a folder. Spark and DuckDB will "
            f"show those {seen}.\nThe files hold the column too, and keyfold reads it from there."
        )
    return not (is_long or has_empty)


def _read_back_alike(folders: Set[str], dtype: pl.DataType, driver: Driver) -> bool:
    """Whether the names are read back as the values that they were. The text "1.10" isn't."""
    texts = pl.Series(list(map(partitions.value_of, folders)), dtype=pl.String)
    with suppress(KeyfoldError):
        read = parsed(texts, View("key", Form.STORED), Columns(("key",)), driver.scratch)
        are_alike = any(is_a(dtype) and is_a(read.dtype) for is_a in (_is_text, _is_integer))
        if are_alike or dtype in (read.dtype, pl.Null):
            return _spelled(read, Form.STORED).equals(texts)
    return False


def _is_integer(dtype: pl.DataType) -> bool:
    return dtype.is_integer()


def _write_folders(
    layout: FolderLayout,
    contents: Contents,
    parts: PartWriter,
    writer: LineWriter,
    frames: Iterator[pl.DataFrame],
    context: Context,
) -> Iterator[bytes]:
    def by_folder(frame: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
        lengths, folders = frame[layout.folder].rle().struct.unnest()
        rows, starts = contents(frame), accumulate(lengths, initial=0)
        return zip(folders, map(rows.slice, starts, lengths), strict=True)

    pieces = (piece for frame in frames for piece in by_folder(frame))
    for folder, own in groupby(pieces, itemgetter(0)):
        parts.write_table(map(itemgetter(1), own), PartInFolder(folder=folder), writer, context)
        context.report()
    yield from ()
