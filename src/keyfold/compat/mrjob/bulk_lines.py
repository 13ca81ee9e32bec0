"""mrjob's protocols for JSON and text, for many pairs at once."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compat.mrjob.phases import belongs_to
from keyfold.compat.mrjob.protocol import (
    JSONProtocol,
    JSONValueProtocol,
    TextProtocol,
    TextValueProtocol,
)
from keyfold.compat.mrjob.serialization import AS_JSON, as_json
from keyfold.compat.text import LineBatch
from keyfold.formats.writers import with_line_ends
from keyfold.udf.columnar import Pairs
from keyfold.udf.records import RECORDS_IN_A_BATCH


def is_json(method: Callable[..., Any]) -> bool:
    """Of a protocol's `read` or `write`."""
    return belongs_to(method, JSONProtocol) or belongs_to(method, JSONValueProtocol)


def in_columns(batch: LineBatch, read: Callable[..., Any]) -> Pairs | None:
    """What the protocol would read from each line, unless a line is unusual or bad."""
    if not (batch.data and is_json(read) and kernel.is_on()):
        return None
    from keyfold._kernel import pairs_from_json

    column = pairs_from_json(batch.data, belongs_to(read, JSONProtocol))
    return None if column is None else Pairs(pl.Series(column), locate=batch.locate)


def pairs_in(batch: LineBatch, read: Callable[..., Any]) -> Iterable[Any]:
    """Through any protocol."""
    return in_columns(batch, read) or (read(line) for line in batch.lines.as_bytes())


def of_columns(pairs: Pairs, write: Callable[..., bytes]) -> Iterator[bytes] | None:
    """None if the protocol must be called for each pair, if only for its error."""
    if is_json(write):
        spell: Callable[[pl.Series], pl.Series]
        columns, spell, is_keyed = AS_JSON.columns(pairs), as_json, belongs_to(write, JSONProtocol)
    elif belongs_to(write, TextValueProtocol) or belongs_to(write, TextProtocol):
        is_keyed = belongs_to(write, TextProtocol) and pairs.keys.dtype != pl.Null
        written = [pairs.values, *[pairs.keys] * is_keyed]
        are_texts = all(part.dtype == pl.String and not part.has_nulls() for part in written)
        columns, spell = pairs if are_texts else None, pl.Series.clone
    else:
        return None

    def lines(some: Pairs) -> bytes:
        values = spell(some.values)
        return with_line_ends(spell(some.keys) + "\t" + values if is_keyed else values)

    return map(lines, columns.slices()) if columns else None


def of_objects(pairs: Iterable[Any], write: Callable[..., bytes]) -> Iterator[bytes]:
    """Through any protocol."""

    def line(pair: Any) -> bytes:
        key, value = pair
        return write(key, value)

    def joined(some: Iterator[Any]) -> bytes:
        if is_json(write) and kernel.is_on():
            from keyfold._kernel import objects_as_json

            return objects_as_json(some, belongs_to(write, JSONProtocol), line)
        if belongs_to(write, TextValueProtocol):
            return b"\n".join([*[value.encode() for _, value in some], b""])
        return b"".join([write(key, value) + b"\n" for key, value in some])

    rest = iter(pairs)
    while lines := joined(islice(rest, RECORDS_IN_A_BATCH)):
        yield lines
