"""A digest of any value, code included, that is the same in every run of the same program.

A pickle isn't: it depends on the order of sets, on which equal objects are one, and on the
random names that cloudpickle gives to classes. An object can name what identifies it with a
`__fingerprint__` method.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Set
from io import BytesIO
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import polars as pl

from keyfold.pickling import Pickler

_PLAIN = (type(None), bool, float, complex, str)
_EXPANDED = re.compile(r"\$\{?(\w+)")
_OF_THE_CLUSTER = re.compile(
    r"SPARK_(LOCAL|EXECUTOR|DRIVER|YARN|LOG_URL|JAVA_OPT|JOB_ARTIFACT|APPLICATION)_\w+"
    r"|_?PYSPARK_(GATEWAY|DRIVER_CONN)_\w+|PYTHON_WORKER_\w+"
    r"|CONTAINER_ID|NM_(\w+_)?(HOST|PORT|shuffle)|JVM_PID"
    r"|APP_SUBMIT_TIME_ENV|APPLICATION_WEB_PROXY_BASE|(LOCAL|LOG|LOCAL_USER)_DIRS"
    r"|HADOOP_(CONF_DIR|TOKEN_FILE_LOCATION)"
)
"""Spark and YARN set these anew for each application, and their parts are common words."""
_CODE = (
    *("code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable", "name"),
    *("argcount", "posonlyargcount", "kwonlyargcount", "flags"),
)


def fingerprint(*values: object) -> str:
    return Digest({}).of(values)


class CodeFingerprint(NamedTuple):
    """Of the user's code. Its variables are apart, so that one that has changed can be named."""

    rest: str
    """This covers the environment variables that the code names."""
    variables: tuple[tuple[str, str], ...] = ()
    words: frozenset[str] = frozenset()
    """Its texts that may name an environment variable, for a process that has other ones."""


class Variables(dict[str, Any]):
    """Marks the names and values of a module or class, for a `CodeFingerprint`."""


def code_fingerprint(*values: object) -> CodeFingerprint:
    found = (digest := Digest({})).of_code(values)
    return found._replace(words=digest.words)


class Digest:
    forgets = True
    """An object that is met twice counts as two equal ones do."""

    def __init__(self, met: dict[int, tuple[int, object]]) -> None:
        self._hash, self._met, self._pickler = hashlib.sha256(), met, Pickler(BytesIO())
        self._texts: set[str] | None = None
        self._variables: list[tuple[str, str]] = []

    def of(self, value: object) -> str:
        self._add(value)
        return self._hash.hexdigest()[:32]

    def of_code(self, value: object) -> CodeFingerprint:
        self._texts = texts = set[str]()
        digest = self.of(value)
        environment = named_environment(os.environ, texts)
        return CodeFingerprint(fingerprint(digest, environment), tuple(self._variables))

    @property
    def words(self) -> frozenset[str]:
        return frozenset(filter(re.compile(r"[\w.-]{1,100}").fullmatch, self._texts or ()))

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN:
            self._hash.update(f"{value!a},".encode())
            if kind is str and self._texts is not None:
                self._texts.update(map(str.lower, (value, *_EXPANDED.findall(value))))
        elif kind is int:
            self._hash.update(f"{value:#x},".encode())
        elif kind in (bytes, bytearray):
            self._hash.update(f"{kind.__name__} {len(value)}:".encode())
            self._hash.update(value)
        elif kind is CodeFingerprint and self._texts is not None:
            self._add(value.rest)
            self._variables += value.variables
            self._texts |= value.words
        elif kind is Variables and self._texts is not None:
            for name, each in value.items():
                self._add_variable(name, each)
        elif id(value) in self._met:
            self._hash.update(f"again {self._met[id(value)][0]},".encode())
        else:
            self._met[id(value)] = len(self._met), value
            self._hash.update(f"{kind.__qualname__}(".encode())
            for part in self._parts(value):
                self._add(part)
            self._hash.update(b")")
            # Only functions and classes are surely one object.
            if self.forgets and not isinstance(value, FunctionType | type):
                del self._met[id(value)]

    def _add_variable(self, name: str, value: Any) -> None:
        self._add(name)
        if callable(value):  # a change of code needs no explaining
            self._add(value)
        else:
            outer, self._hash = self._hash, hashlib.sha256()
            self._variables.append((name, self.of(value)))
            self._hash = outer

    def _parts(self, value: Any) -> Any:
        kind = type(value)
        if kind in (list, tuple):
            return value
        if kind in (dict, Variables):
            return value.items()
        if kind in (set, frozenset):
            return sorted(map(self._of_member, value))
        if hasattr(kind, "__fingerprint__"):
            return [value.__fingerprint__()]
        match value:
            case CodeType():
                return [getattr(value, f"co_{name}") for name in _CODE]
            case ModuleType():
                return [value.__name__]
            case pl.Series() | pl.DataFrame():
                frame = pl.DataFrame(value).rechunk()
                data = frame.write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue()
                return [frame.height, data]
        return self._as_for_pickle(value)

    def _of_member(self, member: object) -> str:
        if type(member) is not str:
            return self._member_digest().of(member)
        if self._texts is not None:
            self._texts.add(member)
        return f"text {member}"

    def _member_digest(self) -> "Digest":
        return Digest(self._met.copy())

    def _as_for_pickle(self, value: Any) -> list[Any]:
        recipe = self._pickler.reducer_override(value)
        if recipe is NotImplemented:
            if isinstance(value, type | FunctionType):
                return [value.__module__, value.__qualname__]
            special = self._pickler.dispatch_table.get(type(value))
            recipe = special(value) if special else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return [getattr(value, "__module__", None), recipe]
        make, arguments, *state = recipe
        if isinstance(value, type):
            arguments = [a for a in arguments if not re.fullmatch("[0-9a-f]{32}", str(a))]
            if state:  # pickling any instance leaves this note on its class
                state[0][0].pop("__slotnames__", None)
        elif isinstance(value, FunctionType) and state:  # cloudpickle sends it by value
            state[0][1]["__globals__"] = Variables(state[0][1]["__globals__"])
        return [make, arguments, *(list(s) if isinstance(s, Iterator) else s for s in state)]


def named_environment(environment: Mapping[str, str], texts: Set[str]) -> list[tuple[str, str]]:
    return sorted(each for each in environment.items() if _is_named(each[0], texts))


def _is_named(variable: str, texts: Set[str]) -> bool:
    """In full, or by a part from which the name may be put together, as `APP_` or `_LIMIT`."""
    if _OF_THE_CLUSTER.fullmatch(variable):
        return variable.lower() in texts
    names = {variable := variable.lower()} - {"_"}
    for gap in re.finditer(r"(?<=.)_(?=.)", variable):
        names |= {variable[: gap.start()], variable[: gap.end()], variable[gap.start() :]}
    return not texts.isdisjoint(names)
