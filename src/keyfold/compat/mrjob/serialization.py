"""Pairs as they would come back from JSON, without the trip where it would change nothing.

mrjob sorts by the bytes of a key's text, which is why this can't be keyfold's own serialization.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compat.mrjob.protocol import to_json
from keyfold.compat.mrjob.step import by_key
from keyfold.compiler import layout
from keyfold.compiler.layout import ITEMS, TAG
from keyfold.compiler.lists import Lists
from keyfold.udf.columnar import Pairs, Runs, for_each_type
from keyfold.udf.pairs import Pair, as_pair
from keyfold.udf.serialization import Group, Serialization

_UNCHANGED: frozenset[type] = frozenset({str, int, float, bool, type(None)})
WRITTEN_ALIKE_IF_EQUAL = frozenset({str, int, type(None)})
"""Not floats and bools: 1, 1.0 and True are equal, but are three keys once encoded."""
_NEEDS_NO_ESCAPE = r"^[ !#-\[\]-~]*$"
_SCALARS = (pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.Null)


def returned(value: Any) -> Any:
    kind = type(value)
    if kind is tuple or kind is list:
        return [item if type(item) in _UNCHANGED else returned(item) for item in value]
    if kind in _UNCHANGED:
        return value
    if kind is dict and {str}.issuperset(map(type, value)):
        return {
            k: item if type(item) in _UNCHANGED else returned(item) for k, item in value.items()
        }
    return json.loads(to_json(value))


def _dict_key(key: Any) -> Any:
    """The key itself, a tuple for a list, or else its JSON."""
    key = returned(key)
    if type(key) in WRITTEN_ALIKE_IF_EQUAL:
        return key
    if type(key) is list and WRITTEN_ALIKE_IF_EQUAL.issuperset(map(type, key)):
        return tuple(key)
    return to_json(key)


def _two_items(emitted: Any) -> Pair:
    try:
        key, value = emitted
    except (TypeError, ValueError):
        return as_pair(emitted)  # which says what is wrong
    return key, value


class JsonSerialization(Serialization):
    is_json, as_pair = True, staticmethod(_two_items)
    copy, dict_key = staticmethod(returned), staticmethod(_dict_key)

    @staticmethod
    def encode_all(keys: Iterable[Any]) -> list[bytes]:
        return list(map(to_json, keys))

    @staticmethod
    def encode_column(keys: pl.Series) -> pl.Series:
        return as_json(keys).cast(pl.Binary)

    def groups_in(self, collected: dict[Any, list[Any]]) -> Iterable[tuple[Any, list[Any]]]:
        return (
            (list(k) if type(k) is tuple else json.loads(k) if type(k) is bytes else k, values)
            for k, values in collected.items()
        )

    def for_a_combiner(self, groups: Iterable[Group]) -> Iterable[Group]:
        return self.for_a_reducer(iter(sorted(groups, key=lambda group: to_json(group[0]))))

    def runs_for_a_combiner(self, runs: Runs) -> Runs:
        order = self.encode_column(runs.keys).arg_sort()
        return Runs(runs.keys.gather(order), runs.lists.gather(order))

    def for_a_reducer(self, in_order: Iterator[Group]) -> Iterable[Group]:
        return ((key, chain.from_iterable(runs)) for key, runs in by_key(in_order))

    def columns(self, pairs: Pairs) -> Pairs | None:
        """What JSON can't hold is left to Python, for its error."""
        try:
            return Pairs.of(_returned(pairs.keys), _returned(pairs.values), pairs.one_for_a_key)
        except _NeedsPython:
            return None


class _WithSortedValues(JsonSerialization):
    def as_received(self, groups: Iterable[Group]) -> Iterable[Group]:
        return ((key, sorted(values, key=to_json)) for key, values in groups)


AS_JSON, AS_SORTED_JSON = JsonSerialization(), _WithSortedValues()


class _NeedsPython(Exception):
    pass


def _stays_as_it_is(dtype: Any) -> bool:
    if isinstance(dtype, pl.List):
        return _stays_as_it_is(dtype.inner)
    if mark := layout.mark_of(dtype):
        return mark in "[{|" and all(_stays_as_it_is(field.dtype) for field in dtype.fields)
    return dtype in _SCALARS


def _returned(column: pl.Series) -> pl.Series:
    dtype, mark = column.dtype, layout.mark_of(column.dtype)
    if _stays_as_it_is(dtype):
        return column
    if isinstance(dtype, pl.List):
        return _with_elements(column, _returned)
    if mark == ITEMS:
        return layout.struct({ITEMS: _with_elements(column.struct.field(ITEMS), _returned_items)})
    if not mark:
        raise _NeedsPython
    fields = {re.sub(r"^\(", "[", own.name): _returned(own) for own in column.struct.unnest()}
    column = layout.struct(fields)
    if mark == TAG:  # a tuple and a list may have become one type
        return layout.converted(column, layout.common([column.dtype], nullable=False))
    return column


def _returned_items(items: pl.Series) -> pl.Series:
    if not len(items):
        return items
    keys, values = items.struct.unnest()
    if keys.dtype not in (pl.String, pl.Int64) or keys.has_nulls():
        raise _NeedsPython
    return Pairs.of(keys.cast(pl.String), _returned(values)).column


def _with_elements(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` changes nothing if it keeps the type."""
    lists = Lists.of(column)
    elements = convert(lists.elements)
    is_same = elements.dtype == lists.elements.dtype
    return column if is_same else Lists(elements, lists.lengths).column


def as_json(column: pl.Series) -> pl.Series:
    """As `to_json` gives each value that has come back from JSON."""
    dtype, mark = column.dtype, layout.mark_of(column.dtype)
    if not len(column):
        return pl.Series(dtype=pl.String)
    if kernel.is_on():
        from keyfold._kernel import column_as_json

        if written := column_as_json(layout.for_the_kernel(column)):
            return pl.Series(written)
    if mark == TAG:
        return for_each_type(column, as_json)
    if mark == ITEMS:
        return "{" + _joined(column.struct.field(ITEMS), _items_as_json) + "}"
    if isinstance(dtype, pl.List):
        return "[" + _joined(column, as_json) + "]"
    if mark:
        fields = layout.container_of(column.struct.fields, map(as_json, column.struct.unnest()))
        brackets = "{}" if type(fields) is dict else "[]"
        if type(fields) is dict:
            fields = [f"{json.dumps(name)}: " + text for name, text in fields.items()]
        items = pl.select(pl.concat_str(fields, separator=", ")).to_series()
        return brackets[0] + items + brackets[1]
    # Polars writes exponents and escapes in other ways.
    if dtype == pl.String:
        texts, are_alike = '"' + column + '"', column.str.contains(_NEEDS_NO_ESCAPE)
    elif dtype == pl.Float64:
        texts, are_alike = column.cast(pl.String), column.abs().is_between(1e-4, 1e15)
    else:
        return column.cast(pl.String).fill_null("null")
    odd = (~are_alike.fill_null(False)).arg_true()
    by_python = pl.Series(list(map(to_json, column.gather(odd).to_list())), dtype=pl.Binary)
    return texts.scatter(odd, by_python.cast(pl.String))


def _items_as_json(items: pl.Series) -> pl.Series:
    keys, values = map(as_json, items.struct.unnest())
    return keys + ": " + values


def _joined(column: pl.Series, written: Callable[[pl.Series], pl.Series]) -> pl.Series:
    lists = Lists.of(column)
    texts = written(lists.elements) if len(lists.elements) else pl.Series(dtype=pl.String)
    return Lists(texts, lists.lengths).column.list.join(", ")
