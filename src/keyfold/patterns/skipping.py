"""Skipping the partition folders that a condition rules out, known elsewhere as partition pruning.

The condition still runs on the rows that are read, so to skip too little is always safe.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, islice
from pathlib import Path

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.reader import Extent
from keyfold.options import ReadOptions
from keyfold.plan.computations import Formula
from keyfold.plan.expressions.expression import Expression
from keyfold.plan.expressions.serialised import tree_of
from keyfold.plan.expressions.sql import parse_sql
from keyfold.plan.expressions.tree import Tree
from keyfold.plan.node import Node
from keyfold.plan.nodes import Filter, Scan, WithColumn
from keyfold.plan.source import SkippedFiles, Source, first_batches
from keyfold.runtime.context import Context
from keyfold.runtime.in_driver import parsed, run_in_driver
from keyfold.runtime.parsing import ladder_of, parsing
from keyfold.runtime.stage import Step
from keyfold.storage.partitions import partition_values
from keyfold.types.columns import Columns, Parsing, matching
from keyfold.types.kinds import Cells
from keyfold.types.ladders import INFERRED
from keyfold.types.nulls import has_numbers, without_markers
from keyfold.types.numerals import Notation
from keyfold.types.views import UNTYPED, Form, View, written

_TIMES = (Form.TIME, Form.MEASURE, Form.YEAR_FIRST)
_DAY_OR_MONTH_FIRST = r"^\s*\d\d?[-/. ]\d\d?[-/. ]\d"


def ruled_out(
    names: Sequence[str], after: Sequence[Node], options: ReadOptions, scratch: Path
) -> SkippedFiles | None:
    """The files whose rows the nodes `after` a read would all drop. One is always left."""
    values = list(map(partition_values, names))
    made = [node.name for node in after if isinstance(node, WithColumn)]
    keys = [key for key in values[0] if all(key in own for own in values)]
    if not (keys := [key for key in keys if not matching(key, made)]) or has_numbers(options.null):
        return None
    declared = {key: kind for name, kind in options.types for key in matching(name, keys)}
    how = {key: Parsing(declared.get(key), options.date_format, is_untyped=True) for key in keys}
    columns, used = Columns(tuple(keys), parsing=how), set[str]()
    frame = pl.DataFrame({written(k): _texts([own[k] for own in values], options) for k in keys})
    kept = pl.repeat(True, len(names), eager=True)
    for tree in _terms(after, columns):
        # It names another column too, or fails. Then it is for the job to say where.
        with suppress(KeyfoldError):
            views = (term := Expression(tree, columns)).views
            steps = parsing(views, views, columns, {*keys}), Step(partial(_evaluated, term))
            holds = run_in_driver(frame, steps, scratch).to_series()
            if views and holds.dtype == pl.Boolean:
                kept &= holds.fill_null(False)
                used.update(view.column for view in views)
    skipped = frozenset(names).difference(list(compress(names, kept)) or names[:1])
    return SkippedFiles(skipped, frozenset(used), bool(made)) if skipped else None


class _WithAnyNestedField(Columns):
    """No file is open yet. SQL must not take `user.year` for the column `year` of a table."""

    def match(self, name: str) -> list[str]:
        return super().match(name) or [name] * ("." in name)


def _terms(after: Sequence[Node], columns: Columns) -> Iterator[Tree]:
    """What the conditions join with `and`."""
    pending = []
    for node in after:
        if isinstance(node, Filter) and isinstance(node.condition, Formula):
            with suppress(KeyfoldError):
                known, own = _WithAnyNestedField(columns.names), node.condition.source
                pending.append(parse_sql(own, known) if isinstance(own, str) else tree_of(own))
    while pending:
        if (tree := pending.pop()).name in ("And", "LogicalAnd"):
            pending += tree.operands
        else:
            yield tree


def _evaluated(
    term: Expression, frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    return (term.evaluate(frame, context).to_frame("holds") for frame in frames)


def _texts(values: Sequence[str | None], options: ReadOptions) -> pl.Series:
    return without_markers(pl.Series(values, dtype=pl.String), options.null, Notation.PLAIN)


def takes_keys_from_folders(source: Source, skipped: SkippedFiles) -> bool:
    """As `ruled_out` assumed. A file that stores such a column has values of its own."""
    return bool(source.inputs) and all(
        key in fields
        and not fields[key].path
        and fields[key].value == partition_values(fields.reader.name).get(key)
        and (fields.reader.notation == Notation.PLAIN or not {*(fields[key].value or "")} & {*".,"})
        for fields in source.inputs
        for key in skipped.keys
    )


def changes_no_type(scan: Scan, skipped: SkippedFiles, scratch: Path) -> bool:
    """The whole column decides the type of text, so the skipped rows may have a say."""
    return all(_is_settled(view, scan, skipped, scratch) for view in scan.views)


def _is_settled(view: View, scan: Scan, skipped: SkippedFiles, scratch: Path) -> bool:
    source, settings = scan.source, scan.columns.parsing_of(view.column)
    # A condition gives the same answer for 1 and 1.0, but a column that is computed may differ.
    type_shows = (view.form in INFERRED and settings.is_untyped) or (
        skipped.computes and view.form not in (*UNTYPED, *INFERRED)
    )
    if not (type_shows or view.form in _TIMES):
        return True
    pairs = zip(source.readers, source.fields_of(view.column), strict=True)
    fields = [(reader, field) for reader, field in pairs if reader.name not in skipped.names]
    if all(field.untyped and not field.path for _, field in fields):
        if source.options.rename:  # the folders may know it by another name
            return False
        own = _texts([field.value for _, field in fields], source.options)
        folders = map(partition_values, skipped.names)
        others = _texts([values.get(view.column) for values in folders], source.options)
        columns = Columns((view.column,), default=settings._replace(bad_records=None))
        with suppress(KeyfoldError):
            whole = parsed(pl.concat([own, others]), view, columns, scratch).head(len(own))
            return parsed(own, view, columns, scratch).equals(whole, check_dtypes=True)
        return False
    # The first rows may show that no narrower type fits. Then no skipped row can change it.
    texts = ((r, f.path) for r, f in fields if f.dtype == pl.String and len(f.path) == 1)
    for reader, path in islice(texts, 1):
        for batch in islice(first_batches(reader, path, Extent()), 1):
            sample = batch.frame[path[0]].head(1000).alias("sample").cast(pl.String)
            cells = Cells(
                without_markers(sample, source.options.null, reader.notation), reader.notation
            )
            if cells.text.str.contains(_DAY_OR_MONTH_FIRST).any():
                return False
            narrower = ladder_of(view, settings)[:-1] if type_shows else ()
            return all(len(kind.read(cells).misfits) for kind in narrower)
    return not (type_shows and settings.is_untyped)
