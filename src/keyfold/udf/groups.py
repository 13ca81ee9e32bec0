"""Pairs that are grouped by key, on their way to the shuffle and back.

A row of the shuffle holds a key's bytes, and a run of its values.
"""

import heapq
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler.layout import to_python
from keyfold.pickling import dump_each
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import keys
from keyfold.udf.columnar import KEY, Pairs, Runs, WeightedPairs, by_key, in_runs, merged_runs
from keyfold.udf.failures import RecordCursor, Records
from keyfold.udf.pairs import Pair
from keyfold.udf.serialization import Group, Serialization

_ORDER, _RUN = "order", "run"
_VALUES_IN_A_RUN = 10_000
"""A reducer's values are unpickled one run at a time."""


@dataclass
class Collected(ABC):
    """A batch for the shuffle. Each key's values are in the order in which they were yielded."""

    serialization: Serialization

    @abstractmethod
    def groups(self) -> Iterable[Group]: ...

    @abstractmethod
    def for_a_combiner(self) -> Iterator[Group]:
        """The batch can't be read again after that."""

    @abstractmethod
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Pair]:
        return _pairs_in(self.groups())

    def only(self, keys: Collection[Any]) -> "ObjectGroups":
        groups = ObjectGroups(self.serialization)
        groups.add(pair for pair in self if pair[0] in keys)
        return groups

    def received(self, keys: KeyRange) -> Iterator[Pair]:
        return _pairs_in(self.serialization.as_received(regroup(keys, self.serialization)))


@dataclass
class ObjectGroups(Collected):
    values: dict[Any, list[Any]] = field(default_factory=dict)

    def groups(self) -> Iterable[tuple[Any, list[Any]]]:
        return self.serialization.groups_in(self.values)

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def commonest(self, count: int) -> list[tuple[Any, int]]:
        return heapq.nlargest(count, ((k, len(v)) for k, v in self.groups()), itemgetter(1))

    def for_a_combiner(self) -> Iterator[Group]:
        yield from self.serialization.for_a_combiner(self.groups())
        self.values.clear()  # earlier steps still refer to it

    def add(self, emitted: Iterable[Any]) -> int:
        """Take what a function yields, and return how many pairs that was."""
        how, count = self.serialization, 0
        if kernel.is_on():
            from keyfold._kernel import group_pairs

            return group_pairs(how, emitted, self.values)
        for key, value in map(how.as_pair, emitted):
            value = how.copy(value)
            if how.is_json or (values := self._known(key)) is None:
                values = self.values.setdefault(how.dict_key(key), [])
            values.append(value)
            count += 1
        return count

    def _known(self, key: Any) -> list[Any] | None:
        """A key that equals an earlier one needs no check."""
        try:
            return self.values.get(key)
        except Exception:  # it has no hash, as the check will say
            return None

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
    """The kernel's runs, or compiled pairs. Those are grouped only if no combiner folds them."""

    content: Pairs | WeightedPairs | Runs

    def runs(self) -> Runs:
        content = self.content
        pairs = content.written_out() if isinstance(content, WeightedPairs) else content
        return Runs.grouped(pairs) if isinstance(pairs, Pairs) else pairs

    def groups(self) -> Iterator[Group]:
        return self.runs().to_python()

    def for_a_combiner(self) -> Iterator[Group]:
        return self.serialization.runs_for_a_combiner(self.runs()).to_python()

    def __len__(self) -> int:
        return len(self.content)

    def commonest(self, count: int) -> Iterator[tuple[Any, int]]:
        content = self.content
        if isinstance(content, Pairs):
            sizes = pl.ones(len(self), pl.Int64, eager=True)
        else:
            sizes = content.lengths if isinstance(content, Runs) else content.weights
        counts = by_key(content.keys, {"len": sizes}, pl.col("len").sum())
        counts = counts.sort("len", descending=True).head(count)
        return zip(to_python(counts[KEY]), counts["len"], strict=True)

    def to_frame(self) -> pl.DataFrame:
        runs = self.runs()
        runs = runs.narrowed() if len(runs) > len(runs.keys) else runs
        return runs.to_frame(self.serialization.encode_column(runs.keys))


def regroup(keys: KeyRange, serialization: Serialization) -> Iterable[Group]:
    """Each key as it was first seen, with a lazy iterator over its values."""
    frames = keys.sorted_frames((KEY, _ORDER) if serialization.order_by else (KEY,))
    if keys.fits and not serialization.order_by:
        (frame,) = keys.frames()
        frame = frame if frame[KEY].is_sorted() else sorted_by(frame, (KEY,))
        for rows, runs in Runs.all_in(frame):
            if rows.all() and not runs.filling:
                return _joined(runs, frame[KEY])
        frames = iter([frame])
    return serialization.for_a_reducer(joined_row_by_row(frames))


def _joined(runs: Runs, encoded: pl.Series) -> Iterator[Group]:
    firsts, lengths = merged_runs(encoded, runs.lengths)
    return zip(to_python(runs.keys.gather(firsts)), in_runs(runs.values, lengths), strict=True)


def joined_row_by_row(frames: Iterable[pl.DataFrame]) -> Iterator[Group]:
    """A group for each key's bytes, from frames that are sorted by them."""
    second = itemgetter(1)
    for _, same_key in groupby(chain.from_iterable(map(_rows, frames)), itemgetter(0)):
        runs = map(second, same_key)
        key, values = next(runs)
        yield key, chain(values, chain.from_iterable(map(second, runs)))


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
