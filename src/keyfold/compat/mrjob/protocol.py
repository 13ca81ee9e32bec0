"""Protocols turn a pair into a line, and back. A value protocol leaves the key out."""

import ast
import json
import pickle
from importlib import import_module
from typing import Any

_encode = json.JSONEncoder().encode


def to_json(value: Any) -> bytes:
    return b"%d" % value if type(value) is int else _encode(value).encode()


def to_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


class _Coding:
    """The private names are mrjob's, since custom protocols override them."""

    def _dumps(self, value: Any) -> bytes:
        raise NotImplementedError

    def _loads(self, data: bytes) -> Any:
        raise NotImplementedError


class _KeyCachingProtocol(_Coding):
    _last: tuple[bytes | None, Any] = (None, None)

    def read(self, line: bytes) -> tuple[Any, Any]:
        key, value = line.split(b"\t", 1)
        if key != self._last[0]:
            self._last = key, self._loads(key)
        return self._last[1], self._loads(value)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(key) + b"\t" + self._dumps(value)


class _ValueOnly(_Coding):
    def read(self, line: bytes) -> tuple[Any, Any]:
        return None, self._loads(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(value)


class _EitherOrBoth(_Coding):
    def read(self, line: bytes) -> tuple[Any, Any]:
        text = self._loads(line)
        key, tab, value = text.partition("\t" if isinstance(text, str) else b"\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        return b"\t".join(self._dumps(part) for part in (key, value) if part is not None)


class _Json(_Coding):
    _dumps = staticmethod(to_json)

    def _loads(self, data: bytes) -> Any:
        return json.loads(data.decode())


class _OtherJson(_Coding):
    _library: str

    def _dumps(self, value: Any) -> bytes:
        return str(import_module(self._library).dumps(value)).encode()

    def _loads(self, data: bytes) -> Any:
        return import_module(self._library).loads(data)


class _Pickle(_Coding):
    def _dumps(self, value: Any) -> bytes:
        return pickle.dumps(value).decode("latin-1").encode("unicode_escape")

    def _loads(self, data: bytes) -> Any:
        return pickle.loads(data.decode("unicode_escape").encode("latin-1"))


class _Repr(_Coding):
    def _dumps(self, value: Any) -> bytes:
        return repr(value).encode()

    def _loads(self, data: bytes) -> Any:
        return ast.literal_eval(data.decode())


class _TextCoding(_Coding):
    _loads = staticmethod(to_text)

    def _dumps(self, value: str) -> bytes:
        return value.encode()


class _Bytes(_Coding):
    def _dumps(self, value: bytes) -> bytes:
        return value

    def _loads(self, data: bytes) -> bytes:
        return data


# fmt: off
class JSONProtocol(_Json, _KeyCachingProtocol): ...
class JSONValueProtocol(_Json, _ValueOnly): ...
class PickleProtocol(_Pickle, _KeyCachingProtocol): ...
class PickleValueProtocol(_Pickle, _ValueOnly): ...
class ReprProtocol(_Repr, _KeyCachingProtocol): ...
class ReprValueProtocol(_Repr, _ValueOnly): ...
class TextProtocol(_TextCoding, _EitherOrBoth): ...
class TextValueProtocol(_TextCoding, _ValueOnly): ...
class BytesProtocol(_Bytes, _EitherOrBoth): ...
class BytesValueProtocol(_Bytes, _ValueOnly): ...
# fmt: on


def _by_library(name: str, form: type) -> type:
    return type(name, (_OtherJson, form), {"_library": name})


RawProtocol, RawValueProtocol = TextProtocol, TextValueProtocol
StandardJSONProtocol, StandardJSONValueProtocol = JSONProtocol, JSONValueProtocol
RapidJSONProtocol = _by_library("rapidjson", _KeyCachingProtocol)
RapidJSONValueProtocol = _by_library("rapidjson", _ValueOnly)
SimpleJSONProtocol = _by_library("simplejson", _KeyCachingProtocol)
SimpleJSONValueProtocol = _by_library("simplejson", _ValueOnly)
UltraJSONProtocol = _by_library("ujson", _KeyCachingProtocol)
UltraJSONValueProtocol = _by_library("ujson", _ValueOnly)

__all__ = [name for name in dir() if name.endswith("Protocol") and not name.startswith("_")]
