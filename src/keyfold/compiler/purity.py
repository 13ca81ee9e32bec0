"""Proves that a function does nothing but compute, on every path and in every helper.

Records that fail a guard go through the real function, later than their neighbours. That is
unobservable only if it changes nothing. The proof also replaces every outer name by its value.

There are two exceptions. Only Python follows a path that prints. And an mrjob task's function may
add to attributes of `self` that it never reads: see `totals`.

keyfold marks some of its own functions with an attribute:

    compiles            the user's function may call it, and it is compiled with that
    prints              a path that calls it is left to Python
    reads_environment   it is called while compiling, so each task needs a program of its own
    hands_over          it doesn't read a record again that it has given to the user's function
"""

import inspect
import io
import logging
import math
import operator
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import chain
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from keyfold.compiler import operations
from keyfold.compiler.refusals import Refusal, guarded, place
from keyfold.compiler.resolving import Resolver
from keyfold.compiler.source import Definition, Sources
from keyfold.compiler.symbols import Function, Method, is_named_tuple

_ATOMS = {type(None), bool, int, float, str, bytes, range, re.Pattern, re.RegexFlag}
_ATOMS |= {date, datetime, timedelta}
_CONTAINERS = {tuple, frozenset, list, set, dict}
_LOGGING = {"debug", "info", "warning", "error", "exception", "critical"}


def pure(
    function: Callable[..., Any],
    sources: Sources | None,
    most_items: float = math.inf,
    keeps_totals: bool = False,
) -> Function:
    """`most_items` is for each table that it reads from outside."""
    if sources is None:
        raise Refusal("--no-compile was given")
    proof = _Proof(sources, most_items, keeps_totals)
    with guarded():
        result = proof.function(function)
        proof.require_totals_unread()
    if proof.reads_mutable and proof.doubt:
        raise proof.doubt
    return replace(
        result, prints=proof.prints, reads_environment=proof.reads_environment, totals=proof.totals
    )


class _Proof:
    def __init__(self, sources: Sources, most_items: float, keeps_totals: bool) -> None:
        self._most_items, self.keeps_totals = most_items, keeps_totals
        self._sources, self._open = sources, list[FunctionType]()
        self._proved: dict[int, tuple[object, Any]] = {}
        self._mutable: set[int] = set()
        self.prints = self.reads_environment = False
        self.doubt: Refusal | None = None
        """`x += y` changes a list in place, which could be one from outside."""
        self.totals: dict[str, tuple[object, str]] = {}
        self.attributes_read: set[tuple[int, str]] = set()

    @property
    def reads_mutable(self) -> bool:
        return bool(self._mutable)

    def function(self, given: Any) -> Function:
        function, bound = given, {}
        if isinstance(given, MethodType) and isinstance(given.__func__, FunctionType):
            function = given.__func__
            bound = dict.fromkeys(function.__code__.co_varnames[:1], given.__self__)
        if not isinstance(function, FunctionType):
            raise Refusal(f"a {type(given).__name__} has no source", "Write it with `def`.")
        if function in self._open:
            raise Refusal(f"{function.__name__}() calls itself", "Use a loop.")
        tree = self._sources.tree_of(function)
        is_ours = hasattr(function, "compiles") or _is_library(function)
        file = "" if is_ours else os.path.basename(function.__code__.co_filename)
        is_entry = all(getattr(caller, "hands_over", False) for caller in self._open)
        self._open.append(function)
        try:
            signature = self._signature(tree, function, skip=len(bound))
            result = Resolver(self, function, bound, file).function(tree, signature, is_entry)
        except Refusal as refusal:
            raise refusal.at(file and place(file, tree.lineno)) from None
        self._open.pop()
        return result

    def _signature(self, tree: Definition, function: FunctionType, skip: int) -> inspect.Signature:
        if tree.args.kwarg or hasattr(function, "__signature__"):
            raise Refusal("it takes any arguments", "Name its parameters.")
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        return inspect.Signature(
            [
                p if p.default is p.empty else p.replace(default=self.value(p.default, p.name))
                for p in parameters[skip:]
            ]
        )

    def value(self, value: Any, name: str) -> Any:
        if id(value) not in self._proved:
            self._proved[id(value)] = value, self._admitted(value, name)
        return self._proved[id(value)][1]

    def is_data(self, value: Any) -> bool:
        """Whether its attributes are its methods, and not more values from outside."""
        return type(value) in _ATOMS | _CONTAINERS or value is os.environ

    def require_totals_unread(self) -> None:
        seen = set(self._mutable)
        for name, (owner, attribute) in self.totals.items():
            total = getattr(owner, attribute)
            inner = [*total.values()] if isinstance(total, dict) else []
            own = [id(each) for each in (total, *inner) if isinstance(each, list | set | dict)]
            if (id(owner), attribute) in self.attributes_read or not seen.isdisjoint(own):
                raise Refusal(f"it reads `{name}` and changes it")
            if len(set(own)) < len(own):
                raise Refusal(f"`{name}` holds one list under two keys")
            seen.update(own)

    def _admitted(self, value: Any, name: str) -> Any:
        if value is os.environ or value is os.getenv or hasattr(value, "reads_environment"):
            self.reads_environment = True
            return dict(value) if value is os.environ else value
        if _only_prints(value):
            self.prints = True
            return print
        if operations.is_known(value) or _is_standard_error(value) or self._is_table(value):
            return value
        if is_named_tuple(value) or (type(value) is operator.itemgetter and _is_plain(value)):
            return value
        owner, method = getattr(value, "__self__", None), getattr(value, "__name__", "")
        if is_named_tuple(owner) and method == "_make":
            return Method(operations.make_named, owner)
        if isinstance(value, BuiltinFunctionType) and self.is_data(owner):
            if operations.is_known(function := getattr(type(owner), method, None)):
                return Method(function, self.value(owner, name))
        elif isinstance(value, FunctionType | MethodType) and not _is_library(value):
            return self.function(value)
        advice = (
            "docs/compiler.md lists the functions that are."
            if callable(value)
            else "Make it a number, a text, or a plain tuple, list, set or dict of those."
        )
        raise Refusal(f"`{name}` isn't compiled", advice)

    def _is_table(self, value: Any) -> bool:
        level = [value]
        for _ in range(5):
            kinds = set(map(type, level))
            if not all(kind in _CONTAINERS or is_named_tuple(kind) for kind in kinds - _ATOMS):
                return False
            if kinds <= _ATOMS:
                return True
            containers = [item for item in level if type(item) not in _ATOMS]
            self._mutable.update(id(c) for c in containers if type(c) in (list, set, dict))
            if sum(map(len, containers)) > self._most_items:
                raise Refusal(f"it reads a table of more than {self._most_items:,} items")
            level = list(chain(*containers, *(c.values() for c in containers if type(c) is dict)))
        return False


def _is_library(function: Any) -> bool:
    """Its source would only lead to a refusal that means nothing to the user."""
    package = (function.__module__ or "").partition(".")[0]
    return package in {*sys.stdlib_module_names, "keyfold"} and not hasattr(function, "compiles")


def _is_standard_error(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException) and _is_library(value)


def _is_plain(getter: Any) -> bool:
    return all(type(key) in (int, str) for key in getter.__reduce__()[1])


def _only_prints(value: Any) -> bool:
    owner, name = getattr(value, "__self__", None), getattr(value, "__name__", "")
    stream = owner if name in ("write", "flush") else value
    if value is print or isinstance(stream, io.TextIOWrapper) or hasattr(value, "prints"):
        return True
    if stream is sys.stderr:  # which may have been redirected
        return True
    return name in _LOGGING and (type(owner) is logging.Logger or value is getattr(logging, name))
