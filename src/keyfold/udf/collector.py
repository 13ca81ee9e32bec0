"""The collector: it takes what functions emit, in batches that fit the task's memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler import layout
from keyfold.errors import KeyfoldError
from keyfold.runtime.context import Context
from keyfold.udf.columnar import Pairs, Runs, WeightedPairs
from keyfold.udf.failures import Records
from keyfold.udf.groups import Collected, ColumnGroups, ObjectGroups
from keyfold.udf.pairs import PairStream
from keyfold.udf.records import RECORDS_IN_A_BATCH
from keyfold.udf.serialization import Serialization

_BYTES_IN_A_PAIR, _BYTES_IN_A_KEY = 64, 400
"""As objects."""


def collect(
    streams: Iterable[PairStream], serialization: Serialization, context: Context
) -> Iterator[Collected]:
    """Grouped by key. There is at least one batch, since the shuffle needs a block."""
    buffer, is_first = _Buffer(serialization), True
    for pairs, errors in streams:
        if columns := _in_columns(pairs, serialization):
            yield from buffer.batches()
            yield ColumnGroups(serialization, columns)
            buffer, is_first = _Buffer(serialization), False
            continue
        with errors:
            rest = iter(pairs)
            while buffer.add(islice(rest, RECORDS_IN_A_BATCH)):
                context.require_process()
                if buffer.size > 3 * context.settings.memory_budget:
                    yield from buffer.batches()
                    buffer, is_first = _Buffer(serialization), False
    yield from buffer.batches() or [ObjectGroups(serialization)] * is_first


def _in_columns(pairs: Iterable[Any], how: Serialization) -> Pairs | WeightedPairs | None:
    if isinstance(pairs, WeightedPairs):
        return pairs.converted(how.for_grouping)
    return how.for_grouping(pairs) if isinstance(pairs, Pairs) and len(pairs) else None


def in_batches(
    streams: Iterable[PairStream], serialization: Serialization, context: Context
) -> Iterator[Records | Pairs]:
    """Where no shuffle follows."""
    for pairs, errors in streams:
        if isinstance(pairs, Pairs) and not serialization.is_json:
            yield from pairs.slices()
            continue
        with errors:
            rest = iter(pairs)
            while some := serialization.listed(islice(rest, RECORDS_IN_A_BATCH)):
                context.require_process()
                yield Records(some)


class _Buffer:
    """The kernel holds pairs unboxed. From the first that it declines, they are kept as objects."""

    def __init__(self, serialization: Serialization) -> None:
        self._objects, self._object_count = ObjectGroups(serialization), 0
        self._unboxed = None
        if kernel.is_on() and not serialization.order_by:
            from keyfold._kernel import PlainCollector

            self._unboxed = PlainCollector(serialization.is_json)

    def add(self, emitted: Iterator[Any]) -> bool:
        """Take some of what a function yields, and return whether there was anything."""
        if self._unboxed is None or self._object_count:
            return self._add_objects(emitted)
        before = len(self._unboxed)
        if not (declined := self._unboxed.add(emitted)):
            return len(self._unboxed) > before
        if len(self._unboxed) < RECORDS_IN_A_BATCH:  # too few for a batch of their own
            self._add_objects(pair for batch in self._columns() for pair in batch)
        return self._add_objects(declined)

    @property
    def size(self) -> int:
        boxed = self._object_count * _BYTES_IN_A_PAIR + len(self._objects.values) * _BYTES_IN_A_KEY
        return boxed + (self._unboxed.size if self._unboxed else 0)

    def batches(self) -> list[Collected]:
        return [*self._columns(), *[self._objects] * bool(self._object_count)]

    def _add_objects(self, emitted: Iterable[Any]) -> bool:
        self._object_count += (count := self._objects.add(emitted))
        return count > 0

    def _columns(self) -> list[ColumnGroups]:
        if not self._unboxed:
            return []
        if not (finished := self._unboxed.finish()):
            raise KeyfoldError("The native kernel failed. To run without it, set KEYFOLD_KERNEL=0.")
        keys, lists = map(_as_struct, finished)
        return [ColumnGroups(self._objects.serialization, Runs(keys, lists))]


def _as_struct(columns: Any) -> pl.Series:
    if not isinstance(columns, tuple | list):
        return pl.Series(columns)
    fields = zip(layout.field_names(columns), map(_as_struct, columns), strict=True)
    return pl.DataFrame(dict(fields)).to_struct()
