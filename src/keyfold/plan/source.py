"""Opened input: several files as one table, and what rules and joins ask about them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from keyfold.errors import NoSuchColumn
from keyfold.formats.fields import Field, Fields
from keyfold.formats.reader import Batch, Extent, Reader
from keyfold.options import KB, BadRecordPolicy, ReadOptions
from keyfold.runtime.blocks import footprint
from keyfold.storage.files import InputFile
from keyfold.storage.finding import Entry
from keyfold.types.columns import Columns, InRecord, Parsing, Shape, folded, matching
from keyfold.types.dotted import Path, map_holding
from keyfold.types.nulls import has_numbers
from keyfold.types.views import Form, View

if TYPE_CHECKING:
    from keyfold.types.json_types import JsonType

_SAMPLE_SIZE = 512 * KB
_NUMBERS = (Form.NUMBER, Form.COMPARED, Form.REAL, Form.RANKED)
_EXACT = (pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.Float64)
_NATIVE = {
    Form.NUMBER: _EXACT,
    Form.COMPARED: _EXACT[:-1],  # a reader would compare a float and a long integer as floats
    Form.REAL: _EXACT,
    Form.TEXT: (pl.String,),
    Form.TIME: (pl.Date, pl.Datetime),
}


class SkippedFiles(NamedTuple):
    """Files that a condition rules out by the names of their folders."""

    names: frozenset[str]
    keys: frozenset[str]
    """The partition columns that tell."""
    computes: bool
    """Whether columns are computed before the condition."""
    given: tuple[str, ...] = ()
    listed: Sequence[Entry] = ()
    """The input's names and all their files, if the skipped ones weren't even opened."""


class Source:
    """The files' columns are matched by name, not by position."""

    skipped: SkippedFiles | None = None

    def __init__(
        self,
        inputs: Sequence[Fields],
        options: ReadOptions,
        description: str,
        shape: Shape,
        files: Sequence[InputFile] = (),
        records: "JsonType | None" = None,
    ) -> None:
        """`records` is their type, if all files are JSON Lines. It may be that of a sample."""
        self.options, self._description, self.files = options, description, files
        self.shape: Shape = shape
        self.inputs = [fields for fields in inputs if fields.reader.columns or fields.reader.sparse]
        self.readers = [fields.reader for fields in self.inputs]
        self._distinct = distinct = [fields for fields in self.inputs if not fields.is_copy]
        names = _union(fields.columns for fields in distinct)
        known = Columns(tuple(names), tuple(n for n in _union(distinct) if n not in names))
        self.renamed = {name for fields in inputs for name in fields.renamed}
        if names and not options.one_of_several:
            require_renamed(options, self.renamed)
        usual = Parsing(None, options.date_format, BadRecordPolicy.of(options) if files else None)
        own = [pair for pair in options.types if not options.one_of_several or known.match(pair[0])]
        self._declared = {known.find(name): usual._replace(type=kind) for name, kind in own}
        skipping = distinct if options.bad_records == "skip" else ()
        dirty = {
            name
            for fields in skipping
            for name, field in fields.items()
            if field.untyped or (fields.reader.sparse and field.dtype != pl.String)
        }
        parsing = dict.fromkeys(sorted(dirty), usual._replace(may_be_dirty=True)) | self._declared
        notation = next((reader.notation for reader in self.readers), usual.notation)
        untyped = {n for fields in distinct for n, field in fields.items() if field.untyped}
        for spelling in sorted(untyped):
            for name in known.match(spelling):
                parsing[name] = parsing.get(name, usual)._replace(
                    is_untyped=True, notation=notation
                )
        self.has_numeric_markers = has_numbers(options.null)
        for name in (*known.names, *known.nested) if self.has_numeric_markers else ():
            parsing[name] = parsing.get(name, usual)._replace(null=options.null)
        for name, place in self._places_in(records, known) if records else ():
            parsing[name] = parsing.get(name, usual)._replace(in_record=place)
        self.columns = Columns(known.names, known.nested, parsing, usual)

    def _places_in(self, records: "JsonType", known: Columns) -> Iterator[tuple[str, InRecord]]:
        """For the columns that no file takes from its path."""
        names, keys = {*known.names, *known.nested}, defaultdict[str, dict[Path, None]](dict)
        for fields in self._distinct:
            for own, field in fields.items():
                keys[own if own in names else known.match(own)[0]][field.path] = None
        for name, paths in keys.items():
            if all(paths):
                type = records.at(*(spellings := tuple(path[0] for path in paths)))
                has_markers = bool(self.options.null) and type.rung is not None
                yield name, InRecord(spellings, type, len(records.fields), has_markers)

    def __str__(self) -> str:
        return self._description

    def fields_of(self, name: str) -> list[Field]:
        """A column's field in each file."""
        return [fields.find(name, self._may_lack(fields, name)) for fields in self.inputs]

    @property
    def fetches_cheaply(self) -> bool:
        if self.has_numeric_markers:  # all rows tell which columns hold numbers
            return False
        return bool(self.readers) and all(reader.fetches for reader in self.readers)

    @property
    def gives_plain_lines(self) -> bool:
        is_plain = not self.options.null and self.options.record_start is None
        return self.shape == "line" and bool(self.files) and is_plain

    def only_as_numbers(self, views: Set[View]) -> frozenset[str]:
        """The columns of text of which these views need nothing but numbers."""

        def is_text(field: Field) -> bool:
            return field.untyped and len(field.path) == 1 and field.dtype == pl.String

        others = {view.column for view in views if view.form not in _NUMBERS}
        names = {view.column for view in views} - others - self._declared.keys()
        return frozenset(
            name
            for name in names
            if not self.options.null and all(map(is_text, self.fields_of(name)))
        )

    def is_native(self, view: View) -> bool:
        """Whether the files hold it as it is needed, with nothing to parse."""
        return view.column not in self._declared and all(
            field.path == (view.column,)
            and field.dtype in _NATIVE.get(view.form, ())
            and not (field.untyped or getattr(field.dtype, "time_zone", None))
            for field in self.fields_of(view.column)
        )

    def lacking_columns(self) -> set[str]:
        """Those that some file must have, and hasn't."""
        return {
            name
            for name in self.columns.names
            for fields in self._distinct
            if len(matching(name, fields)) != 1 and not self._may_lack(fields, name)
        }

    def demanding_columns(self) -> set[str]:
        """Those that can make a job fail just by being read, whether or not it uses them."""
        return {*self._declared, *self.lacking_columns()}

    @cached_property
    def estimated_size(self) -> int:
        """In memory. The largest file is sampled, and the others are taken to expand as much."""
        if not (largest := max(self.readers, key=lambda reader: reader.size, default=None)):
            return 0
        return int(_expansion(largest) * sum(reader.size for reader in self.readers))

    def _may_lack(self, fields: Fields, name: str) -> bool:
        """A JSON field may come late, and so in a later file."""
        if self.options.allow_missing_columns or not fields.reader.columns:
            return True
        known = self._in_sparse_files
        return fields.reader.sparse and bool(name in known or map_holding(name, known))

    @cached_property
    def _in_sparse_files(self) -> set[str]:
        names = _union(fields for fields in self._distinct if fields.reader.sparse)
        exact = {*self.columns.names, *self.columns.nested}.intersection(names)
        return exact.union(*map(self.columns.match, names.keys() - exact))


def require_renamed(options: ReadOptions, renamed: Set[str]) -> None:
    for old, _ in options.rename:
        if old not in renamed:
            raise NoSuchColumn(f"--rename names {old!r}, but no input has such a column.")


def first_batches(reader: Reader, names: Sequence[str], extent: Extent) -> Iterator[Batch]:
    return reader.read(names, reader.spans(_SAMPLE_SIZE)[0], extent, lambda error: None)


def _expansion(reader: Reader) -> float:
    """Bytes in memory for each byte of the file, judged by its start."""
    extent, held = Extent(), 0
    for batch in first_batches(reader, list(reader.columns), extent):
        if extent.bytes_done >= _SAMPLE_SIZE:  # a compressed file is all one span
            return held / extent.bytes_done
        held += footprint(batch.frame)
    return held * len(reader.spans(_SAMPLE_SIZE)) / max(reader.size, 1)


def _union(headers: Iterable[Iterable[str]]) -> dict[str, None]:
    """In order, and without those that an earlier header has in another letter case."""
    names: dict[str, None] = {}
    known: set[str] = set()
    for header in headers:
        new = [name for name in header if name not in names and folded(name) not in known]
        names |= dict.fromkeys(new)
        known.update(map(folded, new))
    return names
