"""From the names of files to a table: a reader for each, and the survey that JSON needs."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from keyfold.errors import KeyfoldError, UsageError, counted, printable
from keyfold.formats.delimited import DelimitedReader
from keyfold.formats.fields import Fields
from keyfold.formats.jsonl import JsonReader, Survey, merge_fields
from keyfold.formats.patterns import PatternReader
from keyfold.formats.reader import Extent, Reader
from keyfold.formats.remote_parquet import RemoteParquetReader
from keyfold.formats.tables import ParquetReader
from keyfold.formats.text import TextReader
from keyfold.options import BadRecordPolicy, ReadOptions
from keyfold.plan.nodes import Read
from keyfold.plan.source import Source
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.scan import FileScan, FileSplit, Projection, ScanOptions
from keyfold.runtime.stage import Flow
from keyfold.storage import files
from keyfold.types.columns import matching
from keyfold.types.numerals import Notation


def open_files(read: Read, driver: Driver) -> Source:
    names, options, stream_format = list(read.names), read.options, read.stream_format
    if options.pattern and options.format not in (None, "text"):
        raise UsageError(f"--pattern reads lines of text, so --from can't be {options.format}.")
    driver.rejects.policies.append(BadRecordPolicy.of(options))
    found = files.find(names, options, stream_format, driver.spool)
    filled = [file for file in found if file.size] or found[:1]
    text = [file for file in filled if file.format == "text"]
    if text and (table := next((file for file in filled if file.format != "text"), None)):
        raise KeyfoldError(
            f"{printable(text[0].name)} is text, but {printable(table.name)} is a table.\n"
            "Narrow the input with a glob, or read all of it one way with --from."
        )
    are_remote = not any(file.path.local for file in filled)
    readers = files.for_each(lambda file: _reader(file, options), filled, are_remote)
    _survey_json([reader for reader in readers if isinstance(reader, JsonReader)], options, driver)
    formats = " and ".join(dict.fromkeys(file.format for file in filled))
    size = sum(file.size for file in filled)
    description = f"{', '.join(names)} ({counted(len(filled), formats + ' file')}, {size:,} bytes)"
    rows = bool(not text or options.pattern or options.file_column)
    inputs = [Fields(*pair, options, rows) for pair in zip(readers, filled, strict=True)]
    return Source(inputs, options, description, "row" if rows else "line", found)


def _reader(file: files.InputFile, options: ReadOptions) -> Reader:
    reader: Reader
    match file.format:
        case "csv" | "tsv":
            reader = DelimitedReader(file, options)
        case "jsonl":
            reader = JsonReader(file, options.skip_rows)
        case "parquet" if not file.path.local:
            reader = RemoteParquetReader(file)
        case "parquet":
            reader = ParquetReader(file)
        case _ if options.pattern:
            reader = PatternReader(file, options.pattern, options.skip_rows)
        case _:
            reader = TextReader(file, options.skip_rows)
    if options.decimal_comma or options.decimal_point:
        reader.notation = Notation.COMMA if options.decimal_comma else Notation.POINT
    return reader


def _survey_json(readers: list[JsonReader], options: ReadOptions, driver: Driver) -> None:
    """A field may first appear in the last record, so all are looked at, in parallel."""
    if not readers:
        return
    projections = [Projection(reader, {}) for reader in readers]
    scan = _JsonSurvey("", projections, ScanOptions({}, BadRecordPolicy.of(options)))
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


class _JsonSurvey(FileScan):
    def splits(self, size: int, shared: bool) -> list[FileSplit]:
        return [_JsonSurveySplit(**vars(split)) for split in super().splits(size, shared)]


@dataclass
class _JsonSurveySplit(FileSplit):
    def read(self, context: Context) -> Iterator[bytes]:  # type: ignore[override]
        context.outcome.skipped.policy = self.reading.policy
        for projection in self.projections:
            reader = projection.reader
            assert isinstance(reader, JsonReader)
            extent = context.outcome.extent = Extent()
            for chunk in reader.chunks(self.span, extent, context.reject):
                if survey := reader.survey(chunk):
                    yield pickle.dumps((reader.name, survey))
