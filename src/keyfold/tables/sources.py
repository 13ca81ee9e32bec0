"""The tables that jobs start from."""

import pickle
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import polars as pl

from keyfold.core.blocks import footprint
from keyfold.core.runner import Runner
from keyfold.core.scan import FileScan, FileSplit, Path, Projection, fetch_late
from keyfold.core.stage import Flow, Step
from keyfold.core.task import Context
from keyfold.errors import KeyfoldError, UsageError, printable
from keyfold.formats import files
from keyfold.formats.delimited import DelimitedReader
from keyfold.formats.jsonl import JsonReader, merge_fields
from keyfold.formats.objects import OBJECTS
from keyfold.formats.patterns import PatternReader
from keyfold.formats.reader import Extent, Reader
from keyfold.formats.tables import ParquetReader
from keyfold.formats.text import TextReader
from keyfold.options import KB, ReadOptions
from keyfold.tables.convert import convert
from keyfold.tables.table import Columns, Form, Shape, Table, Typing, View, matching, written

_SAMPLE_SIZE = 512 * KB


class Source(Table):
    """Several readers as one table. Their columns are matched by name, not by position."""

    def __init__(
        self,
        readers: Sequence[Reader],
        options: ReadOptions,
        description: str,
        shape: Shape,
        found: Sequence[files.InputFile] = (),
    ) -> None:
        self.files = found
        self._options, self._description, self.shape = options, description, shape
        self._readers = [reader for reader in readers if reader.columns]
        self._fields = [dict(_fields(reader.columns)) for reader in self._readers]
        names = _union([list(reader.columns) for reader in self._readers])
        nested = [name for name in _union(list(map(list, self._fields))) if name not in names]
        known = Columns(tuple(names), tuple(nested))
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

    def flow(self, views: Set[View]) -> Flow:
        return self._scan(views)

    def picked(self, step: Step, needs: Set[View], views: Set[View]) -> Flow:
        """Columns that are only passed on are parsed afterwards, for the rows that were picked."""
        early = {
            view.column for view in needs | views if view in needs or view.form != Form.WRITTEN
        }
        late = frozenset(view.column for view in views) - early
        if not (late and self._readers and all(r.fetches_cheaply() for r in self._readers)):
            return super().picked(step, needs, views)
        return self._scan(needs | views, late).then(step, Step(fetch_late))

    def _scan(self, views: Set[View], late: frozenset[str] = frozenset()) -> Flow:
        names = sorted({view.column for view in views})
        paths: list[dict[str, Path]] = [{} for _ in self._readers]
        dtypes, untyped = {}, set()
        for name in names:
            found, column = set(), written(name)
            for reader, fields, chosen in zip(self._readers, self._fields, paths, strict=True):
                chosen[column], dtype = fields[_own_name(name, fields, reader)]
                found.add(dtype)
                if ".".join(chosen[column]) in reader.untyped:
                    untyped.add(name)
            dtypes[column] = _common_type(found)
            if dtypes[column] == pl.String and len(found) != 1:
                untyped.add(name)
        projections = list(map(Projection, self._readers, paths))
        put_off = frozenset(map(written, late))
        scan = FileScan(self._description, projections, dtypes, self._options.null, put_off)
        typing = Typing(frozenset(untyped), self._declared, self._options.date_format)
        return Flow(scan).then(convert(views, names, typing))


def open_files(
    names: list[str], options: ReadOptions, stream_format: str, runner: Runner
) -> Source:
    if options.pattern and options.format not in (None, "text"):
        raise UsageError(f"--pattern reads lines of text, so --from can't be {options.format}.")
    found = files.find(names, options, stream_format, runner.spool)
    filled = [file for file in found if file.size] or found[:1]
    text = [file for file in filled if file.format == "text"]
    if text and (table := next((file for file in filled if file.format != "text"), None)):
        raise KeyfoldError(
            f"{printable(text[0].name)} is text, but {printable(table.name)} is a table.\n"
            "Narrow the input with a glob, or read all of it one way with --from."
        )
    readers = [_reader(file, options) for file in filled]
    _survey_json([reader for reader in readers if isinstance(reader, JsonReader)], options, runner)
    formats = " and ".join(dict.fromkeys(file.format for file in filled))
    size = sum(file.size for file in filled)
    plural = "s" * (len(filled) != 1)
    description = f"{', '.join(names)} ({len(filled):,} {formats} file{plural}, {size:,} bytes)"
    return Source(
        readers, options, description, "line" if text and not options.pattern else "row", found
    )


def _reader(file: files.InputFile, options: ReadOptions) -> Reader:
    match file.format:
        case "csv" | "tsv":
            return DelimitedReader(file, options)
        case "jsonl":
            return JsonReader(file)
        case "parquet":
            return ParquetReader(file)
    return PatternReader(file, options.pattern) if options.pattern else TextReader(file)


def _expansion(reader: Reader) -> float:
    """Bytes in memory for each byte of the file, judged by its start."""
    spans, extent, held = reader.spans(_SAMPLE_SIZE), Extent(), 0
    for batch in reader.read(list(reader.columns), spans[0], extent):
        if extent.bytes_done >= _SAMPLE_SIZE:  # a compressed file is all one span
            return held / extent.bytes_done
        held += footprint(batch.frame)
    return held * len(spans) / max(reader.size, 1)


def _fields(
    columns: Mapping[str, pl.DataType], above: Path = ()
) -> Iterator[tuple[str, tuple[Path, pl.DataType]]]:
    """Every column and nested field by its dotted name. A real column wins a clash."""
    for name, dtype in columns.items():
        if isinstance(dtype, pl.Struct) and dtype != OBJECTS:
            yield from _fields(pl.Schema(dtype.to_schema()), (*above, name))
    for name, dtype in columns.items():
        yield ".".join((*above, name)), ((*above, name), dtype)


def _union(headers: list[list[str]]) -> list[str]:
    names: dict[str, None] = {}
    for header in headers:
        names |= dict.fromkeys([name for name in header if not matching(name, names)])
    return list(names)


def _own_name(name: str, fields: Mapping[str, object], reader: Reader) -> str:
    found = matching(name, fields)
    if len(found) != 1:
        raise KeyfoldError(
            f"{printable(reader.name)} has no column {name!r}. "
            f"Its columns are: {printable(', '.join(reader.columns))}"
        )
    return found[0]


def _common_type(dtypes: set[pl.DataType]) -> pl.DataType:
    """Where files disagree, a type that loses nothing. Text does, and is inferred again."""
    dtypes = dtypes - {pl.Null()} or dtypes
    if len(dtypes) == 1:
        return dtypes.pop()
    if dtypes and all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128()
    return pl.String()


def _survey_json(readers: list[JsonReader], options: ReadOptions, runner: Runner) -> None:
    """A field may first appear in the last record, so all are looked at, in parallel."""
    if readers:
        scan = _JsonSurvey("", [Projection(reader, {}) for reader in readers], {})
        fields = merge_fields(pickle.loads(block.data()) for block in runner.survey(Flow(scan)))
        names = [field.name for field in fields.fields]
        declared = [name for given, _ in options.types for name in matching(given, names)]
        for reader in readers:
            reader.adopt(fields, as_text=declared)


class _JsonSurvey(FileScan):
    def splits(self, size: int) -> list[FileSplit]:
        return [_JsonSurveySplit(**vars(split)) for split in super().splits(size)]


@dataclass
class _JsonSurveySplit(FileSplit):
    def read(self, context: Context) -> Iterator[bytes]:  # type: ignore[override]
        for projection in self.projections:
            reader = projection.reader
            assert isinstance(reader, JsonReader)
            extent = context.outcome.extent = Extent()
            for chunk in reader.chunks(self.span, extent):
                yield pickle.dumps(reader.survey(chunk))
