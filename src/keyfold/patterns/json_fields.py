"""Finding the fields of JSON Lines, which has no header. It is a map-only job of its own."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from keyfold.errors import NoSuchColumn
from keyfold.formats.jsonl import JsonReader
from keyfold.formats.reader import Extent, Reader, Span
from keyfold.options import KB, MB, BadRecordPolicy, ReadOptions
from keyfold.plan.named_fields import is_enough_for
from keyfold.plan.node import Node
from keyfold.plan.source import Source
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import FileScan, FileSplit, Projection, ScanOptions, SpanSplit
from keyfold.runtime.stage import Flow
from keyfold.types.columns import matching
from keyfold.types.json_types import JsonType, merged

SAMPLE_SIZE = 1 * MB
"""Of all files together."""
_LEAST_OF_A_FILE = 4 * KB


def with_fields(
    readers: Sequence[Reader],
    source: Callable[[JsonType | None, bool], Source],
    chain: Sequence[Node] | None,
    options: ReadOptions,
    driver: Driver,
) -> Source:
    """A sample is enough if the nodes of the `chain` find in it all that they name."""
    own = [reader for reader in readers if isinstance(reader, JsonReader)]
    if len(own) < len(readers):  # beside other tables, JSON Lines is a table too
        _survey(own, options, driver)
        return source(None, False)
    for reader in own:
        reader.keeps_objects = True
    if chain and not (options.rename or driver.options.explain):
        _sample(own, options)
        with suppress(NoSuchColumn):
            if is_enough_for(chain, sampled := source(own[0].type, True)):
                return sampled
    _survey(own, options, driver)
    return source(own[0].type, False)


def _survey(readers: Sequence[JsonReader], options: ReadOptions, driver: Driver) -> None:
    """A field may first appear in the last record, so all are looked at, in parallel."""
    projections = [Projection(reader, {}) for reader in readers]
    scan = _Surveys(FileScan("", projections, ScanOptions({}, BadRecordPolicy.of(options))))
    surveys = defaultdict[str, list[JsonType]](list)
    for block in driver.uncounted().stream(Flow(scan)):
        name, found = pickle.loads(block.data())
        surveys[name].append(found)
    _adopt(readers, {r.name: merged(surveys[r.name], nested=False) for r in readers}, options)


def _sample(readers: Sequence[JsonReader], options: ReadOptions) -> None:
    size = max(SAMPLE_SIZE // len(readers), _LEAST_OF_A_FILE)

    def start_of(reader: JsonReader) -> JsonType:
        span = Span(0, reader.body + size)
        return merged(reader.surveys(span, Extent(), lambda error: None), nested=False)

    _adopt(readers, {reader.name: start_of(reader) for reader in readers}, options)


def _adopt(
    readers: Sequence[JsonReader], surveys: Mapping[str, JsonType], options: ReadOptions
) -> None:
    found = merged(surveys.values(), nested=False)
    types = dict(options.types)
    types |= {old: types[own] for old, new in options.rename for own in matching(new, types)}
    declared = {
        name: kind for given, kind in types.items() for name in matching(given, found.fields)
    }
    for reader in readers:
        reader.adopt(surveys[reader.name].fields, found, declared)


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
            for found in reader.surveys(self.span, extent, context.reject):
                yield pickle.dumps((reader.name, found))
