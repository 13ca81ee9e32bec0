"""Pairs on their way through the shuffle. A row holds a key's bytes, and a run of its values."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

import polars as pl

from keyfold.core.shuffle import KeyRange
from keyfold.jobs import keys
from keyfold.jobs.pairs import IMMUTABLE, as_pair, taken
from keyfold.pickling import dump_each

KEY, RUN = "key", "run"

_VALUES_IN_A_RUN = 10_000
"""A reducer's values are unpickled one run at a time."""


class Groups:
    """Pairs by key. Each key's values are in the order in which they were yielded."""

    def __init__(self, emitted: Iterable[Any]) -> None:
        self.values: dict[Any, list[Any]] = {}
        # Every pair of every job passes through this loop, so it calls nothing in the usual case.
        find, immutable = self.values.get, IMMUTABLE
        for pair in emitted:
            if type(pair) is not tuple:
                pair = as_pair(pair)
            try:
                key, value = pair
                if type(value) not in immutable:
                    if type(value) is tuple:
                        hash(value)  # fails if a list, dict or set is inside
                    else:
                        value = taken(value)
                values = find(key)
            except (TypeError, ValueError):
                key, value = as_pair(pair)
                value, values = taken(value), None
            if values is None:
                self.values.setdefault(key if type(key) is str else keys.admit(key), []).append(
                    value
                )
            else:
                values.append(value)

    def __len__(self) -> int:
        return sum(map(len, self.values.values()))

    def to_frame(self) -> pl.DataFrame:
        runs = list(self.values.items())
        if max(map(len, self.values.values()), default=0) > _VALUES_IN_A_RUN:
            runs = [
                (key, values[start : start + _VALUES_IN_A_RUN])
                for key, values in runs
                for start in range(0, len(values), _VALUES_IN_A_RUN)
            ]
        columns = {KEY: keys.encode_all(map(itemgetter(0), runs)), RUN: dump_each(runs)}
        return pl.DataFrame(columns, schema={KEY: pl.Binary, RUN: pl.Binary})


def regroup(ranges: Iterable[KeyRange]) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Each key as it was first seen, with a lazy iterator over its values."""
    frames = (frame.sort(KEY, maintain_order=True) for keys in ranges for frame in keys.frames())
    slices = (part for frame in frames for part in frame.iter_slices(10_000))
    rows = chain.from_iterable(
        zip(part[KEY].to_list(), part[RUN].to_list(), strict=True) for part in slices
    )
    second = itemgetter(1)
    for _, same_key in groupby(rows, itemgetter(0)):
        runs = map(pickle.loads, map(second, same_key))
        key, values = next(runs)
        yield key, chain(values, chain.from_iterable(map(second, runs)))
