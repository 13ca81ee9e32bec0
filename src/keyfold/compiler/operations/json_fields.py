"""The fields of JSON objects. One pass over the texts finds all that any path asks for."""

import json
import operator
import re
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any

import polars as pl

from keyfold.compiler import layout
from keyfold.compiler.ir import JsonField, Load
from keyfold.compiler.operations.by_python import called
from keyfold.compiler.operations.table import anything, apply, fixed, of, operation, text
from keyfold.compiler.packing import is_a_name, unpacked
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import BOOL, Column, Symbol

_STARTS = {
    (str, str): '"',
    (int, str): r"-?[0-9]+\s*[,}]",
    (float, str): r"-?[0-9]+[.eE]",
    (bool, str): "true|false",
    (NoneType, str): "null",
    (dict, str): r"\{",
    (list, int): r"\[\s*-?[0-9]+\s*[,\]]",
    (list, float): r"\[\s*-?[0-9]+[.eE]",
    (list, dict): r"\[\s*\{",
    (list, str): r'\[\s*["\]]',
}
"""How a value of each type starts. A list's is with that of its elements."""


@dataclass(frozen=True)
class JsonArray(Symbol):
    """A list of objects, each of which is still text."""

    elements: Column

    @property
    def kind(self) -> type:
        return list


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

    def taken_as(self, path: Path, kind: type, element: type = str) -> Column:
        field = JsonField(self.keys, kind, element)
        path.compilation.json_fields[self.loaded.name].add(field)
        return path.let(field.dtype, lambda x: x.struct.field(field.name), self.loaded)


@operation(json.loads, text)
def _load(path: Path, written: Column) -> Any:
    if not (sample := path.compilation.sample).startswith("["):
        return loaded(path, written)
    try:
        found = layout.inferred(list(map(json.loads, sample.split("\n"))))
    except ValueError:
        return loaded(path, written)
    if found is None:
        raise Refusal("columns can't hold these JSON lists")
    return unpacked(path, called(found.dtype, json.loads, path, written))


def loaded(path: Path, written: Column) -> JsonObject:
    whole = JsonObject(fields := Column(path.new_name(), pl.Struct({})))
    path.add(Load(fields, written, path.compilation.json_fields[fields.name]))
    path.unless_null(whole.taken_as(path, dict), "`json.loads` gets no plain JSON object")
    return whole


def _typed(path: Path, place: JsonObject) -> Any:
    """Only the types that the sample shows under its name are compiled for."""
    spellings = (json.dumps(place.keys[-1], ensure_ascii=escapes) for escapes in (True, False))
    name = "|".join(map(re.escape, dict.fromkeys(spellings)))
    for (kind, element), start in _STARTS.items():
        if not re.search(rf"(?:{name})\s*:\s*(?:{start})", path.compilation.sample):
            continue
        if path.holds(pl.Expr.is_not_null, value := place.taken_as(path, kind, element)):
            if kind is float:
                path.guard(pl.Expr.is_finite, value)
            if kind is list:
                is_plain = (
                    pl.element().is_finite() if element is float else pl.element().is_not_null()
                )
                path.guard(lambda x: x.list.eval(is_plain.fill_null(False)).list.all(), value)  # noqa: B023
            if element is dict:
                return JsonArray(value)
            return place if kind is dict else None if kind is NoneType else value
    raise LeftToPython(f"the field {place.keys[-1]!r} is absent, or has an unusual type")


operation(len, fixed(JsonArray))(lambda path, array: apply(path, len, array.elements))
operation(bool, fixed(JsonArray))(lambda path, array: apply(path, bool, array.elements))


@operation(operator.getitem, fixed(JsonArray), of(int, slice))
def _element(path: Path, array: JsonArray, index: Any) -> Any:
    found = apply(path, operator.getitem, array.elements, index)
    return JsonArray(found) if type(index) is slice else loaded(path, found)


@operation(bool, fixed(JsonObject))
def _is_filled(path: Path, owner: JsonObject) -> Column:
    return owner.taken_as(path, dict)


def _whole(path: Path, owner: JsonObject) -> None:
    raise Refusal("a JSON object is used as a whole", "Take its fields by name.")


for _function in len, dict.items, dict.keys, dict.values:
    operation(_function, fixed(JsonObject))(_whole)


@operation(operator.contains, fixed(JsonObject), is_a_name)
def _has(path: Path, owner: JsonObject, name: str) -> Column:
    return path.let(BOOL, pl.Expr.is_not_null, owner.under(name).taken_as(path, object))


@operation(operator.getitem, fixed(JsonObject), is_a_name)
def _field(path: Path, owner: JsonObject, name: str) -> Any:
    if path.catching:  # otherwise a field that is absent has no type, and is left to Python
        path.require(KeyError, lambda x: x, _has(path, owner, name))
    return _typed(path, owner.under(name))


@operation(dict.get, fixed(JsonObject), is_a_name)
@operation(dict.get, fixed(JsonObject), is_a_name, anything, takes_none=True)
def _get(path: Path, owner: JsonObject, name: str, default: Any = None) -> Any:
    return _typed(path, owner.under(name)) if path.decide(_has(path, owner, name)) else default
