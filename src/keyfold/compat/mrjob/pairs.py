"""Pairs as they would come back from JSON, without the trip where it would change nothing."""

import json
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from keyfold.compat.mrjob.protocol import to_json
from keyfold.compiler import layout
from keyfold.udf.columnar import Pairs, Runs
from keyfold.udf.groups import Groups, frame_of_runs

_UNCHANGED = frozenset({str, int, float, bool, type(None)})
_EQUAL_ONLY_IF_WRITTEN_ALIKE = frozenset({str, int, type(None)})
_NEEDS_NO_ESCAPE = r"^[ !#-\[\]-~]*$"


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


class JsonGroups(Groups):
    """A key is filed as itself, as a tuple for a list, or else as its JSON."""

    def add(self, emitted: Iterable[Any]) -> bool:
        groups, unchanged, is_empty = self.values, _UNCHANGED, True
        for key, value in emitted:
            is_empty = False
            if type(value) is tuple:  # the usual case of `returned`, without the call
                for item in value:
                    if type(item) not in unchanged:
                        value = returned(value)
                        break
                else:
                    value = list(value)
            elif type(value) not in unchanged:
                value = returned(value)
            if type(key) is not str:
                key = _filed(key)
            try:
                groups[key].append(value)
            except KeyError:
                groups[key] = [value]
        return not is_empty

    def in_order(self) -> list[tuple[Any, list[Any]]]:
        return sorted(self._runs(), key=lambda run: to_json(run[0]))

    def to_frame(self) -> pl.DataFrame:
        return frame_of_runs(self._runs(), lambda keys: list(map(to_json, keys)))

    def _runs(self) -> list[tuple[Any, list[Any]]]:
        return [(_unfiled(key), values) for key, values in self.values.items()]


def _filed(key: Any) -> Any:
    if type(key) in _EQUAL_ONLY_IF_WRITTEN_ALIKE:
        return key
    if type(key) in (tuple, list) and _EQUAL_ONLY_IF_WRITTEN_ALIKE.issuperset(map(type, key)):
        return tuple(key)
    return to_json(key)


def _unfiled(key: Any) -> Any:
    return list(key) if type(key) is tuple else json.loads(key) if type(key) is bytes else key


@dataclass(frozen=True)
class JsonColumns:
    """Compiled pairs on their way to the shuffle."""

    content: Pairs | Runs

    def __len__(self) -> int:
        return len(self.content)

    def to_frame(self) -> pl.DataFrame:
        runs = Runs.grouped(self.content) if isinstance(self.content, Pairs) else self.content
        return runs.to_frame(as_json(runs.key).cast(pl.Binary))


def returned_columns(pairs: Pairs) -> Pairs | None:
    """None where Python must take them: to raise its error, or as Polars groups them otherwise."""
    keys, values = map(layout.leaves, (pairs.keys, pairs.values))
    if not (all(_is_scalar(leaf.dtype) for leaf in keys + values) and pairs.can_be_grouped()):
        return None
    parts = zip(pairs.column.struct.fields, (pairs.keys, pairs.values), strict=True)
    return replace(
        pairs, column=pl.DataFrame({name: _as_lists(part) for name, part in parts}).to_struct()
    )


def _is_scalar(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.Null)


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


def in_a_frame(batch: bytes | list[Any]) -> pl.DataFrame:
    """Lines or pairs, for the next step's mapper."""
    return pl.DataFrame({"pickle": [pickle.dumps(batch)]})


def out_of(frames: Iterable[pl.DataFrame]) -> Iterator[Any]:
    return map(pickle.loads, map(pl.DataFrame.item, frames))
