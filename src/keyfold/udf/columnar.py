"""Pairs that are held in columns: as a batch, and on their way through the shuffle."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, repeat
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.compiler.emitted import Emitted, Repeated, merged, order_of, weights_of
from keyfold.compiler.layout import ITEMS, TAG
from keyfold.compiler.lists import Lists
from keyfold.compiler.symbols import BOOL, FLOAT, INT
from keyfold.errors import Place
from keyfold.runtime.aggregation import aggregated

KEY = "key"
"""The shuffle's column of keys as bytes."""
_RUNS = "runs of "
_SLICE = 100_000


def _nowhere(index: int) -> None:
    return None


@dataclass(frozen=True)
class Pairs:
    """Pairs of one type. It can stand in for `Records`."""

    column: pl.Series
    one_for_a_key: bool = False
    locate: Callable[[int], Place | None] = _nowhere
    """Finds a pair's line, if it was read from one."""

    @classmethod
    def of(cls, keys: pl.Series, values: pl.Series, one_for_a_key: bool = False) -> "Pairs":
        return cls(layout.struct({"(0": keys, "(1": values}), one_for_a_key)

    def __len__(self) -> int:
        return len(self.column)

    def __iter__(self) -> Iterator[Any]:
        return layout.to_python(self.column)

    @property
    def keys(self) -> pl.Series:
        return self._parts[0]

    @property
    def values(self) -> pl.Series:
        return self._parts[1]

    @cached_property
    def _parts(self) -> list[pl.Series]:
        return self.column.struct.unnest().get_columns()

    @property
    def dtype(self) -> pl.DataType:
        return self.column.dtype

    @cached_property
    def items(self) -> list[Any]:
        return list(self)

    def slices(self) -> Iterator["Pairs"]:
        return (Pairs(self.column.slice(n, _SLICE)) for n in range(0, len(self), _SLICE))


@dataclass(frozen=True)
class WeightedPairs:
    """Pairs of one type, each of which stands for several. A fold needs no more than that."""

    distinct: Pairs
    weights: pl.Series
    written_out: Callable[[], Pairs]
    """All of them, in their order."""

    def __len__(self) -> int:
        return int(self.weights.sum())

    def __iter__(self) -> Iterator[Any]:
        return iter(self.written_out())

    @property
    def keys(self) -> pl.Series:
        return self.distinct.keys

    @property
    def values(self) -> pl.Series:
        return self.distinct.values

    @property
    def dtype(self) -> pl.DataType:
        return self.distinct.dtype

    def converted(self, convert: Callable[[Pairs], Any]) -> "WeightedPairs | None":
        """`convert` treats each pair by itself, or gives None."""
        if distinct := convert(self.distinct):
            return WeightedPairs(distinct, self.weights, lambda: convert(self.written_out()))
        return None


def in_order(
    emitted: Sequence[Emitted | Repeated],
    others: list[Any],
    records: list[int],
    is_grouped: bool = False,
) -> Iterable[Any]:
    """What a program emitted, and in their places the pairs that Python gave for some records.

    They are `Pairs` if columns can hold them. If they are `is_grouped` next, they may be
    `WeightedPairs`, which are put in order only for a function that can see it.
    """
    if not (emitted := [some for some in emitted if len(some.values)]):
        return others
    dtype = layout.pair_type(some.values.dtype for some in emitted)
    place = pl.DataFrame({"0": pl.Series(records, dtype=pl.UInt32)})
    if (rest := layout.from_python(others, dtype) if others else None) is not None:
        emitted, others = [*emitted, Emitted(rest, place)], []

    def written_out() -> Any:
        each = [some.written_out() if isinstance(some, Repeated) else some for some in emitted]
        if not others:
            return Pairs(
                merged([replace(e, values=layout.converted(e.values, dtype)) for e in each])
            )
        sources = [*(layout.to_python(some.values) for some in each), iter(others)]
        sizes = [*(len(some.values) for some in each), len(others)]
        turns = pl.concat(pl.repeat(n, size, eager=True) for n, size in enumerate(sizes))
        turns = turns.gather(order_of([*(some.place for some in each), place]))
        return map(next, map(sources.__getitem__, layout.to_python(turns)))

    has_weights = any(isinstance(some, Repeated) for some in emitted)
    if not others and (has_weights or (is_grouped and len(emitted) > 1)):
        distinct = pl.concat(layout.converted(some.values, dtype) for some in emitted)
        if not (has_union(distinct) or may_be_spelled_unalike(distinct.struct[0])):
            weights = pl.concat(map(weights_of, emitted))
            return WeightedPairs(Pairs(distinct), weights, written_out)
    pairs: Iterable[Any] = written_out()
    return pairs


def has_negative_zero(column: pl.Series) -> bool:
    """Its bits are those of the least integer."""
    return column.dtype == pl.Float64 and column.reinterpret(dtype=pl.Int64).min() == -(2**63)


def parts_of(column: pl.Series) -> Iterator[pl.Series]:
    """The column, and at any depth its fields and the elements of its lists."""
    yield column
    if isinstance(column.dtype, pl.Struct):
        yield from chain.from_iterable(map(parts_of, column.struct.unnest()))
    elif isinstance(column.dtype, pl.List):
        yield from parts_of(Lists.of(column).elements)


def are_finite(column: pl.Series) -> bool:
    """No program expects a NaN or an infinity."""
    return all(part.is_finite().all() for part in parts_of(column) if part.dtype == FLOAT)


def has_union(column: pl.Series) -> bool:
    return any(layout.mark_of(part.dtype) == TAG for part in parts_of(column.clear()))


def may_be_spelled_unalike(keys: pl.Series) -> bool:
    """Whether some may be equal and yet differ: 0.0 and -0.0, 1 and 1.0, dicts in two orders."""
    for part in parts_of(keys):
        mark = layout.mark_of(part.dtype)
        if mark == ITEMS or has_negative_zero(part):
            return True
        if mark == TAG:
            options = (parts_of(own) for own in part.clear().struct.unnest().drop(TAG))
            types = [{inner.dtype for inner in own} for own in options]
            numbers = [own & {INT, FLOAT, BOOL} for own in types if own & {INT, FLOAT, BOOL}]
            dicts = [own for own in types if "{" in map(layout.mark_of, own)]
            if len(dicts) > 1 or (len(numbers) > 1 and len(set().union(*numbers)) > 1):
                return True
    return False


def for_each_type(union: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` gives the same type for all alternatives."""
    found = layout.by_alternative(union)
    rows, parts = zip(*[each for each in found if len(each[0])] or found[:1], strict=True)
    return layout.interleaved(rows, list(map(convert, parts)))


def by_key(
    key: pl.Series, columns: dict[str, pl.Series], *aggregates: pl.Expr, ordered: bool = False
) -> pl.DataFrame:
    """A row for each key: the key, and then the aggregates. If `ordered`, as first seen."""
    parts = {f"key {n}": leaf for n, leaf in enumerate(layout.leaves(key))}
    groups = aggregated(pl.DataFrame(parts | columns), list(parts), aggregates, ordered)
    distinct = layout.from_leaves(key.dtype, iter(groups))
    return pl.DataFrame([distinct.alias(KEY), *groups.get_columns()[len(parts) :]])


@dataclass(frozen=True)
class Runs:
    """Each row has a key and some of its values, in their order."""

    keys: pl.Series
    lists: pl.Series
    """Of the shape of a value, with a list in place of each of its `layout.leaves`."""
    filling: tuple[pl.Series, pl.Series] | None = None
    """How many more values a row stands for, and one that serves for each of them."""

    @classmethod
    def grouped(cls, pairs: Pairs) -> "Runs":
        if pairs.one_for_a_key:
            return cls.singly(pairs.keys, pairs.values)
        leaves = {str(n): leaf for n, leaf in enumerate(layout.leaves(pairs.values))}
        key, *lists = by_key(pairs.keys, leaves, pl.col(list(leaves)), ordered=True)
        return cls(key, layout.from_leaves(pairs.values.dtype, iter(lists)))

    @classmethod
    def singly(cls, key: pl.Series, value: pl.Series, filling: Any = None) -> "Runs":
        def alone(leaf: pl.Series) -> pl.Series:
            return leaf.to_frame().select(pl.list(pl.first())).to_series()

        return cls(key, layout.from_leaves(value.dtype, map(alone, layout.leaves(value))), filling)

    @classmethod
    def all_in(cls, frame: pl.DataFrame) -> Iterator[tuple[pl.Series, "Runs"]]:
        """For each type of runs in a shuffled frame: which rows they are, and the runs."""
        alike = defaultdict[pl.DataType, list[pl.Series]](list)
        for column in frame:
            if column.name.startswith(_RUNS) and column.count():
                alike[_widened(column.dtype)].append(column)
        for dtype, (column, *others) in alike.items():
            if others:
                column = pl.select(pl.coalesce(c.cast(dtype) for c in [column, *others]))[:, 0]
            key, lists, *filling = column.filter(mask := column.is_not_null()).struct.unnest()
            yield mask, cls(key, lists, (filling[0], filling[1]) if filling else None)

    def __len__(self) -> int:
        return int(self.lengths.sum())

    @property
    def dtype(self) -> pl.DataType:
        """That of its pairs."""
        value = _widened(Runs(self.keys, self.lists.clear()).values.dtype)
        return pl.Struct({"key": self.keys.dtype, "value": value})

    @property
    def lengths(self) -> pl.Series:
        return layout.leaves(self.lists)[0].list.len().cast(pl.Int64)

    @property
    def values(self) -> pl.Series:
        """Of all rows, end to end."""
        leaves = (leaf.explode(empty_as_null=False) for leaf in layout.leaves(self.lists))
        return layout.from_leaves(self.lists.dtype, leaves)

    def narrowed(self) -> "Runs":
        """Small integers take one byte. Without a combiner, they can be most of a shuffle."""

        def narrow(leaf: pl.Series) -> pl.Series:
            if leaf.dtype != pl.List(pl.Int64):
                return leaf
            is_small = leaf.explode(empty_as_null=False).is_between(-128, 127).all()
            return leaf.cast(pl.List(pl.Int8)) if is_small else leaf

        lists = layout.from_leaves(self.lists.dtype, map(narrow, layout.leaves(self.lists)))
        return Runs(self.keys, lists, self.filling)

    def to_frame(self, encoded: pl.Series) -> pl.DataFrame:
        """`encoded` has the bytes that the keys sort by."""
        parts = enumerate([self.keys, self.lists, *(self.filling or ())])
        runs = pl.DataFrame({str(n): part for n, part in parts}).to_struct()
        return pl.DataFrame({KEY: encoded, f"{_RUNS}{runs.dtype}": runs})

    def to_python(self) -> Iterator[tuple[Any, Iterator[Any]]]:
        """A run's values are skipped once the next run is asked for."""
        runs = in_runs(self.values, self.lengths)
        if self.filling:
            more, filler = map(layout.to_python, self.filling)
            runs = map(chain, runs, map(repeat, filler, more))
        return zip(layout.to_python(self.keys), runs, strict=True)


def _widened(dtype: Any) -> pl.DataType:
    """As it was before `Runs.narrowed`."""
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _widened(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_widened(dtype.inner))
    return pl.Int64() if dtype == pl.Int8 else dtype


def merged_runs(encoded: pl.Series, lengths: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each key's first run, and its number of values. The runs must be sorted by `encoded`."""
    counts = encoded.rle().struct.field("len")
    stops = counts.cum_sum()
    ends = lengths.cum_sum().gather(stops - 1)
    return stops - counts, ends - ends.shift(fill_value=0)


def in_runs(values: pl.Series, lengths: pl.Series) -> Iterator[Iterator[Any]]:
    if (objects := layout.by_kernel(values)) and (counts := layout.by_kernel(lengths)):
        from keyfold._kernel import RunsOfObjects

        return RunsOfObjects(objects, counts)
    return _in_runs(layout.to_python(values), layout.to_python(lengths))


def _in_runs(values: Iterator[Any], lengths: Iterator[int]) -> Iterator[Iterator[Any]]:
    for length in lengths:
        yield (run := islice(values, length))
        for _ in run:
            pass
