"""Finding the fields of JSON Lines, which has no header. It is a map-only job of its own."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from keyfold.formats.jsonl import JsonReader, Survey, merge_fields
from keyfold.formats.reader import Extent
from keyfold.options import BadRecordPolicy, ReadOptions
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import FileScan, FileSplit, Projection, ScanOptions, SpanSplit
from keyfold.runtime.stage import Flow
from keyfold.types.columns import matching


def find_fields(readers: list[JsonReader], options: ReadOptions, driver: Driver) -> None:
    """A field may first appear in the last record, so all are looked at, in parallel."""
    projections = [Projection(reader, {}) for reader in readers]
    scan = _Surveys(FileScan("", projections, ScanOptions({}, BadRecordPolicy.of(options))))
    surveys = defaultdict[str, list[Survey]](list)
    for block in driver.uncounted().stream(Flow(scan)):
        name, survey = pickle.loads(block.data())
        surveys[name].append(survey)
    merged = merge_fields(survey.fields for own in surveys.values() for survey in own)
    names = [field.name for field in merged.fields]
    typed = [name for name, _ in options.types]
    typed += [old for old, new in options.rename if matching(new, typed)]
    declared = {name for given in typed for name in matching(given, names)}
    for reader in readers:
        reader.adopt(surveys[reader.name], merged, as_text=declared)


@dataclass(frozen=True)
class _Surveys:
    """An input format whose splits give what they find in each chunk of the files."""

    files: FileScan
    description = ""

    @property
    def size(self) -> int:
        return self.files.size

    def inferred(self) -> list[str]:
        return []

    def splits(self, size: int, shared: bool) -> list["_SurveySplit"]:
        return [_SurveySplit(own.span, own.size, own) for own in self.files.splits(size, shared)]


@dataclass
class _SurveySplit(SpanSplit[bytes]):
    files: FileSplit

    def read(self, context: Context) -> Iterator[bytes]:
        context.outcome.skipped.policy = self.files.options.policy
        for projection in self.files.projections:
            reader = projection.reader
            assert isinstance(reader, JsonReader)
            extent = context.outcome.extent = Extent()
            for chunk in reader.chunks(self.span, extent, context.reject):
                if survey := reader.survey(chunk):
                    yield pickle.dumps((reader.name, survey))
