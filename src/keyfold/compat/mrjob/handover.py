"""What a phase emits, in the form that the next one takes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any

import polars as pl

from keyfold.compat import text
from keyfold.compat.mrjob.pairs import JsonGroups, as_json, returned, returned_columns
from keyfold.compat.mrjob.phases import belongs_to
from keyfold.compat.mrjob.protocol import JSONProtocol
from keyfold.runtime.context import Context
from keyfold.udf.columnar import KEY, Pairs
from keyfold.udf.records import RECORDS_IN_A_BATCH

Stretch = tuple[AbstractContextManager[Any], Iterable[Any]]
"""Some pairs, and what says who is to blame if taking them raises."""


def as_lines(
    stretches: Iterable[Stretch], write: Callable[..., bytes], context: Context
) -> Iterator[bytes]:
    held = bytearray()
    for blaming, pairs in stretches:
        columns = belongs_to(write, JSONProtocol) and _columns(pairs)
        with blaming:
            for lines in _json_lines(columns) if columns else _written(iter(pairs), write):
                held += lines
                if len(held) >= text.batch_size(context):
                    yield bytes(held)
                    held.clear()
    yield bytes(held)


def as_pairs(stretches: Iterable[Stretch]) -> Iterator[list[Any]]:
    for blaming, pairs in stretches:
        with blaming:
            rest = iter(pairs)
            while some := [(returned(k), returned(v)) for k, v in islice(rest, RECORDS_IN_A_BATCH)]:
                yield some
    yield []


def as_groups(stretches: Iterable[Stretch], context: Context) -> Iterator[JsonGroups | Pairs]:
    groups, held = JsonGroups(), 0
    for blaming, pairs in stretches:
        if columns := _columns(pairs):
            yield from (groups, columns) if groups.values else (columns,)
            groups, held = JsonGroups(), 0
            continue
        with blaming:
            rest = iter(pairs)
            while groups.add(islice(rest, RECORDS_IN_A_BATCH)):
                if groups.is_full(held := held + RECORDS_IN_A_BATCH, context):
                    yield groups
                    groups, held = JsonGroups(), 0
    yield groups


def as_rows(data: bytes, sorts_values: bool) -> pl.DataFrame:
    """For the shuffle. The key is what comes before the first tab."""
    lines = text.as_column(data)
    rows = pl.DataFrame([lines.str.splitn("\t", 2).struct[0].alias(KEY), lines])
    return rows if sorts_values else text.by_key(rows)


def _columns(pairs: Iterable[Any]) -> Pairs | None:
    return returned_columns(pairs) if isinstance(pairs, Pairs) and len(pairs) else None


def _written(pairs: Iterator[Any], write: Callable[..., bytes]) -> Iterator[bytes]:
    while lines := [write(key, value) + b"\n" for key, value in islice(pairs, RECORDS_IN_A_BATCH)]:
        yield b"".join(lines)


def _json_lines(pairs: Pairs) -> Iterator[bytes]:
    size = 10 * RECORDS_IN_A_BATCH
    for start in range(0, len(pairs), size):
        some = Pairs(pairs.column.slice(start, size))
        yield from text.as_bytes(as_json(some.keys) + "\t" + as_json(some.values))
