"""Reaching the plain values inside lists, structs and maps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

import polars as pl

Change = Callable[[pl.Series], pl.Series]
"""Gives one value for each of a column's."""

_FEW_LISTS = 200
"""Up to so many lists, `pl.Series` takes less time than the fixed cost of `as_lists`."""


def leaves(dtype: pl.DataType) -> list[pl.DataType]:
    """The types at the bottom of a nested type, in the order in which Parquet lists them.

    >>> leaves(pl.Struct({"tags": pl.List(pl.String), "size": pl.Int64}))
    [String, Int64]
    """
    match dtype:
        case pl.Struct():
            parts = [field.dtype for field in dtype.fields]
        case pl.List() | pl.Array():
            parts = [dtype.inner]
        case pl.Map():
            parts = [dtype.key, dtype.value]
        case pl.BaseExtension():
            parts = [dtype.ext_storage()]
        case _:
            return [dtype]
    return [leaf for part in parts for leaf in leaves(part() if isinstance(part, type) else part)]


def flattened(column: pl.Series) -> list[pl.Series]:
    """The values of each leaf."""
    found: list[pl.Series] = []

    def noted(leaf: pl.Series) -> pl.Series:
        found.append(leaf)
        return leaf

    with_leaves(column, noted)
    return found


def with_leaf_types(dtype: pl.DataType, new: Iterable[pl.DataType]) -> pl.DataType:
    return with_leaves(
        pl.Series(dtype=dtype), (partial(pl.Series.cast, dtype=t) for t in new)
    ).dtype


def with_leaves(column: pl.Series, change: Change | Iterable[Change]) -> pl.Series:
    """Change all leaves in one way, or each in its own. Extension types become what they wrap."""
    changes = repeat(change) if callable(change) else iter(change)
    return _with_leaves(column.alias(""), changes).alias(column.name)  # `^a$` would be a pattern


def _with_leaves(column: pl.Series, changes: Iterator[Change]) -> pl.Series:
    match column.dtype:
        case pl.Struct():
            fields = [_with_leaves(field, changes) for field in column.struct.unnest()]
            return with_fields(column, fields) if fields else column
        case pl.List():
            return with_items(column, lambda items: _with_leaves(items, changes))
        case pl.Array(size=size):
            return _with_leaves(column.arr.to_list(), changes).list.to_array(size)
        case pl.Map():
            return _with_leaves(column.map.entries(), changes).list.to_map()
        case pl.BaseExtension():
            return _with_leaves(column.ext.storage(), changes)
    return next(changes)(column).alias(column.name)


def with_fields(structs: pl.Series, fields: list[pl.Series]) -> pl.Series:
    """Structs of other fields, which are missing where these are."""
    present = pl.when(structs.is_not_null()).then(pl.DataFrame(fields).to_struct())
    return pl.select(present).to_series().alias(structs.name)


def with_items(lists: pl.Series, change: Change) -> pl.Series:
    """Change the items of all lists at once."""
    return as_lists(change(items_of(lists)), lists.list.len()).alias(lists.name)


def items_of(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def owners_of(lengths: pl.Series) -> pl.Series:
    """For each item of lists of these lengths, the position of its list.

    >>> owners_of(pl.Series([2, 0, None, 1])).to_list()
    [0, 0, 3]
    """
    positions = pl.int_range(len(lengths), dtype=pl.UInt32, eager=True)
    return items_of(positions.repeat_by(lengths.fill_null(0)))


def as_lists(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """A missing length gives a missing list.

    Gathering in `list.eval` would fail once the lists times the items pass 2**32, and slicing
    one long list can turn its dates into numbers.

    >>> as_lists(pl.Series([7, 8, 9]), pl.Series([2, None, 0, 1])).to_list()
    [[7, 8], None, [], [9]]
    """
    owned = pl.DataFrame({"owner": owners_of(lengths).set_sorted(), "item": items})
    filled = owned.group_by("owner", maintain_order=True).agg("item")["item"]
    has_items = lengths > 0
    return pl.concat([items.clear().implode(), filled]).gather(has_items.cum_sum() * has_items)


def series_of(values: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    """The same as `pl.Series(values, dtype=dtype)`, but faster for many lists.

    Polars makes a series of each list. This makes one of all their items, and cuts it into lists.
    """
    if not isinstance(dtype, pl.List) or len(values) <= _FEW_LISTS:
        return pl.Series(values, dtype=dtype)
    items = pl.Series(list(chain.from_iterable(filter(None, values))), dtype=dtype.inner)
    lengths = pl.Series([None if own is None else len(own) for own in values], dtype=pl.UInt32)
    return as_lists(items, lengths).alias("")
