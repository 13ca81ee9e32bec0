"""Medians and distinct counts of a key with more values than fit in memory, by a sort on disk."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from keyfold.patterns.aggregates import Holistic
from keyfold.runtime.blocks import Block, concat
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange, ReduceInput

_VALUE = "value"


class SpilledValues:
    def __init__(self, holistic: Mapping[str, Mapping[str, Holistic]], context: Context) -> None:
        self._holistic, self._context = holistic, context
        self._blocks: dict[str, list[Block]] = {column: [] for column in holistic}

    def spill(self, states: pl.DataFrame) -> pl.DataFrame:
        """Take the lists of values out of some states."""
        for column, blocks in self._blocks.items():
            if len(entries := states[column].explode().drop_nulls()):
                counted = entries.dtype == pl.Struct
                frame = entries.struct.unnest() if counted else entries.to_frame(_VALUE)
                blocks.append(self._context.store.put(frame))
        return states.with_columns(pl.col(list(self._blocks)).list.head(0))

    def answers(self) -> Iterator[pl.Series]:
        for column, aggregates in self._holistic.items():
            if blocks := self._blocks.pop(column):
                ranges = list(ReduceInput([blocks], (_VALUE,)).read(self._context))
                for name, aggregate in aggregates.items():
                    answer = aggregate.finish_in_parts(partial(map, _entries, ranges))
                    yield pl.Series(name, [answer + 0])  # which makes -0.0 positive


def _entries(values: KeyRange) -> pl.Series:
    frame = concat(values.sides[0])
    return frame.to_struct() if frame.width > 1 else frame.to_series()
