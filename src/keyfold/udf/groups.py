"""Pairs on their way through the shuffle. A row holds a key's bytes, and a run of its values."""

import pickle
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold.compiler.layout import to_python
from keyfold.pickling import dump_each
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf import keys
from keyfold.udf.blame import Feed, Records
from keyfold.udf.columnar import KEY, Runs
from keyfold.udf.pairs import IMMUTABLE, as_pair, taken

ORDER, RUN = "order", "run"

_VALUES_IN_A_RUN = 10_000
"""A reducer's values are unpickled one run at a time."""
_BYTES_IN_A_PAIR, _BYTES_IN_A_KEY = 64, 400


class Groups:
    """Pairs by key. Each key's values are in the order in which they were yielded."""

    def __init__(self, order_by: Callable[[Any], Any] | None = None) -> None:
        self.order_by = order_by
        self.values: dict[Any, list[Any]] = {}

    @classmethod
    def of(cls, runs: Runs) -> "Groups":
        groups = cls()
        groups.values = {key: list(values) for key, values in runs.to_python()}
        return groups

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return (pair for key, values in self.values.items() for pair in zip(repeat(key), values))

    def only(self, keys: Collection[Any]) -> "Groups":
        groups = Groups(self.order_by)
        groups.add(pair for pair in self if pair[0] in keys)
        return groups

    def commonest(self, count: int) -> list[tuple[Any, int]]:
        return Counter({key: len(v) for key, v in self.values.items()}).most_common(count)

    def received(self, keys: KeyRange) -> Iterator[tuple[Any, Any]]:
        groups = regroup(keys, (KEY, ORDER) if self.order_by else (KEY,))
        return (pair for key, values in groups for pair in zip(repeat(key), values))

    def add(self, emitted: Iterable[Any]) -> bool:
        """Take what a function yields, and return whether that was anything."""
        # Every pair of every job passes through this loop, so it calls no Python in the usual case.
        groups, immutable, pair = self.values, IMMUTABLE, None
        for pair in emitted:
            try:
                key, value = pair if type(pair) is tuple else as_pair(pair)
                if type(value) is tuple:
                    for item in value:
                        if type(item) not in immutable:
                            value = taken(value)
                            break
                elif type(value) not in immutable:
                    value = taken(value)
                groups[key].append(value)
            except KeyError:
                groups.setdefault(key if type(key) is str else keys.admit(key), []).append(value)
            except (TypeError, ValueError):  # no pair, or no key: these say which
                key, value = as_pair(pair)
                groups.setdefault(keys.admit(key), []).append(taken(value))
        return pair is not None

    def is_full(self, pairs: int, context: Context) -> bool:
        """`pairs` is the caller's count, or an upper bound: counting each one here costs time."""
        size = pairs * _BYTES_IN_A_PAIR + len(self.values) * _BYTES_IN_A_KEY
        return size > 3 * context.settings.memory_budget

    def to_frame(self) -> pl.DataFrame:
        if self.order_by:
            return self._to_sortable_frame(self.order_by)
        return frame_of_runs(list(self.values.items()), keys.encode_all)

    def _to_sortable_frame(self, order_by: Callable[[Any], Any]) -> pl.DataFrame:
        """A row for each value, after a row that sorts first and holds the key itself."""
        encoded = keys.encode_all(self.values)
        values = list(chain.from_iterable(self.values.values()))
        feed = Feed("order_by function", [Records(values)], noun="value")
        with feed.blaming():
            places = keys.encode_all(keys.admit(order_by(value)) for value in feed.records)
        owners = map(repeat, encoded, map(len, self.values.values()))
        columns = {
            KEY: [*encoded, *chain.from_iterable(owners)],
            ORDER: [b""] * len(encoded) + places,
            RUN: dump_each([(key, []) for key in self.values] + [(None, [v]) for v in values]),
        }
        return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Binary))


def frame_of_runs(
    runs: list[tuple[Any, list[Any]]], encode_all: Callable[[Iterable[Any]], list[bytes]]
) -> pl.DataFrame:
    if max(map(len, map(itemgetter(1), runs)), default=0) > _VALUES_IN_A_RUN:
        runs = [
            (key, values[start : start + _VALUES_IN_A_RUN])
            for key, values in runs
            for start in range(0, len(values), _VALUES_IN_A_RUN)
        ]
    columns = {KEY: encode_all(map(itemgetter(0), runs)), RUN: dump_each(runs)}
    return pl.DataFrame(columns, schema={KEY: pl.Binary, RUN: pl.Binary})


def regroup(keys: KeyRange, by: tuple[str, ...]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Each key as it was first seen, with a lazy iterator over its values."""
    second = itemgetter(1)
    for _, same_key in groupby(
        chain.from_iterable(map(_rows, keys.sorted_frames(by))), itemgetter(0)
    ):
        runs = map(second, same_key)
        key, values = next(runs)
        yield key, chain(values, chain.from_iterable(map(second, runs)))


def _rows(frame: pl.DataFrame) -> Iterator[tuple[bytes, Any]]:
    """Each row's bytes and run, which is either pickled or in columns."""
    pickles = frame[RUN].drop_nulls() if RUN in frame.columns else pl.Series()
    sources: list[Iterator[Any]] = [map(pickle.loads, to_python(pickles))]
    turns = pl.zeros(frame.height, pl.Int32, eager=True)
    for rows, runs in Runs.all_in(frame):
        turns = turns.set(rows, len(sources))
        sources.append(runs.to_python())
    in_turn = map(next, map(sources.__getitem__, to_python(turns)))
    return zip(to_python(frame[KEY]), in_turn if len(sources) > 1 else sources[0], strict=True)
