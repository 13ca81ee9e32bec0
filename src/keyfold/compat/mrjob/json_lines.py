"""mrjob's JSON protocols, for many pairs at once."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compat import text
from keyfold.compat.mrjob.phases import belongs_to
from keyfold.compat.mrjob.protocol import JSONProtocol, JSONValueProtocol
from keyfold.compat.mrjob.serialization import as_json
from keyfold.compat.text import LineBatch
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


def of_columns(pairs: Pairs, write: Callable[..., bytes]) -> Iterator[bytes]:
    for some in pairs.slices():
        lines = as_json(some.values)
        if belongs_to(write, JSONProtocol):
            lines = as_json(some.keys) + "\t" + lines
        yield from text.as_bytes(lines)


def of_objects(pairs: Iterable[Any], write: Callable[..., bytes]) -> Iterator[bytes]:
    """Through any protocol."""

    def line(pair: Any) -> bytes:
        key, value = pair
        return write(key, value)

    def joined(some: Iterator[Any]) -> bytes:
        if is_json(write) and kernel.is_on():
            from keyfold._kernel import objects_as_json

            return objects_as_json(some, belongs_to(write, JSONProtocol), line)
        return b"".join([write(key, value) + b"\n" for key, value in some])

    rest = iter(pairs)
    while lines := joined(islice(rest, RECORDS_IN_A_BATCH)):
        yield lines
