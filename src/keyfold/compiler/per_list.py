"""What Python's built-ins do to one list, done to each list of a column."""

import functools
import operator
from collections.abc import Callable, Iterable
from itertools import islice, repeat
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.compiler.lists import Lists, few, numbers
from keyfold.compiler.symbols import FLOAT, INT, TEXT

_OWNER, _ROW = "owner", "row"
_ELEMENTS_IN_A_PIECE = 40_000


def ranges(starts: pl.Series, stops: pl.Series, step: int) -> Lists:
    few(lengths := (-((starts - stops) // step)).clip(0))
    return Lists(
        pl.int_ranges(starts, stops, step, eager=True).explode(empty_as_null=False), lengths
    )


def place_of(lists: Lists, index: pl.Series | int) -> pl.Series:
    """From 0, and null if it is outside the list."""
    place = _from_the_start(lists.lengths, index)
    return place.set((place < 0) | (place >= lists.lengths), None)


def _from_the_start(sizes: pl.Series, index: pl.Series | int) -> pl.Series:
    if isinstance(index, int):
        return sizes * int(index < 0) + index
    return index + sizes * (index < 0).cast(INT)


def sliced(lists: Lists, start: Any, stop: Any, step: int) -> Lists:
    sizes, back = lists.lengths, int(step < 0)
    ends = (sizes * 0 - back, sizes - back)[:: -1 if back else 1]
    first, last = (
        lists.starts + (end if at is None else _from_the_start(sizes, at).clip(-back, sizes - back))
        for at, end in zip((start, stop), ends, strict=True)
    )
    if step == 1:
        return Lists(lists.pool, (last - first).clip(0), first)
    places = ranges(first, last, step)
    return Lists(lists.pool.gather(places.pool), places.lengths)


def joined(a: Lists, b: Lists, dtype: Any) -> Lists:
    """Each list of the one, and then that of the other."""
    few(lengths := a.lengths + b.lengths, allowance=len(a.pool))
    before = a.lengths.cum_sum(), b.lengths.cum_sum() - b.lengths
    rows = [
        numbers(len(own.owners)) + others.cast(pl.UInt32).gather(own.owners)
        for own, others in zip((b, a), before, strict=True)
    ]
    parts = [layout.converted(own.elements, dtype) for own in (b, a)]
    return Lists(layout.interleaved(rows, parts), lengths)


def zipped(*given: Lists) -> Lists:
    lengths = pl.select(pl.min_horizontal(*(pl.lit(own.lengths) for own in given))).to_series()
    parts = [
        own.elements
        if own.lengths.equals(lengths)
        else Lists(own.pool, lengths, own.starts).elements
        for own in given
    ]
    return Lists(layout.struct(dict(zip(layout.field_names(given), parts, strict=True))), lengths)


def field(lists: Lists, number: int) -> Lists:
    return Lists(lists.pool.struct[number], lists.lengths, lists.offsets)


def lack_none(lists: Lists) -> pl.Series:
    gaps = [leaf.is_null() for leaf in layout.leaves(lists.pool) if leaf.has_nulls()]
    if not gaps:
        return lists.lengths >= 0
    return sums(Lists(functools.reduce(operator.or_, gaps), lists.lengths, lists.offsets)) == 0


def sums(lists: Lists) -> pl.Series:
    """Of integers. It is null where 64 bits are too few."""
    pool: Any = lists.pool.cast(INT)
    is_small = max(abs(pool.min() or 0), abs(pool.max() or 0)) * len(pool) < 2**62
    before = pl.concat([pl.Series([0]), pool]).cast(INT if is_small else pl.Int128).cum_sum()
    totals = before.gather(lists.starts + lists.lengths) - before.gather(lists.starts)
    return totals.cast(INT, strict=False)


def added_in_order(lists: Lists, firsts: pl.Series, add_up: Callable[..., Any]) -> pl.Series:
    """Floats, by Python's own additions. Polars would take them in another order."""
    each = map(islice, repeat(layout.to_python(lists.elements)), lists.lengths.to_list())
    return pl.Series(list(map(add_up, each, firsts.to_list())), dtype=FLOAT)


def one_by_one(items: Iterable[Any], first: Any) -> Any:
    return functools.reduce(operator.add, items, first)


def _in_pieces(function: Callable[..., Lists]) -> Callable[..., Lists]:
    """A small table stays in the processor's cache, which makes it several times as fast."""

    def pieced(*given: Any) -> Lists:
        pieces = [
            function(*(own.part(start, stop) if isinstance(own, Lists) else own for own in given))
            for start, stop in given[0].bounds(_ELEMENTS_IN_A_PIECE)
        ]
        return pieces[0] if len(pieces) == 1 else Lists.concatenated(pieces)

    return pieced


def _keyed(lists: Lists) -> pl.DataFrame:
    leaves = {str(n): leaf for n, leaf in enumerate(layout.leaves(lists.elements))}
    return pl.DataFrame({_OWNER: lists.owners} | leaves)


@_in_pieces
def sorted_by(lists: Lists, keys: Lists, reverse: bool) -> Lists:
    """Equal keys keep their order."""
    frame = _keyed(keys)
    descending = [False] + [reverse] * (frame.width - 1)
    order = frame.select(pl.arg_sort_by(frame.columns, descending=descending, maintain_order=True))
    return Lists(lists.elements.gather(order.to_series()), lists.lengths)


def extremes(lists: Lists, how: str) -> pl.Series:
    """The "min" or "max" of each list of integers."""
    found: pl.Series = getattr(lists.column.list, how)()
    return found


def index_of_best(keys: Lists, how: str) -> pl.Series:
    """Of the first "min" or "max" in each list, none of which is empty."""
    frame = _keyed(keys)
    leaves, frame = frame.columns[1:], frame.with_row_index(_ROW)
    for name in leaves:
        frame = frame.filter(pl.col(name) == getattr(pl.col(name), how)().over(_OWNER))
    return _firsts(frame[_ROW], frame[_OWNER]) - (keys.lengths.cum_sum() - keys.lengths)


def _firsts(values: pl.Series, owners: pl.Series) -> pl.Series:
    return values.filter(owners.ne_missing(owners.shift())).cast(INT)


def index_of(lists: Lists, sought: pl.Series) -> pl.Series:
    """Null where it isn't found."""
    if not sought.dtype.is_nested() and lists.lengths.sum() <= 2 * len(lists.pool):
        rows = lists.elements.eq_missing(sought.gather(lists.owners)).arg_true()
        owners = lists.owners.gather(rows)
        found = pl.Series(dtype=INT).clear(len(lists))
        found.scatter(_firsts(owners, owners), _firsts(rows, owners))
        return found - (lists.lengths.cum_sum() - lists.lengths)
    # A loop has repeated the lists, and each is to be read only once.
    places = pl.DataFrame({"start": lists.starts, "length": lists.lengths})
    once = places.unique()
    own = Lists(lists.pool, once["length"], once["start"])
    indexes = ranges(own.lengths * 0, own.lengths, 1).pool.alias("index")
    held = _keyed(own).drop(_OWNER).hstack(once[own.owners])
    held = held.with_columns(indexes).unique(on := held.columns, keep="first")
    wanted = places.hstack([leaf.alias(str(n)) for n, leaf in enumerate(layout.leaves(sought))])
    return wanted.join(held, on, "left", nulls_equal=True, maintain_order="left")["index"]


@_in_pieces
def distinct(lists: Lists) -> Lists:
    """The first of each, in their order."""
    if lists.pool.dtype in (INT, TEXT) and len(lists.pool):
        return Lists.of(lists.column.list.unique(maintain_order=True))
    return lists.kept(_keyed(lists).select(pl.struct(pl.all()).is_first_distinct()).to_series())


@_in_pieces
def by_key(pairs: Lists, how: str) -> Lists:
    """Each key as it first came, with its "first" or "last" value, their "len", or "all"."""
    keys, values = pairs.elements.struct.unnest()
    frame, row = _keyed(Lists(keys, pairs.lengths)), pl.col(_ROW)
    groups = frame.with_row_index(_ROW).group_by(frame.columns, maintain_order=True)
    found = groups.agg(row.first(), own=row if how == "all" else getattr(row, how)())
    if how == "all":
        rows = Lists.of(found["own"])
        results = Lists(values.gather(rows.pool), rows.lengths).column
    else:
        results = found["own"].cast(INT) if how == "len" else values.gather(found["own"])
    parts = zip(layout.field_names((0, 1)), (keys.gather(found[_ROW]), results), strict=True)
    return Lists.owned(layout.struct(dict(parts)), found[_OWNER], len(pairs))
