"""Reading JSON Lines: whole records beside the columns, and types that are checked on the way."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.errors import KeyfoldError
from keyfold.formats.jsonl import DoesNotFit, JsonReader
from keyfold.patterns.json_assumptions import checked, expect_values
from keyfold.plan.nodes import Scan
from keyfold.runtime.context import Context
from keyfold.runtime.guesses import Guess, GuessChanged
from keyfold.runtime.parsing import parsing
from keyfold.runtime.scan import FileScan, FileSplit, Projection
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.types.json_types import MOST_FIELDS, Scalar
from keyfold.types.ladders import INFERRED
from keyfold.types.views import RECORD, Form, View, written
from keyfold.wording import printable

_MOST_CELLS = 50_000_000

Rungs = Mapping[str, Scalar]


def lower(scan: Scan, files: FileScan, untyped: Set[str]) -> Frames:
    """`files` gives the columns. A type that no survey has settled is a guess."""
    files = _with_records(files, {view for view in scan.views if view.form == Form.RECORD})
    schemas = [_reader_of(own).schema for own in files.projections]
    first, keys, nested = {}, {}, {}
    for name in sorted({view.column for view in scan.views}.union(scan.read or scan.columns.names)):
        if own := next((own for own in files.projections if written(name) in own.paths), None):
            schema, (key,) = _reader_of(own).schema, own.paths[written(name)]
            if (rung := schema.rung_of(key)) is None:
                nested[name] = key
            elif schema.is_sampled or schema.is_unsure_of(key):
                first[name], keys[name] = rung, key
    _require_few_cells(scan, schemas[0].type.objects, files.size)
    files = _with_columns_of(nested, scan, files)
    if not (first or any(schema.assumed or schema.from_folders for schema in schemas)):
        return Flow(files).then(
            parsing(scan.views, scan.views, scan.columns, untyped, scan.numbers)
        )
    unseen = frozenset.intersection(*(schema.assumed for schema in schemas))
    step = Step(partial(_parsed, scan, first, untyped), guesses=True)
    return Flow(_GuessingScan(**vars(files), first=first, keys=keys, unseen=unseen)).then(step)


def _require_few_cells(scan: Scan, rows: int, size: int) -> None:
    """With new keys in each record, a table grows by the square of the file's size."""
    keys = len({view.column for view in scan.views if view.form != Form.RECORD})
    if keys > MOST_FIELDS and rows * keys > max(_MOST_CELLS, 100 * size):
        raise KeyfoldError(
            f"The {rows:,} records of {printable(str(scan.source))} have {keys:,} different keys. "
            f"This job needs a column for each, which makes {rows * keys:,} cells, nearly all "
            "empty.\nName the fields that you need with --select, or write JSON Lines with "
            "--to jsonl."
        )


def _reader_of(projection: Projection) -> JsonReader:
    assert isinstance(projection.reader, JsonReader)
    return projection.reader


def _with_schemas(files: Sequence[Projection], **changes: Any) -> list[Projection]:
    readers = list(map(_reader_of, files))
    distinct = {id(reader.schema): reader.schema for reader in readers}
    new = {key: replace(schema, **changes) for key, schema in distinct.items()}
    return [
        Projection(reader.with_schema(new[id(reader.schema)]), own.paths, own.constants)
        for own, reader in zip(files, readers, strict=True)
    ]


def _with_columns_of(nested: Mapping[str, str], scan: Scan, files: FileScan) -> FileScan:
    """Lists and objects that only become columns, or only text, needn't be Python's objects."""
    forms = defaultdict[str, set[Form]](set)
    for view in (view for view in scan.views if view.form != Form.RECORD):
        forms[view.column].add(view.form)
    records, dtypes = _reader_of(files.projections[0]).schema.type, dict(files.options.dtypes)
    as_columns, as_text = set(), set()
    for name, key in nested.items():
        paths = {own.paths.get(written(name)) for own in files.projections}
        if scan.columns.parsing_of(name).type or paths != {(key,)}:
            continue
        if forms[name] == {Form.TEXT} and not files.options.null:
            as_text.add(key)
            dtypes[written(name)] = pl.String()
        elif forms[name].issubset(INFERRED):
            as_columns.add(key)
            dtypes[written(name)] = records.at(key).dtype
    projections = _with_schemas(
        files.projections, as_columns=frozenset(as_columns), as_text=frozenset(as_text)
    )
    return replace(files, projections=projections, options=replace(files.options, dtypes=dtypes))


def _with_records(files: FileScan, views: Set[View]) -> FileScan:
    """A scan that also gives each row's line, as each of these views."""
    if not (names := sorted(view.name for view in views)):
        return files
    paths = dict.fromkeys(names, (RECORD,))
    dtypes = {**files.options.dtypes, **dict.fromkeys(names, pl.String())}
    projections = [replace(own, paths=own.paths | paths) for own in files.projections]
    return replace(files, projections=projections, options=replace(files.options, dtypes=dtypes))


def _parsed(
    scan: Scan, first: Rungs, untyped: Set[str], frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    mixed = {name for name, rung in _guessed(first, context).items() if rung == Scalar.UNTYPED}
    step = parsing(scan.views, scan.views, scan.columns, untyped | mixed, scan.numbers)
    return step.run(frames, context)


def _guessed(first: Rungs, context: Context) -> Rungs:
    known = {name: context.guesses.get(_slot(name), _guess(rung)) for name, rung in first.items()}
    return {name: Scalar(guess.rung) for name, guess in known.items()}


def _slot(name: str) -> tuple[str, str]:
    return "JSON field", name


def _guess(rung: Scalar) -> Guess:
    return Guess(int(rung), final=rung == Scalar.UNTYPED)


@dataclass(frozen=True)
class _GuessingScan(FileScan):
    first: Rungs = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    unseen: frozenset[str] = frozenset()

    def splits(self, size: int, shared: bool) -> list[FileSplit]:
        return [
            _GuessingSplit(**vars(own), first=self.first, keys=self.keys, unseen=self.unseen)
            for own in super().splits(size, shared)
        ]


@dataclass
class _GuessingSplit(FileSplit):
    first: Rungs
    keys: Mapping[str, str]
    """What the records call each of those columns."""
    unseen: frozenset[str]
    """The fields that are assumed in all files."""

    def read(self, context: Context) -> Iterator[pl.DataFrame]:
        rungs, used = _guessed(self.first, context), context.outcome.guesses
        used |= {_slot(name): _guess(rung) for name, rung in rungs.items()}
        dtypes = {**self.options.dtypes, **{written(n): rung.dtype for n, rung in rungs.items()}}
        by_key = {self.keys[name]: rung for name, rung in rungs.items()}
        expect_values(self.unseen, context)
        projections = [
            replace(own, reader=checked(_reader_of(own), context))
            for own in _with_schemas(self.projections, guesses=by_key)
        ]
        options = replace(self.options, dtypes=dtypes)
        try:
            yield from FileSplit(self.span, self.size, options, projections).read(context)
        except DoesNotFit as misfit:
            names = (name for name, key in self.keys.items() if key == misfit.name)
            used |= {_slot(name): _guess(misfit.rung) for name in names}
            raise GuessChanged from None
