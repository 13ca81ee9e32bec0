"""The tables that jobs start from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property, partial
from itertools import islice

import polars as pl

from keyfold.errors import NoSuchColumn
from keyfold.formats.fields import Field, Fields
from keyfold.formats.reader import Batch, Extent, Reader
from keyfold.options import KB, ReadOptions
from keyfold.patterns import shortcuts
from keyfold.plan.table import Bounds, Table
from keyfold.runtime.blocks import footprint
from keyfold.runtime.parsing import convert, first_guess
from keyfold.runtime.scan import FileScan, Projection, ScanOptions, fetch_late
from keyfold.runtime.skipped import BadRecordPolicy
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.storage.files import InputFile
from keyfold.types.columns import Columns, Shape, Typing, matching
from keyfold.types.kinds import Cells
from keyfold.types.views import Form, View, written

_SAMPLE_SIZE = 512 * KB


class Source(Table):
    """Several inputs as one table. Their columns are matched by name, not by position."""

    def __init__(
        self,
        inputs: Sequence[Fields],
        options: ReadOptions,
        description: str,
        shape: Shape,
        found: Sequence[InputFile] = (),
    ) -> None:
        self.files = found
        self._options, self._description, self.shape = options, description, shape
        self._inputs = [
            fields for fields in inputs if fields.reader.columns or fields.reader.sparse
        ]
        self._readers = [fields.reader for fields in self._inputs]
        names = _union(fields.columns for fields in self._inputs)
        known = Columns(tuple(names), tuple(n for n in _union(self._inputs) if n not in names))
        self.renamed = {name for fields in inputs for name in fields.renamed}
        if names and not options.one_of_several:
            require_renamed(options, self.renamed)
        own = [pair for pair in options.types if not options.one_of_several or known.match(pair[0])]
        self._declared = {known.find(name): kind for name, kind in own}
        text = frozenset(name for name, kind in self._declared.items() if kind == "text")
        self.columns = Columns(known.names, known.nested, text)
        self.typing = Typing(declared=self._declared, date_format=options.date_format)

    def estimate_size(self) -> int:
        """The largest file is sampled, and the others are taken to expand as much."""
        if not (largest := max(self._readers, key=lambda reader: reader.size, default=None)):
            return 0
        return int(_expansion(largest) * sum(reader.size for reader in self._readers))

    def flow(self, views: Set[View]) -> Frames:
        return self._scan(views, floats=self._floats(views))

    def picked(
        self,
        step: Step[pl.DataFrame, pl.DataFrame],
        needs: Set[View],
        views: Set[View],
        bounds: Bounds = (),
    ) -> Frames:
        """Columns that are only passed on are parsed afterwards, for the rows that were picked."""
        early = needs | {view for view in views if view.form != Form.WRITTEN}
        floats = self._floats(early)
        late = frozenset(v.column for v in views - early) - ({v.column for v in early} - floats)
        if late and self._readers and all(reader.fetches_cheaply() for reader in self._readers):
            return self._scan(needs | views, late, floats).then(step).then(Step(fetch_late))
        if any(
            v.column in self._declared or not shortcuts.is_native(v, self._found) for v in needs
        ):
            bounds = ()  # a row that is passed by might have been a bad record
        return self._scan(needs | views, bounds=bounds).then(step)

    def _floats(self, views: Set[View]) -> frozenset[str]:
        undeclared = {view for view in views if view.column not in self._declared}
        return shortcuts.needed_as_numbers(set() if self._options.null else undeclared, self._found)

    def _found(self, name: str) -> list[Field]:
        return [fields.find(name, self._may_lack(fields, name)) for fields in self._inputs]

    def unparsed_lines(self) -> Frames | None:
        """Frames of mere row numbers. A step can fetch the lines, or cut `Context.lines` itself."""
        if self.shape != "line" or not self.files or self._options.null:
            return None
        return self._scan(set(self.columns.views(Form.WRITTEN)), frozenset(self.columns.names))

    def demanding_columns(self) -> set[str]:
        """Those that can make a job fail just by being read, whether or not it uses them."""
        lacking = (
            name
            for name in self.columns.names
            for fields in self._inputs
            if len(matching(name, fields)) != 1 and not self._may_lack(fields, name)
        )
        return {*self._declared, *lacking}

    def _scan(
        self,
        views: Set[View],
        late: frozenset[str] = frozenset(),
        floats: frozenset[str] = frozenset(),
        bounds: Bounds = (),
    ) -> Frames:
        names = sorted({view.column for view in views})
        limits = [bound(view.column) for view, bound in bounds]
        projections = []
        for fields in self._inputs:
            own = {fields.find(name, may_lack=False).path[0] for name in floats}
            reader = fields.reader.with_floats(own).within(len(names), limits)
            projections.append(Projection(reader, {}, {}))
        dtypes, untyped = {}, set()
        for name in names:
            found = self._found(name)
            for field, projection in zip(found, projections, strict=True):
                if field.path:
                    projection.paths[written(name)] = field.path
                else:
                    projection.constants[written(name)] = field.value
            own_types = {field.dtype for field in found} - {pl.Null()}
            dtypes[written(name)] = _common_type(own_types)
            if dtypes[written(name)] == pl.String and (
                len(own_types) != 1 or any(field.untyped for field in found)
            ):
                untyped.add(name)
        options, put_off = self._options, frozenset(map(written, late))
        typing = Typing(frozenset(untyped), self._declared, options.date_format, floats)
        reading = ScanOptions(
            dtypes,
            BadRecordPolicy.of(options),
            options.null,
            put_off,
            frozenset(map(written, floats)),
        )
        scan = FileScan(
            self._description, projections, reading, partial(self._inferred, views, typing)
        )
        return Flow(scan).then(convert(views, names, typing))

    def _may_lack(self, fields: Fields, name: str) -> bool:
        """A JSON field may come late, and so in a later file."""
        if self._options.allow_missing_columns or not fields.reader.columns:
            return True
        return fields.reader.sparse and name in self._in_sparse_files

    @cached_property
    def _in_sparse_files(self) -> set[str]:
        names = _union(fields for fields in self._inputs if fields.reader.sparse)
        return {own for name in names for own in self.columns.match(name)}

    def _inferred(self, views: Set[View], typing: Typing) -> list[str]:
        ways = Counter("; ".join(reader.inferred()) for reader in self._readers)
        facts = [
            way + f" ({count:,} file{'s' * (count > 1)})" * (len(ways) > 1)
            for way, count in ways.items()
            if way
        ]
        keys = (
            n for f in self._inputs for n, field in f.items() if not field.path and field.untyped
        )
        if from_folders := ", ".join(dict.fromkeys(keys)):
            facts.append(f"from the names of folders: {from_folders}")
        if types := ", ".join(dict.fromkeys(self._first_types(views, typing))):
            facts.append(f"by the first rows: {types}")
        return facts

    def _first_types(self, views: Set[View], typing: Typing) -> Iterator[str]:
        for fields in self._inputs[:1]:
            wanted = {
                view: field.path[0]
                for view in sorted(views)
                if view.form not in (Form.WRITTEN, Form.TEXT)
                and (field := fields.find(view.column, may_lack=True)).untyped
                and len(field.path) == 1
            }
            names = list(dict.fromkeys(wanted.values()))
            for batch in islice(_sample(fields.reader, names, Extent()), bool(names)):
                for view, name in wanted.items():
                    cells = Cells(batch.frame[name].head(1000), fields.reader.notation)
                    yield f"{view.column} is {first_guess(view, cells, typing)}"


def require_renamed(options: ReadOptions, renamed: Set[str]) -> None:
    for old, _ in options.rename:
        if old not in renamed:
            raise NoSuchColumn(f"--rename names {old!r}, but no input has such a column.")


def _sample(reader: Reader, names: Sequence[str], extent: Extent) -> Iterator[Batch]:
    return reader.read(names, reader.spans(_SAMPLE_SIZE)[0], extent, lambda error: None)


def _expansion(reader: Reader) -> float:
    """Bytes in memory for each byte of the file, judged by its start."""
    extent, held = Extent(), 0
    for batch in _sample(reader, list(reader.columns), extent):
        if extent.bytes_done >= _SAMPLE_SIZE:  # a compressed file is all one span
            return held / extent.bytes_done
        held += footprint(batch.frame)
    return held * len(reader.spans(_SAMPLE_SIZE)) / max(reader.size, 1)


def _union(headers: Iterable[Iterable[str]]) -> list[str]:
    names: dict[str, None] = {}
    for header in headers:
        names |= dict.fromkeys([name for name in header if not matching(name, names)])
    return list(names)


def _common_type(dtypes: set[pl.DataType]) -> pl.DataType:
    """Where files disagree, a type that loses nothing. Text does, and is inferred again."""
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if dtypes and all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128()
    return pl.String()
