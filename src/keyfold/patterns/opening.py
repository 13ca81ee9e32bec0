"""Opening the files of an input: each is read once, for all that planning needs to know of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from keyfold.errors import KeyfoldError
from keyfold.formats.delimited import DelimitedReader
from keyfold.formats.patterns import PatternReader
from keyfold.formats.reader import Reader
from keyfold.formats.text import TextReader
from keyfold.formats.whole_files import WholeFileReader
from keyfold.options import WHOLE_FILES, ReadOptions
from keyfold.plan.nodes import Read
from keyfold.runtime.driver import Driver
from keyfold.storage import finding
from keyfold.storage.files import InputFile
from keyfold.types.numerals import Notation

if TYPE_CHECKING:
    from keyfold.formats.json_samples import JsonSample


class Opened(NamedTuple):
    file: InputFile
    reader: Reader | KeyfoldError | None
    """None for an empty file. An error waits, since one about the whole input says more."""
    sample: "JsonSample | None" = None


def open_all(
    read: Read, entries: Sequence[finding.Entry], driver: Driver, names_its_fields: bool
) -> list[Opened]:
    """The first file with content is the guess. One that starts in the same way needs less work."""
    opener = _Opener(read.options, len(entries), names_its_fields)
    finder, opened = finding.Finder(read.options, read.stream_format, driver.spool), list[Opened]()
    done = 0
    while done < len(entries) and opener.may_learn:
        opened += finder.opened([entries[done]], opener)
        done += 1
    return opened + finder.opened(entries[done:], opener, driver.in_tasks)


@dataclass
class _Opener:
    options: ReadOptions
    files: int
    names_its_fields: bool
    first: DelimitedReader | None = None
    may_learn: bool = True
    """It has seen only empty files, which cost no request."""

    def __call__(self, file: InputFile) -> Opened:
        if not (file.size or file.format in WHOLE_FILES):
            return Opened(file, None)
        is_first, self.may_learn = self.may_learn, False
        try:
            reader = reader_of(file, self.options, self.first)
        except KeyfoldError as error:
            return Opened(file, error)
        if is_first and isinstance(reader, DelimitedReader):
            self.first = reader
        if file.format == "jsonl" and not file.member:
            from keyfold.formats.json_samples import while_open

            with suppress(KeyfoldError):  # it will come again, and be reported with its line
                return Opened(file, reader, while_open(reader, self.files, self.names_its_fields))
        return Opened(file, reader)


def reader_of(
    file: InputFile, options: ReadOptions, first: DelimitedReader | None = None
) -> Reader:
    reader: Reader
    match file.format:
        case "csv" | "tsv":
            alike = first.for_another(file) if first else None
            reader = alike or DelimitedReader(file, options)
        case "jsonl":
            from keyfold.formats.jsonl import JsonReader

            reader = JsonReader(file, options.skip_rows)
        case "parquet":
            from keyfold.formats.parquet import ParquetReader

            reader = ParquetReader(file)
        case "arrow":
            from keyfold.formats.arrow import ArrowReader

            reader = ArrowReader(file)
        case "file" | "binary":
            reader = WholeFileReader(file)
        case _ if options.pattern:
            reader = PatternReader(file, options.pattern, options.skip_rows, options.record_start)
        case _:
            reader = TextReader(file, options.skip_rows, options.record_start)
    if options.decimal_comma or options.decimal_point:
        reader.notation = Notation.COMMA if options.decimal_comma else Notation.POINT
    return reader
