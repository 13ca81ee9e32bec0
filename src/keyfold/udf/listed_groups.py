"""Keys with the lists of their values, for a combiner or reducer that compiles but is no fold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import polars as pl

from keyfold.compiler import layout, programs
from keyfold.compiler.emitted import Emitted
from keyfold.compiler.execute import Unfit, execute
from keyfold.compiler.lists import Lists, TooLarge
from keyfold.compiler.programs import PairProgram
from keyfold.compiler.symbols import INT, NONE
from keyfold.runtime.context import Context
from keyfold.runtime.partitioner import sorted_by
from keyfold.runtime.shuffle import KeyRange
from keyfold.udf.columnar import (
    KEY,
    Pairs,
    Runs,
    are_finite,
    in_order,
    in_runs,
    may_be_spelled_unalike,
    merged_runs,
)
from keyfold.udf.pairs import FEW_CALLS
from keyfold.udf.serialization import Group

_VALUES_AT_A_TIME = 500_000


@dataclass(frozen=True)
class ListedGroups:
    keys: pl.Series
    values: Lists

    @classmethod
    def of_runs(cls, runs: Runs) -> "ListedGroups":
        """No two runs may have the same key."""
        value: Any = runs.dtype
        values = runs.values
        if values.dtype != value.fields[1].dtype:
            values = values.cast(value.fields[1].dtype)
        return cls(runs.keys, Lists(values, runs.lengths))

    @classmethod
    def of_range(cls, keys: KeyRange) -> "ListedGroups | None":
        """None unless it fits in memory, and all of it is in columns."""
        if not keys.fits:
            return None
        (frame,) = keys.frames()
        found = list(Runs.all_in(frame))
        is_whole = sum(len(runs.keys) for _, runs in found) == frame.height > 0
        if not is_whole or any(runs.filling for _, runs in found):
            return None
        parts = [cls.of_runs(runs) for _, runs in found]
        every = layout.united([part.keys for part in parts])
        if len(parts) > 1 and may_be_spelled_unalike(every):
            return None
        rows = pl.concat(mask.arg_true() for mask, _ in found)
        places = pl.DataFrame({"row": rows, KEY: frame[KEY].gather(rows)}).with_row_index()
        places = sorted_by(places.sort("row") if len(parts) > 1 else places, (KEY,))
        pool = layout.united([part.values.pool for part in parts])
        lists = Lists(pool, pl.concat(part.values.lengths for part in parts)).gather(
            places["index"]
        )
        firsts, lengths = merged_runs(places[KEY], lists.lengths)
        return cls(every.gather(places["index"].gather(firsts)), Lists(lists.elements, lengths))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> "ListedGroups":
        return ListedGroups(self.keys[rows], self.values.part(rows.start, rows.stop))

    def slices(self) -> Iterator["ListedGroups"]:
        return (self[start:stop] for start, stop in self.values.bounds(_VALUES_AT_A_TIME))

    @property
    def _elements(self) -> pl.Series:
        """A program's lists hold no null, but a union may."""
        pool = self.values.pool
        if pool.dtype != NONE and not pool.has_nulls():
            return pool
        return layout.struct({layout.TAG: pl.zeros(len(pool), INT, eager=True), "|0": pool})

    @property
    def dtype(self) -> pl.DataType:
        """That of its pairs, as a program sees them."""
        return Pairs.of(self.keys.clear(), self._elements.clear()).dtype

    def to_python(self) -> Iterator[Group]:
        runs = in_runs(self.values.pool, self.values.lengths)
        return zip(layout.to_python(self.keys), runs, strict=True)

    def through(self, program: PairProgram, context: Context) -> "list[Any] | None":
        """The pairs that it emits, and between them the few keys that it leaves to Python."""
        if program.takes_turns and len(self.values.pool) > FEW_CALLS:
            return None  # each turn would gather a value from every list, and Python is faster
        if not (are_finite(self.keys) and are_finite(self.values.pool)):
            return None
        lists = Lists(self._elements, self.values.lengths)
        try:
            result = execute(
                program.block, {programs.KEY: self.keys, programs.VALUES: lists}, len(self)
            )
        except (TooLarge, Unfit):
            return None
        if len(left := result.left) > 20 + len(self) // 2000:
            return None
        if self.values.lengths.gather(left).sum() + result.python_calls > FEW_CALLS:
            context.require_process()
        context.outcome.counters.update(result.counters)
        pairs: Any = in_order(result.emitted, [], [])
        return list(self._around(pairs, result.emitted, left)) if len(left) else [pairs]

    def _around(self, pairs: Any, emitted: Iterable[Any], left: pl.Series) -> Iterator[Any]:
        places = (
            each.place.to_series()
            for each in emitted
            if isinstance(each, Emitted) and each.place is not None
        )
        cuts = [0, *pl.concat([left.clear(), *places]).sort().search_sorted(left), len(pairs)]
        for (start, stop), key in zip(pairwise(cuts), [*left, None], strict=True):
            if start < stop:
                yield Pairs(pairs.column[start:stop])
            if key is not None:
                yield self[key : key + 1]
