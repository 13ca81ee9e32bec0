"""The fields of JSON objects. One pass over the texts finds all that any path asks for."""

import json
import operator
import re
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any

import polars as pl

from keyfold.compiler.ir import Column, JsonField, Load, Symbol
from keyfold.compiler.operations.table import anything, fixed, operation, text
from keyfold.compiler.paths import LeftToPython, Path

_STARTS = {
    str: '"',
    int: r"-?[0-9]+\s*[,}]",
    float: r"-?[0-9]+[.eE]",
    bool: "true|false",
    NoneType: "null",
    dict: r"\{",
    list: r'\[\s*["\]]',
}
"""How a value of each type starts."""


@dataclass(frozen=True)
class JsonObject(Symbol):
    loaded: Column
    keys: tuple[str, ...] = ()
    """Those that lead to it from the outermost object."""

    @property
    def kind(self) -> type:
        return dict

    def under(self, key: str) -> "JsonObject":
        return replace(self, keys=(*self.keys, key))

    def taken_as(self, path: Path, kind: type) -> Column:
        field = JsonField(self.keys, kind)
        path.compilation.json_fields[self.loaded.name].add(field)
        return path.let(field.dtype, lambda x: x.struct.field(field.name), self.loaded)


@operation(json.loads, text)
def _load(path: Path, written: Column) -> JsonObject:
    loaded = Column(path.new_name(), pl.Struct({}))
    path.add(Load(loaded, written, path.compilation.json_fields[loaded.name]))
    path.guard(pl.Expr.is_not_null, JsonObject(loaded).taken_as(path, dict))
    return JsonObject(loaded)


def _typed(path: Path, place: JsonObject) -> Any:
    """Only the types that the sample shows under its name are compiled for."""
    spellings = (json.dumps(place.keys[-1], ensure_ascii=escapes) for escapes in (True, False))
    name = "|".join(map(re.escape, dict.fromkeys(spellings)))
    for kind, start in _STARTS.items():
        if not re.search(rf"(?:{name})\s*:\s*(?:{start})", path.compilation.sample):
            continue
        if path.holds(pl.Expr.is_not_null, value := place.taken_as(path, kind)):
            if kind is float:
                path.guard(pl.Expr.is_finite, value)
            if kind is list:
                path.guard(lambda x: x.list.drop_nulls().list.len() == x.list.len(), value)
            return place if kind is dict else None if kind is NoneType else value
    raise LeftToPython


def _a_name(name: Any) -> bool:
    return type(name) is str and name.isprintable()


@operation(bool, fixed(JsonObject))
def _is_filled(path: Path, owner: JsonObject) -> Column:
    return owner.taken_as(path, dict)


@operation(operator.contains, fixed(JsonObject), _a_name)
def _has(path: Path, owner: JsonObject, name: str) -> Column:
    return path.let(pl.Boolean(), pl.Expr.is_not_null, owner.under(name).taken_as(path, object))


@operation(operator.getitem, fixed(JsonObject), _a_name)
def _field(path: Path, owner: JsonObject, name: str) -> Any:
    if path.catching:  # otherwise a field that is absent has no type, and is left to Python
        path.require(KeyError, lambda x: x, _has(path, owner, name))
    return _typed(path, owner.under(name))


@operation(dict.get, fixed(JsonObject), _a_name)
@operation(dict.get, fixed(JsonObject), _a_name, anything, takes_none=True)
def _get(path: Path, owner: JsonObject, name: str, default: Any = None) -> Any:
    return _typed(path, owner.under(name)) if path.decide(_has(path, owner, name)) else default
