"""Reading: a scan of the files, and a step that parses the views of their columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from functools import partial
from itertools import islice

from keyfold.formats.reader import Extent
from keyfold.options import BadRecordPolicy
from keyfold.patterns.column_types import InFile, common_type, require_readable, with_nanoseconds
from keyfold.plan.nodes import Read, Scan
from keyfold.plan.source import Source, first_batches
from keyfold.runtime import numeric_markers
from keyfold.runtime.driver import Driver
from keyfold.runtime.parsing import ladder_of, parsing
from keyfold.runtime.scan import FileScan, Projection, ScanOptions
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.storage.partitions import partition_values
from keyfold.types.columns import folded
from keyfold.types.kinds import Cells
from keyfold.types.views import UNTYPED, Form, View, written
from keyfold.wording import counted


def lower(scan: Scan, driver: Driver) -> Frames:
    (source, skipped), forms_of = _to_read(scan, driver), defaultdict[str, set[Form]](set)
    for view in (view for view in scan.views if view.form != Form.RECORD):
        forms_of[view.column].add(view.form)
    read = {*scan.columns.names} - source.lacking_columns() if scan.read is None else scan.read
    names, readers = sorted(forms_of.keys() | read), [fields.reader for fields in source.inputs]
    places, dtypes, untyped = {}, {}, set()
    for name in names:
        forms = forms_of[name]
        files = list(map(InFile, readers, source.fields_of(name)))
        if forms:
            require_readable(name, files)
            files = with_nanoseconds(name, files, driver)
            readers = [own.reader for own in files]
        # A declared type is parsed from each file's text.
        is_declared = source.columns.parsing_of(name).type
        found = common_type(name, files, set() if is_declared else forms, driver)
        places[written(name)], dtypes[written(name)] = [own.field for own in files], found.dtype
        if found.untyped:
            untyped.add(name)
    projections = []
    for n, reader in enumerate(readers):
        paths = {name: own[n].path for name, own in places.items() if own[n].path}
        constants = {name: own[n].value for name, own in places.items() if not own[n].path}
        projections.append(Projection(reader.within(len(names), scan.bounds), paths, constants))
    options = ScanOptions(
        dtypes,
        BadRecordPolicy.of(source.options),
        source.options.null,
        late=frozenset(map(written, scan.late)),
        numbers=frozenset(map(written, scan.numbers)),
        folds=scan.folds and driver.options.combine and not driver.options.shows_records,
        variances=frozenset(map(written, scan.variances)),
    )
    inferred = partial(_inferred, source, scan.views, len(skipped))
    input = FileScan(str(source), projections, options, inferred, skipped)
    if source.columns.has_records:
        from keyfold.patterns import read_json

        return read_json.lower(scan, input, untyped)
    flow = Flow(input)
    unsure = [written(name) for name in sorted(untyped - source.columns.text)]
    if unsure and source.has_numeric_markers:
        marking = partial(numeric_markers.mapper, unsure, source.options.null)
        flow = flow.then(Step(marking, guesses=True))
    return flow.then(parsing(scan.views, scan.views, scan.columns, untyped, scan.numbers))


def _to_read(scan: Scan, driver: Driver) -> tuple[Source, frozenset[str]]:
    """The input, and the names of its files that can be skipped."""
    if not (skipped := (source := scan.source).skipped):
        return source, frozenset()
    from keyfold.patterns import inputs, skipping

    if skipping.changes_no_type(scan, skipped, driver.scratch):
        return source, skipped.names
    if skipped.listed:
        source = inputs.open_listed(Read((), skipped.given, source.options), skipped.listed, driver)
    return source, frozenset()


def _inferred(source: Source, views: Set[View], skipped: int) -> list[str]:
    """For `--explain`."""
    ways = Counter("; ".join(reader.inferred()) for reader in source.readers)
    facts = [
        way + f" ({counted(count, 'file')})" * (len(ways) > 1) for way, count in ways.items() if way
    ]
    keys = (n for f in source.inputs for n, field in f.items() if not field.path and field.untyped)
    if from_folders := ", ".join(dict.fromkeys(keys)):
        facts.append(f"from the names of folders: {from_folders}")
    if skipped:
        facts.append(f"skipped, since their folders fail the condition: {counted(skipped, 'file')}")
    in_folders = (key for file in source.files for key in partition_values(file.name))
    stored = {folded(n) for f in source.inputs for n, field in f.items() if field.path}
    if both := ", ".join(key for key in dict.fromkeys(in_folders) if folded(key) in stored):
        facts.append(f"stored in files, which win over their folders: {both}")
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
