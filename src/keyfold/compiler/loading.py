"""What `json.loads` gives, without its objects: some fields of each text, in a struct.

A field is null where a text has no value of its type there, or isn't a standard JSON object.
"""

import json
from collections.abc import Sequence, Set
from types import NoneType
from typing import Any

import polars as pl

from keyfold import kernel
from keyfold.compiler.cutting import may_be_joined
from keyfold.compiler.ir import JsonField
from keyfold.formats import json_kernel
from keyfold.formats.json_decoding import all_records
from keyfold.formats.json_kernel import KINDS, Shape
from keyfold.formats.writers import with_line_ends
from keyfold.types.nested import series_of

_ROWS_AT_A_TIME = 2000
_ABSENT = object()

_SHAPES = {
    str: Shape.of("text", str),
    int: Shape.of("integer", int),
    float: Shape.of("float", float),
    bool: Shape.of("boolean", bool),
    dict: Shape.of("boolean", dict),
    NoneType: Shape.of("boolean", NoneType),
    object: Shape.of("boolean", *KINDS),
}


def load(texts: pl.Series, fields: Set[JsonField]) -> pl.Series:
    if kernel.is_on() and may_be_joined(texts):
        # JSON allows a tab wherever it allows a line end, and nowhere else.
        lines = with_line_ends(texts.str.replace_many(["\n", "\r"], ["\t", "\t"]))
        if (found := load_lines(lines, len(texts), fields)) is not None:
            return found
    parts = (texts.slice(at, _ROWS_AT_A_TIME) for at in range(0, len(texts), _ROWS_AT_A_TIME))
    return pl.concat((_by_python(part, list(fields)) for part in parts), rechunk=True)


def load_lines(lines: bytes, count: int, fields: Set[JsonField]) -> pl.Series | None:
    """`load` by the kernel, or None if the kernel declines."""
    order = list(fields)
    columns = json_kernel.scan_each_line(lines, [([own.path], _shape(own)) for own in order])
    return _struct(order, columns) if columns and len(columns[0]) == count else None


def _shape(field: JsonField) -> Shape:
    """The numbers of a list come as text, since the kernel can't take back a part of one."""
    if field.kind is not list:
        return _SHAPES[field.kind]
    inner = Shape.of("text" if field.element is str else "written", field.element)
    return Shape.of("list", list, inner=inner)


def _by_python(texts: pl.Series, fields: Sequence[JsonField]) -> pl.Series:
    lines = texts.fill_null("").cast(pl.Binary).to_list()
    each = (all_records([line]) for line in lines)
    records: Sequence[Any] = all_records(lines) or [own[0] if own else None for own in each]
    return _struct(fields, [_column(records, field) for field in fields])


def _column(values: Sequence[Any], field: JsonField) -> pl.Series:
    for key in field.path:
        values = [own.get(key, _ABSENT) if type(own) is dict else _ABSENT for own in values]
    if (kind := field.kind) is object:
        values = [None if own is _ABSENT else True for own in values]
    elif kind in (dict, NoneType):
        values = [bool(own) if type(own) is kind else None for own in values]
    elif kind is list:
        fitting, spelled = {field.element}, str if field.element is str else json.dumps
        values = [v if type(v) is list and set(map(type, v)) <= fitting else None for v in values]
        return series_of([v and list(map(spelled, v)) for v in values], pl.List(pl.String))
    elif kind is int:
        values = [own if type(own) is int and abs(own) < 2**63 else None for own in values]
    else:
        values = [own if type(own) is kind else None for own in values]
    return pl.Series(values, dtype=field.dtype)


def _struct(fields: Sequence[JsonField], columns: Sequence[pl.Series]) -> pl.Series:
    pairs = zip(fields, columns, strict=True)
    return pl.DataFrame({f.name: own.cast(f.dtype, strict=False) for f, own in pairs}).to_struct()
