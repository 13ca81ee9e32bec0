"""`SORT_VALUES` for pairs that were shuffled without their JSON, which is what they sort by."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import Any

import polars as pl

from keyfold.compat.mrjob import bulk_lines
from keyfold.compat.mrjob.lines import EncodedPairs, sorted_lines
from keyfold.compat.mrjob.protocol import JSONProtocol, to_json
from keyfold.compat.mrjob.serialization import AS_JSON, as_json
from keyfold.compat.text import LineBatch
from keyfold.compiler import layout
from keyfold.compiler.lists import Lists
from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange, ReduceInput
from keyfold.udf.columnar import KEY, Runs
from keyfold.udf.groups import joined_row_by_row
from keyfold.udf.listed_groups import ListedGroups
from keyfold.udf.serialization import Group

_BYTES_IN_COLUMNS, _BYTES_AS_AN_OBJECT = 64, 256
"""What it takes to sort one value."""


def in_columns(keys: KeyRange) -> KeyRange | None:
    """The range with its values in order, if all are in columns and no key has too many."""
    groups = ListedGroups.of_range(keys)
    if not groups or (groups.values.lengths > keys.memory_budget // _BYTES_IN_COLUMNS).any():
        return None
    values = pl.concat([_in_order(some.values) for some in groups.slices()], rechunk=True)
    lists = (Lists(leaf, groups.values.lengths).column for leaf in layout.leaves(values))
    runs = Runs(groups.keys, layout.from_leaves(values.dtype, lists))
    return replace(keys, sides=[[Block.of(runs.to_frame(AS_JSON.encode_column(runs.keys)))]])


def as_objects(keys: KeyRange) -> Iterable[Group]:
    most = keys.memory_budget // _BYTES_AS_AN_OBJECT if keys.fits else 0

    def groups() -> Iterator[Group]:
        for key, values in joined_row_by_row(keys.sorted_frames((KEY,))):
            first = list(islice(rest := iter(values), most))
            if len(first) < most:
                yield key, sorted(first, key=to_json)
            else:
                yield key, _sorted_on_disk(chain(first, rest), keys.context)

    return AS_JSON.for_a_reducer(groups())


def _in_order(values: Lists) -> pl.Series:
    places = pl.DataFrame({"key": values.owners, "text": as_json(values.pool)})
    return values.pool.gather(places.select(pl.arg_sort_by("key", "text")).to_series())


def _sorted_on_disk(values: Iterable[Any], context: Context) -> Iterator[Any]:
    protocol = JSONProtocol()
    lines = bulk_lines.of_objects(zip(repeat(0), values), protocol.write)
    blocks = [context.store.put(EncodedPairs(data, True).to_frame()) for data in lines]
    for keys in ReduceInput([blocks], (KEY,)).read(context):
        for batch in map(LineBatch, sorted_lines(keys, sorts_values=True)):
            yield from (value for _, value in bulk_lines.pairs_in(batch, protocol.read))
