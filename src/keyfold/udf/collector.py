"""The collector: it takes what functions emit, and groups it by key for the shuffle.

A row of the shuffle holds a key's bytes, and a run of its values.
"""

import heapq
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice, repeat
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold.compiler.layout import to_python
from keyfold.pickling import dump_each
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import keys
from keyfold.udf.columnar import KEY, Pairs, Runs, by_key
from keyfold.udf.failures import RecordCursor, Records
from keyfold.udf.pairs import Pair, PairStream, as_pair
from keyfold.udf.records import RECORDS_IN_A_BATCH
from keyfold.udf.serialization import Group, Serialization

_ORDER, _RUN = "order", "run"
_VALUES_IN_A_RUN = 10_000
"""A reducer's values are unpickled one run at a time."""
_BYTES_IN_A_PAIR, _BYTES_IN_A_KEY = 64, 400


@dataclass
class Collected(ABC):
    """A batch for the shuffle. Each key's values are in the order in which they were yielded."""

    serialization: Serialization

    @abstractmethod
    def groups(self) -> Iterable[Group]: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Pair]:
        return _pairs_in(self.groups())

    def only(self, keys: Collection[Any]) -> "ObjectGroups":
        groups = ObjectGroups(self.serialization)
        groups.add(pair for pair in self if pair[0] in keys)
        return groups

    def received(self, keys: KeyRange) -> Iterator[Pair]:
        return _pairs_in(regroup(keys, self.serialization))


@dataclass
class ObjectGroups(Collected):
    values: dict[Any, list[Any]] = field(default_factory=dict)

    def groups(self) -> Iterable[tuple[Any, list[Any]]]:
        return self.serialization.groups_in(self.values)

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def commonest(self, count: int) -> list[tuple[Any, int]]:
        return heapq.nlargest(count, ((k, len(v)) for k, v in self.groups()), itemgetter(1))

    def add(self, emitted: Iterable[Any]) -> bool:
        """Take what a function yields, and return whether that was anything."""
        # Every pair of every job passes through this loop, so it calls no Python in the usual case,
        # and looks up no global: not even the built-ins.
        groups, how, pair = self.values, self.serialization, None
        unchanged, copy, dict_key, is_json = how.unchanged, how.copy, how.dict_key, how.is_json
        type_of, a_tuple, text = type, tuple, str
        for pair in emitted:
            try:
                key, value = pair if is_json or type_of(pair) is a_tuple else as_pair(pair)
            except (TypeError, ValueError):
                key, value = as_pair(pair)  # which says what is wrong
            if (kind := type_of(value)) is a_tuple:
                for item in value:
                    if type_of(item) not in unchanged:
                        value = copy(value)
                        break
                else:
                    if is_json:
                        value = [*value]
            elif kind not in unchanged:
                value = copy(value)
            if is_json and type_of(key) is not text:
                key = dict_key(key)
            try:
                groups[key].append(value)
            except (KeyError, TypeError, ValueError):  # a new key, or one without a hash
                key = key if is_json or type_of(key) is text else dict_key(key)
                groups.setdefault(key, []).append(value)
        return pair is not None

    def to_frame(self) -> pl.DataFrame:
        if order_by := self.serialization.order_by:
            return self._to_sortable_frame(order_by)
        runs = list(self.groups())
        if max(map(len, self.values.values()), default=0) > _VALUES_IN_A_RUN:
            runs = [
                (key, values[start : start + _VALUES_IN_A_RUN])
                for key, values in runs
                for start in range(0, len(values), _VALUES_IN_A_RUN)
            ]
        encoded = self.serialization.encode_all(map(itemgetter(0), runs))
        return _binary({KEY: encoded, _RUN: dump_each(runs)})

    def _to_sortable_frame(self, order_by: Callable[[Any], Any]) -> pl.DataFrame:
        """A row for each value, after a row that sorts first and holds the key itself."""
        encoded = keys.encode_all(self.values)
        values = list(chain.from_iterable(self.values.values()))
        cursor = RecordCursor("order_by function", [Records(values)], noun="value")
        with cursor.reporting():
            places = keys.encode_all(keys.admit(order_by(value)) for value in cursor.records)
        owners = chain.from_iterable(map(repeat, encoded, map(len, self.values.values())))
        runs = dump_each([(key, []) for key in self.values] + [(None, [v]) for v in values])
        return _binary(
            {KEY: [*encoded, *owners], _ORDER: [b""] * len(encoded) + places, _RUN: runs}
        )


@dataclass
class ColumnGroups(Collected):
    """Compiled pairs. They are grouped only when no compiled combiner has folded them."""

    content: Pairs | Runs

    def _runs(self) -> Runs:
        return Runs.grouped(self.content) if isinstance(self.content, Pairs) else self.content

    def groups(self) -> Iterator[Group]:
        return ((key, list(values)) for key, values in self._runs().to_python())

    def __len__(self) -> int:
        return len(self.content)

    def commonest(self, count: int) -> Iterator[tuple[Any, int]]:
        counts = by_key(self.content.keys, {}, pl.len()).sort("len", descending=True).head(count)
        return zip(to_python(counts[KEY]), counts["len"], strict=True)

    def to_frame(self) -> pl.DataFrame:
        runs = self._runs()
        return runs.to_frame(self.serialization.encode_column(runs.keys))


def collect(
    streams: Iterable[PairStream], serialization: Serialization, context: Context
) -> Iterator[Collected]:
    """At least one batch, since the shuffle needs a block. Each fits the task's memory."""
    groups, held, is_first = ObjectGroups(serialization), 0, True
    for pairs, errors in streams:
        if isinstance(pairs, Pairs) and len(pairs) and (columns := serialization.columns(pairs)):
            yield from [groups] * bool(groups.values)
            yield ColumnGroups(serialization, columns)
            groups, held, is_first = ObjectGroups(serialization), 0, False
            continue
        with errors:
            rest = iter(pairs)
            while groups.add(islice(rest, RECORDS_IN_A_BATCH)):
                context.require_process()
                held += RECORDS_IN_A_BATCH  # an upper bound, since counting each pair costs time
                size = held * _BYTES_IN_A_PAIR + len(groups.values) * _BYTES_IN_A_KEY
                if size > 3 * context.settings.memory_budget:
                    yield groups
                    groups, held, is_first = ObjectGroups(serialization), 0, False
    yield from [groups] * (is_first or bool(groups.values))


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


def regroup(keys: KeyRange, serialization: Serialization) -> Iterable[Group]:
    """Each key as it was first seen, with a lazy iterator over its values."""

    def groups() -> Iterator[Group]:
        for _, same_key in groupby(chain.from_iterable(map(_rows, frames)), itemgetter(0)):
            runs = map(second, same_key)
            key, values = next(runs)
            yield key, chain(values, chain.from_iterable(map(second, runs)))

    second = itemgetter(1)
    frames = keys.sorted_frames((KEY, _ORDER) if serialization.order_by else (KEY,))
    return serialization.for_a_reducer(groups())


def _rows(frame: pl.DataFrame) -> Iterator[tuple[bytes, Any]]:
    """Each row's bytes and run, which is either pickled or in columns."""
    pickles = frame[_RUN].drop_nulls() if _RUN in frame.columns else pl.Series()
    sources: list[Iterator[Any]] = [map(pickle.loads, to_python(pickles))]
    turns = pl.zeros(frame.height, pl.Int32, eager=True)
    for rows, runs in Runs.all_in(frame):
        turns = turns.set(rows, len(sources))
        sources.append(runs.to_python())
    in_turn = map(next, map(sources.__getitem__, to_python(turns)))
    return zip(to_python(frame[KEY]), in_turn if len(sources) > 1 else sources[0], strict=True)


def _binary(columns: dict[str, list[bytes]]) -> pl.DataFrame:
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Binary))


def _pairs_in(groups: Iterable[Group]) -> Iterator[Pair]:
    return (pair for key, values in groups for pair in zip(repeat(key), values))
