"""Finding the fields of JSON Lines, which has no header. It is a map-only job of its own."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from keyfold.errors import NoSuchColumn
from keyfold.formats.fields import Fields
from keyfold.formats.json_samples import sample, size_for_each
from keyfold.formats.json_schema import JsonSchema
from keyfold.formats.jsonl import JsonReader
from keyfold.formats.reader import Extent, Span
from keyfold.options import BadRecordPolicy
from keyfold.patterns.open_files import OpenFiles
from keyfold.plan.named_fields import FirstSteps
from keyfold.plan.source import Source
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import FileScan, FileSplit, Projection, ScanOptions, SpanSplit
from keyfold.runtime.stage import Flow
from keyfold.types.columns import matching
from keyfold.types.json_types import JsonType, merged

_MOST_ENDS = 16

Surveys = Mapping[str, JsonType]
"""The type of each file's records, by its name."""


def as_table(opened: OpenFiles, steps: FirstSteps | None, driver: Driver) -> Source:
    """A job that names its fields makes do with a sample, and its tasks verify the rest."""
    readers = [reader for reader in opened.readers if isinstance(reader, JsonReader)]
    is_alone = len(readers) == len(opened.readers)  # beside other tables, it is a table too
    known = {name: own.type for name, own in opened.samples.items() if own.is_complete}
    unknown = [reader for reader in readers if reader.name not in known]
    if steps and unknown and is_alone and not (opened.options.rename or driver.options.explain):
        with suppress(NoSuchColumn):
            if source := _from_samples(opened, readers, steps):
                return source
    known |= _survey(unknown, opened, driver) if unknown else {}
    surveys = {reader.name: known[reader.name] for reader in readers}  # which orders the fields
    return _table(opened, surveys, JsonSchema(keeps_objects=is_alone))


def _from_samples(
    opened: OpenFiles, readers: Sequence[JsonReader], steps: FirstSteps
) -> Source | None:
    size = size_for_each(len(readers))
    schema = JsonSchema(keeps_objects=True, is_sampled=True)
    samples = {
        own.name: (opened.samples.get(own.name) or sample(own, Span(0, own.body + size))).type
        for own in readers
    }
    undeclared = replace(opened, options=replace(opened.options, types=()))
    if (named := steps.fields_named(source := _table(undeclared, samples, schema))) is None:
        return None
    named.update(name for name, _ in opened.options.types if not source.columns.match(name))
    records, folders = merged(samples.values(), nested=False), _folders(named, source.inputs[0])
    if any(not records.at(name).kinds for name in named - folders):
        # Its first value would change a field's type, and the splits before it would run again.
        longer = [own for own in readers if own.file.splittable and own.size > own.body + size]
        for reader in longer[-_MOST_ENDS:]:
            end = sample(reader, Span(reader.size - size, reader.size, guessed=True)).type
            samples[reader.name] = merged([samples[reader.name], end], nested=False)
        records, source = (
            merged(samples.values(), nested=False),
            _table(undeclared, samples, schema),
        )
    if any(records.at(name).rung is None for name in named) or any(
        _folders(named, fields) != folders or _spells_otherwise(named, fields)
        for fields in source.inputs
        if not fields.is_copy
    ):
        return None
    unseen = {name for name in named if not records.at(name).kinds or records.has_a_map_above(name)}
    assumed = {own.reader.name: (unseen | (named - own.keys())) - folders for own in source.inputs}
    if (folders or any(assumed.values())) and not (steps.may_assume and records.fields):
        return None
    return _table(opened, samples, replace(schema, from_folders=folders), assumed)


def _folders(names: Set[str], fields: Fields) -> frozenset[str]:
    """Those that a file takes from its path."""
    return frozenset(name for name in names if name in fields and not fields[name].path)


def _spells_otherwise(names: Set[str], fields: Fields) -> bool:
    return any(matching(name, fields) not in ([], [name]) for name in names)


def _survey(readers: Sequence[JsonReader], opened: OpenFiles, driver: Driver) -> Surveys:
    """A field may first appear in the last record, so all are looked at, in parallel."""
    projections = [Projection(reader, {}) for reader in readers]
    scan = _Surveys(FileScan("", projections, ScanOptions({}, BadRecordPolicy.of(opened.options))))
    surveys = defaultdict[str, list[JsonType]](list)
    for block in driver.uncounted().stream(Flow(scan)):
        name, found = pickle.loads(block.data())
        surveys[name].append(found)
    return {reader.name: merged(surveys[reader.name], nested=False) for reader in readers}


def _table(
    opened: OpenFiles,
    surveys: Surveys,
    schema: JsonSchema,
    assumed: Mapping[str, Set[str]] | None = None,
) -> Source:
    """Each file has its own keys, with the types that they have in all files."""
    records, types = merged(surveys.values(), nested=False), dict(opened.options.types)
    types |= {old: types[own] for old, new in opened.options.rename for own in matching(new, types)}
    keys = set(records.fields).union(*(assumed or {}).values())
    declared = {
        name: kind for given, kind in types.items() for name in sorted(matching(given, keys))
    }
    schema = replace(schema, type=records, declared=declared)

    first: dict[tuple[tuple[str, ...], frozenset[str]], JsonReader] = {}

    def typed(reader: JsonReader) -> JsonReader:
        own = frozenset(assumed[reader.name] if assumed else ())
        keys = *surveys[reader.name].fields, *sorted(own)
        if alike := first.get((keys, own)):
            reader = reader.with_schema(alike.schema)
            reader.columns = alike.columns
            return reader
        return first.setdefault((keys, own), reader.with_schema(replace(schema, assumed=own), keys))

    readers = [typed(each) if isinstance(each, JsonReader) else each for each in opened.readers]
    return replace(opened, readers=readers).as_table(records if schema.keeps_objects else None)


@dataclass(frozen=True)
class _Surveys:
    """An input format whose splits give what they find in the files."""

    files: FileScan
    description = ""

    @property
    def size(self) -> int:
        return self.files.size

    def inferred(self) -> list[str]:
        return []

    def splits(self, size: int, shared: bool) -> list["_SurveySplit"]:
        splits = self.files.splits(size, shared)
        return [_SurveySplit(own.span, own.size, own, placement=own.placement) for own in splits]


@dataclass
class _SurveySplit(SpanSplit[bytes]):
    files: FileSplit

    def read(self, context: Context) -> Iterator[bytes]:
        context.outcome.skipped.policy = self.files.options.policy
        for projection in self.files.projections:
            reader = projection.reader
            assert isinstance(reader, JsonReader)
            extent = context.outcome.extent = Extent()
            for found in reader.surveys(self.span_for(context), extent, context.reject):
                yield pickle.dumps((reader.name, found))
