"""The fields of JSON objects.

Polars' JSON parser fails a whole batch for one record, and doesn't tell 1 from 1.0 or "1". But to
a bounded depth JSON is a regular language, so regular expressions check it and find each field.
"""

import json
import operator
import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from keyfold.compiler.ir import BOOL, FLOAT, INT, TEXT, Column, Symbol
from keyfold.compiler.operations.table import anything, fixed, operation, text
from keyfold.compiler.operations.text import TEXTS
from keyfold.compiler.paths import LeftToPython, Path

_DEPTH = 3
"""Of objects and arrays inside the record. A deeper one is left to Python."""

_GAP = r"[ \t\r\n]*"
_NAME = r'"[^"\\\x00-\x1f]*"'  # without escapes, so that it has one spelling
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_WHOLE = r"-?(?:0|[1-9][0-9]{0,40})"
_ATOM = rf"{_STRING}|{_WHOLE}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null"


def _several(item: str) -> str:
    return rf"{_GAP}(?:{item}{_GAP}(?:,{_GAP}{item}{_GAP})*)?"


def _object(depth: int) -> str:
    return rf"\{{{_several(f'{_NAME}{_GAP}:{_GAP}{_value(depth)}')}\}}"


def _value(depth: int) -> str:
    if not depth:
        return f"(?:{_ATOM})"
    return rf"(?:{_ATOM}|{_object(depth - 1)}|\[{_several(_value(depth - 1))}\])"


def _content(depth: int) -> str:
    """What lies between two brackets of text that is known to be valid."""
    nested = rf"|[{{\[]{_content(depth - 1)}[}}\]]" if depth else ""
    return rf'(?:"(?:[^"\\]|\\.)*"|[^"{{}}\[\]]{nested})*'


_TOKENS = {
    str: _STRING,
    int: rf"{_WHOLE}{_GAP}[,}}]",
    float: rf"{_WHOLE}[.eE]",
    bool: "true|false",
    type(None): "null",
    dict: r"\{",
    list: rf"\[{_several(_STRING)}\]",
}
"""How a value of each type starts."""


@dataclass(frozen=True)
class JsonObject(Symbol):
    text: Column
    """Valid, from the opening brace on. More may follow the closing one."""

    @property
    def kind(self) -> type:
        return dict


@operation(json.loads, text)
def _load(path: Path, written: Column) -> JsonObject:
    path.guard(lambda x: x.str.contains(rf"\A{_GAP}{_object(_DEPTH)}{_GAP}\z"), written)
    return JsonObject(written)


def _from_field(path: Path, owner: JsonObject, name: str) -> tuple[Column, Column]:
    """The text from a field's value on, and whether there is one. Of two, the last counts."""
    label = "".join(rf"\x{{{ord(character):x}}}" for character in name)
    before = rf'\A{_GAP}\{{{_content(_DEPTH)}"{label}"{_GAP}:{_GAP}'
    rest = path.let(TEXT, lambda x: x.str.replace(before, ""), owner.text)
    return rest, path.let(
        BOOL, lambda a, b: a.str.len_bytes() < b.str.len_bytes(), rest, owner.text
    )


def _typed(path: Path, rest: Column, name: str) -> Any:
    """Only the types that the sample shows under this name are compiled for."""
    for kind, token in _TOKENS.items():
        seen = re.search(rf'"{re.escape(name)}"\s*:\s*(?:{token})', path.compilation.sample)
        if seen and path.holds(lambda x, t=token: x.str.contains(rf"\A(?:{t})"), rest):
            return _read(path, rest, kind)
    raise LeftToPython


def _read(path: Path, rest: Column, kind: type) -> Any:
    if kind in (str, list):
        token = path.let(TEXT, lambda x: x.str.extract(rf"\A{_TOKENS[kind]}", 0), rest)
        path.guard(lambda x: ~x.str.contains(r"\\u(?:[dD][89a-fA-F]|0000)"), token)
        dtype = TEXT if kind is str else TEXTS
        return path.let(dtype, lambda x: x.str.json_decode(dtype), token)
    if kind in (int, float):
        dtype = INT if kind is int else FLOAT
        token = path.let(TEXT, lambda x: x.str.extract(r"\A[-+.0-9eE]+", 0), rest)
        value = path.let(dtype, lambda x: x.cast(dtype, strict=False), token)
        path.guard(pl.Expr.is_finite, value)
        return value
    if kind is bool:
        return path.let(BOOL, lambda x: x.str.starts_with("t"), rest)
    return JsonObject(rest) if kind is dict else None


def _a_name(name: Any) -> bool:
    return type(name) is str and name.isprintable() and not {'"', "\\"} & set(name)


@operation(bool, fixed(JsonObject))
def _is_filled(path: Path, owner: JsonObject) -> Column:
    return path.let(BOOL, lambda x: x.str.contains(rf'\A{_GAP}\{{{_GAP}"'), owner.text)


@operation(operator.contains, fixed(JsonObject), _a_name)
def _has(path: Path, owner: JsonObject, name: str) -> Column:
    return _from_field(path, owner, name)[1]


@operation(operator.getitem, fixed(JsonObject), _a_name)
def _field(path: Path, owner: JsonObject, name: str) -> Any:
    rest, found = _from_field(path, owner, name)
    path.require(KeyError, lambda x: x, found)
    return _typed(path, rest, name)


@operation(dict.get, fixed(JsonObject), _a_name)
@operation(dict.get, fixed(JsonObject), _a_name, anything, takes_none=True)
def _get(path: Path, owner: JsonObject, name: str, default: Any = None) -> Any:
    rest, found = _from_field(path, owner, name)
    return _typed(path, rest, name) if path.decide(found) else default
