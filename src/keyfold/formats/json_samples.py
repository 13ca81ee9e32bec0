"""What the first records of JSON Lines show, or all records of a small file."""

from typing import NamedTuple

from keyfold.errors import BadRecord
from keyfold.formats.jsonl import JsonReader
from keyfold.formats.reader import Extent, Reader, Span
from keyfold.options import KB, MB
from keyfold.types.json_types import JsonType, merged

SAMPLE_SIZE = 1 * MB
"""Of all files together."""
_LEAST_OF_A_FILE = 4 * KB


class JsonSample(NamedTuple):
    type: JsonType
    is_complete: bool
    """It is of all records, and none is bad. So the file needs no survey."""


def size_for_each(files: int) -> int:
    return max(SAMPLE_SIZE // files, _LEAST_OF_A_FILE)


def sample(reader: JsonReader, span: Span) -> JsonSample:
    bad = list[bool]()

    def reject(error: BadRecord) -> None:
        bad[:] = [True]

    found = merged(reader.surveys(span, Extent(), reject), nested=False)
    return JsonSample(found, span == Span() and not bad)


def while_open(reader: Reader, files: int, names_its_fields: bool) -> JsonSample | None:
    """What is worth taking while the file's start is in memory, to save reading it once more."""
    assert isinstance(reader, JsonReader)
    if reader.file.is_small and files > 1 and not (names_its_fields and reader.file.is_local):
        return sample(reader, Span())
    return sample(reader, Span(0, reader.body + size_for_each(files))) if names_its_fields else None
