"""Reading: a scan of the files, and a step that parses the views of their columns."""

from collections import Counter
from collections.abc import Iterator, Set
from functools import partial
from itertools import islice

import polars as pl

from keyfold.errors import counted
from keyfold.formats.reader import Extent
from keyfold.options import BadRecordPolicy
from keyfold.plan.nodes import Scan
from keyfold.plan.source import Source, first_batches
from keyfold.runtime.driver import Driver
from keyfold.runtime.parsing import ladder_of, parsing
from keyfold.runtime.scan import FileScan, Projection, ScanOptions
from keyfold.runtime.stage import (
    Flow,
    Frames,
)
from keyfold.types.kinds import Cells
from keyfold.types.views import UNTYPED, View, written


def lower(scan: Scan, driver: Driver) -> Frames:
    source, needed = scan.source, {view.column for view in scan.views}
    read = {*scan.columns.names} - source.lacking_columns() if scan.read is None else scan.read
    names, projections = sorted(needed | read), []
    for fields in source.inputs:
        floats = {fields.find(name, may_lack=False).path[0] for name in scan.floats}
        reader = fields.reader.with_floats(floats).within(len(names), scan.bounds)
        projections.append(Projection(reader, {}, {}))
    dtypes, untyped = {}, set()
    for name in names:
        found = source.fields_of(name)
        for field, projection in zip(found, projections, strict=True):
            if field.path:
                projection.paths[written(name)] = field.path
            else:
                projection.constants[written(name)] = field.value
        own_types = {field.dtype for field in found} - {pl.Null()}
        dtypes[written(name)] = dtype = _common_type(own_types)
        if dtype == pl.String and (len(own_types) != 1 or any(field.untyped for field in found)):
            untyped.add(name)
    late, as_floats = (frozenset(map(written, some)) for some in (scan.late, scan.floats))
    policy = BadRecordPolicy.of(source.options)
    options = ScanOptions(dtypes, policy, source.options.null, late, as_floats, scan.counted)
    files = FileScan(str(source), projections, options, partial(_inferred, source, scan.views))
    return Flow(files).then(parsing(scan.views, scan.views, scan.columns, untyped, scan.floats))


def _common_type(dtypes: set[pl.DataType]) -> pl.DataType:
    """Where files disagree, a type that loses nothing. Text does, and is inferred again."""
    if len(dtypes) == 1:
        return next(iter(dtypes))
    if dtypes and all(dtype.is_integer() for dtype in dtypes):
        return pl.Int128()
    return pl.String()


def _inferred(source: Source, views: Set[View]) -> list[str]:
    """For `--explain`."""
    ways = Counter("; ".join(reader.inferred()) for reader in source.readers)
    facts = [
        way + f" ({counted(count, 'file')})" * (len(ways) > 1) for way, count in ways.items() if way
    ]
    keys = (n for f in source.inputs for n, field in f.items() if not field.path and field.untyped)
    if from_folders := ", ".join(dict.fromkeys(keys)):
        facts.append(f"from the names of folders: {from_folders}")
    if types := ", ".join(dict.fromkeys(_first_types(source, views))):
        facts.append(f"by the first rows: {types}")
    return facts


def _first_types(source: Source, views: Set[View]) -> Iterator[str]:
    for fields in source.inputs[:1]:
        wanted = {
            view: field.path[0]
            for view in sorted(views)
            if view.form not in UNTYPED
            and (field := fields.find(view.column, may_lack=True)).untyped
            and len(field.path) == 1
        }
        names = list(dict.fromkeys(wanted.values()))
        for batch in islice(first_batches(fields.reader, names, Extent()), bool(names)):
            for view, name in wanted.items():
                cells = Cells(batch.frame[name].head(1000), fields.reader.notation)
                kinds = ladder_of(view, source.columns.parsing_of(view.column))
                fits_most = min(kinds, key=lambda kind: len(kind.read(cells).misfits))
                yield f"{view.column} is {fits_most.description}"
