"""A Parquet file's footer: what it says that Polars passes over, and copies of it that Polars
can read."""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from keyfold.formats import thrift
from keyfold.formats.arrow_schema import CONTINUATION, ArrowSchema, arrow_schema
from keyfold.formats.repairs import Meaning
from keyfold.formats.thrift import Encoded

MAGIC, _END = b"PAR1", 8
"""A file ends with its footer's length, and the magic."""

# The numbers of fields and types in parquet.thrift.
_SCHEMA, _ROWS, _ROW_GROUPS, _NOTES = 2, 3, 4, 5
_PHYSICAL, _CHILDREN, _CONVERTED, _LOGICAL = 1, 5, 6, 10
_CHUNKS, _GROUP_ROWS, _CHUNK_DETAILS, _LENGTH, _FIRST_PAGE, _DICTIONARY = 1, 3, 3, 7, 9, 11
_MEANINGS = {
    (_PHYSICAL, 3): Meaning.INT96,
    (_CONVERTED, 19): Meaning.JSON,
    (_CONVERTED, 21): Meaning.INTERVAL,
    (_LOGICAL, 12): Meaning.JSON,
    (_LOGICAL, 14): Meaning.UUID,
    (_LOGICAL, 16): Meaning.VARIANT,
}
_FATAL = (Meaning.INTERVAL, Meaning.VARIANT)
"""Polars reads no column of a file that declares one of these."""


class RowGroup(NamedTuple):
    rows: int
    description: Encoded

    def ranges(self, leaves: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Where in the file these leaves' values start and stop."""
        chunks = dict(self.description.fields())[_CHUNKS].items()
        for leaf in leaves:
            details = dict(dict(chunks[leaf].fields())[_CHUNK_DETAILS].fields())
            dictionary = _DICTIONARY in details and details[_DICTIONARY].integer
            start = dictionary or details[_FIRST_PAGE].integer
            yield start, start + details[_LENGTH].integer


class BareFooter(NamedTuple):
    """A footer that Polars can read, but for its row groups."""

    fields: dict[int, Encoded]

    def footer(self, groups: Sequence[RowGroup]) -> bytes:
        """The end of a file that has only these."""
        rows = thrift.integer(sum(group.rows for group in groups))
        listed = thrift.structs([group.description for group in groups])
        data = thrift.struct(self.fields | {_ROWS: rows, _ROW_GROUPS: listed}).data
        return data + len(data).to_bytes(4, "little") + MAGIC


class Footer:
    """Only `taken_apart` looks at the row groups, which are most of it."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        stream.seek(max(size - _END, 0))
        length, magic = int.from_bytes(stream.read(4), "little"), stream.read(4)
        if magic != MAGIC or length + _END > size:
            encrypted = magic == b"PARE"
            raise ValueError(
                "it is encrypted" if encrypted else "it doesn't end as a Parquet file does"
            )
        stream.seek(size - _END - length)
        self._whole = Encoded(thrift.STRUCT, stream.read(length))
        self._schema = next(value for number, value in self._whole.fields() if number == _SCHEMA)
        self.meanings, self._safe_schema = _read_schema(self._schema)
        self.arrow: ArrowSchema | None = None
        if message := base64.b64decode(self.note("ARROW:schema") or ""):
            self.arrow = arrow_schema(message.removeprefix(CONTINUATION)[4:])

    def note(self, key: str) -> str | None:
        """A value of the key-value metadata. Searching saves decoding the row groups before it."""
        data = self._whole.data
        if (start := data.rfind(b"\x18" + thrift.text(key.encode()).data)) < 0:  # as field 1
            return None
        value = dict(Encoded(thrift.STRUCT, data[start:]).fields()).get(2)
        return value.text.decode() if value else ""

    @property
    def stops_polars(self) -> bool:
        return bool(self._safe_schema or (self.arrow and self.arrow.replaced_zones))

    def taken_apart(self) -> tuple[BareFooter, list[RowGroup]]:
        fields = dict(self._whole.fields())
        groups = [
            RowGroup(dict(group.fields())[_GROUP_ROWS].integer, group)
            for group in fields.pop(_ROW_GROUPS).items()
        ]
        fields[_SCHEMA] = self._safe_schema or self._schema
        if self.arrow:
            key, value = map(thrift.text, (b"ARROW:schema", base64.b64encode(self.arrow.message)))
            fields[_NOTES] = thrift.structs([thrift.struct({1: key, 2: value})])
        return BareFooter(fields), [group for group in groups if group.rows]


@lru_cache(8)
def _read_schema(schema: Encoded) -> tuple[list[list[Meaning]], Encoded | None]:
    """The meaning of each leaf of each column and, if some are fatal, a schema without those."""
    elements = [dict(element.fields()) for element in schema.items()]
    rest, fatal = iter(elements[1:]), [e for e in elements if _meaning(e) in _FATAL]

    def leaves(element: dict[int, Encoded]) -> list[Meaning]:
        if not (children := element[_CHILDREN].integer if _CHILDREN in element else 0):
            return [_meaning(element)]
        inner = [leaf for _ in range(children) for leaf in leaves(next(rest))]
        return [Meaning.VARIANT] * len(inner) if _meaning(element) == Meaning.VARIANT else inner

    meanings = list(map(leaves, rest))
    for element in fatal:
        element.pop(_CONVERTED, None)
        element.pop(_LOGICAL, None)
    return meanings, thrift.structs(list(map(thrift.struct, elements))) if fatal else None


def _meaning(element: dict[int, Encoded]) -> Meaning:
    marks = [
        (field, element[field].integer) for field in (_PHYSICAL, _CONVERTED) if field in element
    ]
    if _LOGICAL in element:
        marks += [(_LOGICAL, kind) for kind, _ in element[_LOGICAL].fields()]
    return next((_MEANINGS[mark] for mark in marks if mark in _MEANINGS), Meaning.PLAIN)
