"""Distinct rows of JSON Lines with ever new keys, without a column for each key."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from keyfold.formats.json_decoding import python_records
from keyfold.plan.computations import Computation
from keyfold.plan.node import Node
from keyfold.plan.nodes import Distinct, WithColumn
from keyfold.runtime.context import Context
from keyfold.types.columns import Columns, Parsing, Shape
from keyfold.types.json_types import MOST_FIELDS, Scalar
from keyfold.types.views import Form, View

_FIELDS = "\0fields"


def resolved(node: Distinct) -> Node:
    """One column of text stands for all those that a record alone tells apart."""
    (source,), columns = node.inputs, node.inputs[0].columns
    plain = [name for name in columns.names if _is_plain(name, columns.parsing_of(name))]
    sides = {name: place.side for name in plain if (place := columns.parsing_of(name).in_record)}
    keys = frozenset(name for name in plain if sides[name] == sides[plain[0]])
    if len(keys) <= MOST_FIELDS:
        return node.resolved()
    text = WithColumn((source,), _FIELDS, _FieldsAsText(View(plain[0], Form.RECORD), keys))
    by = (_FIELDS, *(name for name in columns.names if name not in keys))
    return replace(node, inputs=(text.like_its_input(),)).like_its_input(by=by)


def _is_plain(name: str, parsing: Parsing) -> bool:
    if not (place := parsing.in_record) or parsing.type or place.has_markers:
        return False
    is_mixed = len(place.type.kinds) > 1 and place.type.rung != Scalar.FLOAT
    return place.keys == (name,) and place.width is not None and not is_mixed


@dataclass(frozen=True)
class _FieldsAsText(Computation):
    record: View
    keys: frozenset[str]

    def __str__(self) -> str:
        return "the record's fields, in order of their keys"

    def resolved(self, columns: Columns, shape: Shape) -> Computation:
        return self

    @property
    def views(self) -> Set[View]:
        return {self.record}

    def evaluate(self, frame: pl.DataFrame, context: Context) -> pl.Series:
        lines = frame[self.record.name].fill_null("{}").cast(pl.Binary).to_list()
        own = ({key: row[key] for key in row if key in self.keys} for row in python_records(lines))
        return pl.Series([repr(_comparable(row)) for row in own], dtype=pl.String)


def _comparable(value: Any) -> Any:
    """As in a table, a null equals an absent key, and 1.0 equals 1."""
    if isinstance(value, dict):
        return {key: _comparable(value[key]) for key in sorted(value) if value[key] is not None}
    if isinstance(value, list):
        return list(map(_comparable, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
