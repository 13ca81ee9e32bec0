"""The collector: it takes what functions emit, in batches that fit the task's memory."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import polars as pl

from keyfold import kernel
from keyfold.errors import KeyfoldError
from keyfold.options import MB
from keyfold.pickling import dump_each
from keyfold.runtime.context import Context
from keyfold.udf.columnar import Pairs, Runs, WeightedPairs, may_be_spelled_unalike
from keyfold.udf.failures import Records
from keyfold.udf.groups import Collected, ColumnGroups, ObjectGroups
from keyfold.udf.pairs import PairStream
from keyfold.udf.records import RECORDS_IN_A_BATCH
from keyfold.udf.serialization import Serialization

if TYPE_CHECKING:
    from keyfold._kernel import PlainCollector

_BYTES_IN_A_PAIR, _BYTES_IN_A_KEY = 64, 400
"""The least that each takes as Python objects."""
_OBJECTS_AT_A_TIME, _MEASURED, _MOST_OBJECTS = 2000, 8, 2000
_SHARED = (type, FunctionType, ModuleType)
_BATCH_SIZE = 16 * MB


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
                if buffer.size > 2 * context.settings.memory_budget:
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
    for given, errors in streams:
        if isinstance(given, Pairs) and (pairs := serialization.columns(given)):
            yield from pairs.slices()
            continue
        with errors:
            rest = iter(given)
            while batches := _next_batches(rest, serialization, context):
                yield from batches


def _next_batches(rest: Iterator[Any], how: Serialization, context: Context) -> list[Any]:
    """Pairs for an mrjob job's next step are in columns, up to the first that can't be."""
    batches: list[Any] = []
    declined: list[Any] = []
    if how.is_json and kernel.is_on():
        from keyfold._kernel import PlainCollector

        unboxed, before = PlainCollector(is_json=True, groups=False), -1
        size = min(max(context.settings.memory_budget, MB), _BATCH_SIZE)
        while not declined and before < len(unboxed) and unboxed.size < size:
            before = len(unboxed)
            declined = unboxed.add(islice(rest, RECORDS_IN_A_BATCH))
            if unboxed:
                context.require_process()
        batches += [Pairs(_finished(unboxed))] if unboxed else []
        if not declined:
            return batches
    if some := how.listed(chain(declined, islice(rest, RECORDS_IN_A_BATCH))):
        context.require_process()
        batches.append(Records(some))
    return batches


class _Buffer:
    """The kernel holds pairs unboxed. From the first that it declines, they are kept as objects."""

    def __init__(self, serialization: Serialization) -> None:
        self._objects, self._object_count = ObjectGroups(serialization), 0
        self._in_a_pair, self._in_a_key, self._measured_at = _BYTES_IN_A_PAIR, _BYTES_IN_A_KEY, 0
        self._unboxed = None
        if kernel.is_on() and not serialization.order_by:
            from keyfold._kernel import PlainCollector

            self._unboxed = PlainCollector(serialization.is_json, groups=True)

    def add(self, emitted: Iterator[Any]) -> bool:
        """Take some of what a function yields, and return whether there was anything."""
        if self._unboxed is None or self._object_count:
            return self._add_objects(islice(emitted, _OBJECTS_AT_A_TIME))
        before = len(self._unboxed)
        if not (declined := self._unboxed.add(emitted)):
            return len(self._unboxed) > before
        if len(self._unboxed) < RECORDS_IN_A_BATCH:  # too few for a batch of their own
            self._add_objects(pair for batch in self._columns() for pair in batch)
        return self._add_objects(declined)

    @property
    def size(self) -> int:
        boxed = self._object_count * self._in_a_pair + len(self._objects.values) * self._in_a_key
        return boxed + (self._unboxed.size if self._unboxed else 0)

    def batches(self) -> list[Collected]:
        return [*self._columns(), *[self._objects] * bool(self._object_count)]

    def _add_objects(self, emitted: Iterable[Any]) -> bool:
        self._object_count += (count := self._objects.add(emitted))
        if count >= _OBJECTS_AT_A_TIME and self._object_count >= 2 * self._measured_at:
            self._measure()
        return count > 0

    def _measure(self) -> None:
        """Each key's values will be one pickle, which holds any class of a script whole."""
        self._measured_at = self._object_count
        recent = [own[-1] for own in islice(reversed(self._objects.values.values()), _MEASURED)]
        self._in_a_pair = max(_size_of(recent) // len(recent), _BYTES_IN_A_PAIR)
        with suppress(KeyfoldError):  # a combiner may yet make something picklable of them
            self._in_a_key = _BYTES_IN_A_KEY + 2 * len(dump_each(recent[:1])[0])

    def _columns(self) -> list[Collected]:
        if not self._unboxed:
            return []
        how = self._objects.serialization
        columns = ColumnGroups(how, runs := Runs(*_finished(self._unboxed).struct.unnest()))
        if not (how.is_json and may_be_spelled_unalike(runs.keys)):
            return [columns]
        objects = ObjectGroups(how)  # another task's keys may equal these, but be written unalike
        objects.add(columns)
        return [objects]


def _size_of(values: list[Any]) -> int:
    """Their bytes, with what they refer to."""
    sizes, waiting = dict[int, int](), values.copy()
    while waiting and len(sizes) < _MOST_OBJECTS:
        if id(part := waiting.pop()) not in sizes and not isinstance(part, _SHARED):
            sizes[id(part)] = sys.getsizeof(part, 0)
            waiting += gc.get_referents(part)
    return sum(sizes.values())


def _finished(unboxed: "PlainCollector") -> pl.Series:
    if not (column := unboxed.finish()):
        raise KeyfoldError("The native kernel failed. To run without it, set KEYFOLD_KERNEL=0.")
    return pl.Series(column)
