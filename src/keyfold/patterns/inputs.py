"""From the names of files to a table, with a reader for each."""

from collections.abc import Sequence

from keyfold.errors import KeyfoldError, UsageError
from keyfold.formats.patterns import checked
from keyfold.options import BadRecordPolicy, ReadOptions
from keyfold.patterns.open_files import OpenFiles
from keyfold.patterns.opening import open_all, reader_of
from keyfold.plan.named_fields import FirstSteps
from keyfold.plan.node import Node
from keyfold.plan.nodes import Read
from keyfold.plan.source import Source
from keyfold.runtime.driver import Driver
from keyfold.storage import finding
from keyfold.storage.formats import extension, format_of
from keyfold.types.columns import Shape
from keyfold.wording import counted, printable


def open_files(
    read: Read, driver: Driver, steps: FirstSteps | None = None, filters: Sequence[Node] = ()
) -> Source:
    """`steps` are those that follow, if they name all that they need. `filters` may skip files."""
    options = read.options
    if options.pattern and options.format not in (None, "text"):
        raise UsageError(f"--pattern reads lines of text, so --from can't be {options.format}.")
    if options.record_start is not None:
        checked(options.record_start)
    driver.rejects.policies.append(BadRecordPolicy.of(options))
    entries = finding.listed(read.names)
    paths = [str(place) for place, _ in entries]
    if not (filters and paths and "=" in paths[0]):
        return open_listed(read, entries, driver, steps)
    from keyfold.patterns import skipping

    skipped = skipping.ruled_out(paths, filters, options, driver.scratch)
    if skipped and _have_the_same_columns(paths, options):
        kept = [entry for entry in entries if str(entry[0]) not in skipped.names]
        source = open_listed(read, kept, driver, steps)
        if skipping.takes_keys_from_folders(source, skipped):
            source.skipped = skipped._replace(given=read.names, listed=entries)
            return source
    source = open_listed(read, entries, driver, steps)
    if skipped and skipping.takes_keys_from_folders(source, skipped):
        source.skipped = skipped
    return source


def _have_the_same_columns(paths: Sequence[str], options: ReadOptions) -> bool:
    """Or else the job would fail. So any of the files can tell the columns."""
    suffixes = set(map(extension, paths))
    if len(suffixes) > 1 or ".zip" in suffixes or options.allow_missing_columns or options.rename:
        return False
    return (options.format or format_of(paths[0])) != "jsonl"


def open_listed(
    read: Read, entries: Sequence[finding.Entry], driver: Driver, steps: FirstSteps | None = None
) -> Source:
    names, options = read.names, read.options
    opened = open_all(read, entries, driver, names_its_fields=bool(steps))
    found = [each.file for each in opened]
    filled = [each.file for each in opened if each.reader] or found[:1]
    text = [file for file in filled if file.format == "text"]
    if text and (table := next((file for file in filled if file.format != "text"), None)):
        text[0].require_text()
        example = " such as 'NAME.zip/**/*.csv'," * bool(table.member)
        raise KeyfoldError(
            f"{printable(text[0].name)} is text, but {printable(table.name)} is a table.\n"
            f"Narrow the input with a glob,{example} or read all of it one way with --from."
        )
    readers = []
    for reader in [each.reader for each in opened if each.reader] or [reader_of(found[0], options)]:
        if isinstance(reader, KeyfoldError):
            raise reader
        readers.append(reader)
    formats = " and ".join(
        dict.fromkeys("whole" if f.format == "file" else f.format for f in filled)
    )
    size = sum(file.size for file in filled)
    description = f"{', '.join(names)} ({counted(len(filled), formats + ' file')}, {size:,} bytes)"
    shape: Shape = "row" if not text or options.pattern or options.file_column else "line"
    samples = {each.file.name: each.sample for each in opened if each.sample}
    all_open = OpenFiles(readers, filled, found, options, description, shape, samples)
    if any(reader.sparse for reader in readers):
        from keyfold.patterns import json_fields

        return json_fields.as_table(all_open, steps, driver)
    return all_open.as_table()
