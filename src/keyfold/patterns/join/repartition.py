"""The repartition join: all sides are shuffled by key, and meet in the reducer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations, product

import polars as pl

from keyfold.patterns.join.keys import Types, common_types, comparable, text_column
from keyfold.patterns.join.rows import JoinType, Side
from keyfold.runtime.blocks import concat, groups_by_size
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange, Sides, without_rows
from keyfold.runtime.stage import Barrier, Description, Flow, Frames, Stage, Step, Stored

_HASH = "@hash"


@dataclass(frozen=True)
class RepartitionJoin:
    kind: JoinType
    types: Types
    kinds: int
    """Of hashes: one for keys, and one for each side's missing keys."""

    def mapper(
        self, frames: Iterator[pl.DataFrame], context: Context, *, number: int
    ) -> Iterator[pl.DataFrame]:
        for frame in frames:
            keys = comparable(frame, self.types)
            missing = keys.select(pl.any_horizontal(pl.all().is_null())).to_series()
            # Missing keys match nothing, so they are scattered, over hashes that no one else has.
            anywhere = (
                pl.int_range(pl.len()).hash(context.number) // self.kinds * self.kinds + number + 1
            )
            hashes = (
                pl.when(missing)
                .then(anywhere)
                .otherwise(keys.hash_rows() // self.kinds * self.kinds)
            )
            frame = frame.with_columns(hashes.alias(_HASH))
            kept = self.kind.keeps_unmatched(Side.RIGHT if number else Side.LEFT)
            yield frame if kept else frame.filter(~missing)

    def reducer(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[pl.DataFrame]:
        for keys in ranges:
            for sides in [keys.sides] if keys.fits else self.spread(keys.sides, keys.memory_budget):
                left, *others = (concat(blocks).drop(_HASH).rechunk() for blocks in sides)
                first: Iterable[pl.DataFrame] = [left]
                yield from reduce(partial(self.kind.join, size=keys.memory_budget), others, first)

    def spread(self, sides: Sides, size: int) -> Iterable[Sides]:
        """All rows of one key match, so its join is that of every share with every other."""
        shares = [groups_by_size(blocks, size) for blocks in sides]
        if self.kind.only_filters:  # one row on the right says it all
            shares[1:] = [[[blocks[0]]] for blocks in sides[1:]]
        if self.kind.how == "right":  # a side without the key cuts off those before it
            lacking = max((n for n, blocks in enumerate(sides) if not blocks[0].rows), default=0)
            shares[:lacking] = [[[without_rows(blocks[0])]] for blocks in sides[:lacking]]
        return product(*shares)


def join(driver: Driver, kind: JoinType, sides: Sequence[Frames]) -> Frames:
    """The sides are read first, since a key's hash depends on the types of all of them."""
    return Flow(Barrier(tuple(sides), partial(of_stored, driver, kind)))


def of_stored(driver: Driver, kind: JoinType, *sides: Stored) -> Frames:
    types = common_types(side.schema for side in sides)
    if any(common_types([a.schema, b.schema]) != types for a, b in combinations(sides, 2)):
        # Some two compare as numbers, say, and two others as text. No one hash serves both.
        *earlier, last = map(Stored.frames, sides)
        return join(driver, kind, [join(driver, kind, earlier), last])
    driver.stats.joins.append("repartition")
    steps = RepartitionJoin(kind, types, len(sides) + 1)
    mappers = (
        stored.frames().then(Step(partial(steps.mapper, number=number)))
        for number, stored in enumerate(sides)
    )
    key, reducer = tuple(map(text_column, range(len(types)))), Step(steps.reducer)
    return Flow(
        Stage("join", tuple(mappers), None, (_HASH,), reducer, DESCRIPTION, steps.spread, key)
    )


DESCRIPTION = Description(
    mapper="takes the key from each row of every side",
    emits="key: the join's key; value: the row, and which side it is from",
    reducer="pairs the sides' rows of each key; a hot key is spread over several reducers",
    output="the joined rows",
)
