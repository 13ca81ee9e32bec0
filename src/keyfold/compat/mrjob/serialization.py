"""Pairs as they would come back from JSON, without the trip where it would change nothing.

mrjob sorts by the bytes of a key's text, which is why this can't be keyfold's own serialization.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from keyfold.compat.mrjob.protocol import to_json
from keyfold.compat.mrjob.step import by_key
from keyfold.compiler import layout
from keyfold.udf.columnar import Pairs, Runs
from keyfold.udf.pairs import Pair, as_pair
from keyfold.udf.serialization import Group, Serialization

_UNCHANGED: frozenset[type] = frozenset({str, int, float, bool, type(None)})
_EQUAL_ONLY_IF_WRITTEN_ALIKE = frozenset({str, int, type(None)})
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
    if type(key) in _EQUAL_ONLY_IF_WRITTEN_ALIKE:
        return key
    if type(key) in (tuple, list) and _EQUAL_ONLY_IF_WRITTEN_ALIKE.issuperset(map(type, key)):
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
        are_scalars = all(leaf.dtype in _SCALARS for leaf in layout.leaves(pairs.column))
        if not are_scalars or super().columns(pairs) is None:
            return None
        parts = pl.DataFrame({c.name: _as_lists(c) for c in pairs.column.struct.unnest()})
        return replace(pairs, column=parts.to_struct())


AS_JSON = JsonSerialization()


def _as_lists(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.Struct):
        return column
    fields = layout.container_of(column.struct.fields, map(_as_lists, column.struct.unnest()))
    names = layout.field_names(fields if type(fields) is dict else list(fields))
    inner = fields.values() if type(fields) is dict else fields
    return pl.DataFrame(dict(zip(names, inner, strict=True))).to_struct()


def as_json(column: pl.Series) -> pl.Series:
    """As `to_json` gives each value. Polars writes floats and escapes in other ways."""
    if isinstance(column.dtype, pl.Struct):
        fields = layout.container_of(column.struct.fields, column.struct.unnest())
        if type(fields) is not dict:
            items = pl.concat_str(list(map(as_json, fields)), separator=", ")
            return "[" + pl.select(items).to_series() + "]"
    elif column.dtype in (pl.Int64, pl.Boolean):
        return column.cast(pl.String).fill_null("null")
    elif column.dtype == pl.String:
        odd = (~column.str.contains(_NEEDS_NO_ESCAPE).fill_null(False)).arg_true()
        return ('"' + column + '"').scatter(odd, _by_python(column.gather(odd)))
    return _by_python(column)


def _by_python(column: pl.Series) -> pl.Series:
    return pl.Series(list(map(to_json, layout.to_python(column))), dtype=pl.Binary).cast(pl.String)
