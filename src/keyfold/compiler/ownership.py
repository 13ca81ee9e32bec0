"""Proves that changing an object in place is the same as assigning a new one to its variable.

That is so if the function has made the object, and nothing else refers to it when it changes.
An inner function likewise may copy the variables that it reads, unless they change before it runs.
"""

import ast
import csv
import functools
import heapq
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from keyfold.compiler.ir import Start
from keyfold.compiler.refusals import Refusal, place
from keyfold.compiler.syntax import Change, Nested, is_total, note_live, stored

_NEW_OBJECTS = (list, dict, set, sorted, Counter, defaultdict, json.loads, re.findall, re.split)
_NEW_BY_METHOD = {"split", "rsplit", "splitlines", "findall", "copy", "most_common", "groupdict"}
_NUMBERS = (len, int, float, round, abs, ord)
_EAGER: dict[Any, int] = {
    **dict.fromkeys([len, str, bool, sum, min, max, any, all, sorted, next, json.dumps], 0),
    **dict.fromkeys([list, tuple, set, frozenset, dict, Counter], 0),
    **dict.fromkeys([functools.reduce, heapq.nlargest, heapq.nsmallest], 1),
}
"""Each is done with its argument at this place once it returns. It may return any other one."""
_LAZY = (zip, enumerate, map, filter, reversed, itertools.combinations, itertools.permutations)
_REBINDING = ("+", "added to", "best")


class Ownership:
    def __init__(self, file: str, body: list[ast.stmt], given: set[str], is_entry: bool) -> None:
        """It is `given` its parameters and outer variables.

        An entry's arguments are made for the call, and what it yields is copied at once.
        """
        self._file, self._given, self._is_entry = file, given, is_entry
        self._parents: dict[ast.AST, ast.AST] = {}
        self._nodes = list(self._in_order(ast.Module(body, [])))
        self._numbers = {node: number for number, node in enumerate(self._nodes)}
        note_live(body)

    def check(self) -> Refusal | None:
        """It returns the refusal that holds if a list from outside could reach some `+=`."""
        doubt = None
        for node in self._nodes:
            if isinstance(node, Nested):
                self._require_settled(node)
            elif isinstance(node, Change) and self._is_in_place(node):
                is_owned, problem = self._owns(node.name), f"it changes `{node.name}` in place"
                if node.how == "+=" and node.key is None:
                    node.how = "+=" if is_owned else "+= shared"
                elif not is_owned or (node.how == "append" and node.key and self._has_lists(node)):
                    advice = "Copy it first, unless it is made here and nothing else refers to it."
                    raise Refusal(problem, advice).at(self._place(node))
                if self._may_extend(node):
                    problem = f"`+=` could change a list from outside through `{node.name}`"
                    doubt = Refusal(problem, "Write `x = x + y`.").at(self._place(node))
            elif isinstance(node, ast.AugAssign) and not self._is_made_here(_name_in(node.target)):
                problem = f"`{_name_in(node.target)}` could be a list or set from outside"
                if isinstance(node.op, ast.Mult | ast.BitOr | ast.BitAnd | ast.BitXor | ast.Sub):
                    plain = ast.BinOp(ast.Name("x"), node.op, ast.Name("y"))
                    advice = f"Write `x = {ast.unparse(plain)}`."
                    doubt = Refusal(problem, advice).at(self._place(node))
        return doubt

    def _in_order(self, node: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            self._parents[child] = node
            yield child
            yield from self._in_order(child)

    def _place(self, node: Any) -> str:
        return place(self._file, node.lineno)

    def _is_in_place(self, node: Change) -> bool:
        """Attributes of `self` are left out, since nothing may read them."""
        return not is_total(node.name) and (node.key is not None or node.how not in _REBINDING)

    def _changes(self, name: str) -> list[Change]:
        return [node for node in self._nodes if isinstance(node, Change) and node.name == name]

    def _values(self, name: str) -> Iterator[ast.AST | None]:
        """What it is assigned. None stands for what isn't known."""
        for node in self._nodes:
            if isinstance(node, ast.Name) and node.id == name and type(node.ctx) is ast.Store:
                parent = self._parents[node]
                match parent, self._parents.get(parent):
                    case ast.Assign([_], value), _:
                        yield value
                    case ast.Assign(_, ast.Constant() as value), _:
                        yield value
                    case ast.Tuple(targets), ast.Assign([_], ast.Tuple(values)) if len(
                        values
                    ) == len(targets) and ast.Starred not in map(type, targets + values):
                        yield values[targets.index(node)]
                    case ast.Starred(), _:
                        yield ast.List([], ast.Load())
                    case ast.AugAssign(), _:
                        pass
                    case _:
                        yield None
        yield from (each.arguments[0] for each in self._changes(name) if each.how == "best")

    def _is_made_here(self, name: str) -> bool:
        return (self._is_entry or name not in self._given) and all(map(_is_new, self._values(name)))

    def _owns(self, name: str) -> bool:
        changes = list(filter(self._is_in_place, self._changes(name)))
        has_lists = any(each.how == "append" and each.key for each in changes)
        for node in self._nodes:
            if isinstance(node, ast.Name) and node.id == name and type(node.ctx) is ast.Load:
                is_kept = has_lists and not isinstance(self._parents[node], ast.Compare)
                if any(self._sees(node, each, is_kept, name) for each in changes):
                    return False
        return self._is_made_here(name)

    def _has_lists(self, appending: Change) -> bool:
        """Whether any list in the dict might have come from elsewhere."""
        name = appending.name
        has_others = any(each.how != "append" for each in self._changes(name))
        return has_others or name in self._given or not all(map(_is_empty, self._values(name)))

    def _may_extend(self, node: Change) -> bool:
        if not node.how.startswith("+=") or _is_number(node.arguments[-1]):
            return False
        if node.key is None:
            return not self._is_made_here(node.name)
        # An item is a list from outside only if something has put one there.
        puts = [c for c in self._changes(node.name) if c.how != "+=" or c.detail is Start.FIRST]
        given = [*self._values(node.name), *(value for each in puts for value in each.arguments)]
        return node.name in self._given or not all(map(_holds_only_numbers, given))

    def _require_settled(self, inner: Nested) -> None:
        for name in (free.id for free in inner.free):
            for node in self._nodes:
                is_own = isinstance(node, ast.Name | Change) and name in stored(node)
                if is_own and self._sees(inner, node, is_kept=False):
                    problem = f"`{name}` may change before the inner function or generator runs"
                    raise Refusal(problem, "Make a list of the generator.").at(self._place(inner))

    def _sees(self, use: ast.AST, change: ast.AST, is_kept: bool, name: str = "") -> bool:
        """Whether something may still hold the value of `use` at the time of the change."""
        holder = self._statement_of(use) if is_kept else self._holder(use)
        if holder is None:
            return False
        if isinstance(holder, ast.For) and not is_kept:
            return holder in self._around(change)[1:]
        statement = self._statement_of(change)
        loops = [each for each in self._around(holder) if isinstance(each, ast.For | ast.While)]
        # A loop that gives the variable a new object in each turn never changes an older one.
        loops = [loop for loop in loops if not name or name in _live_at_the_head(loop)]
        is_later = self._numbers[statement] >= self._numbers[holder]
        return is_later or any(loop in self._around(statement) for loop in loops)

    def _holder(self, node: ast.AST) -> ast.AST | None:
        """The statement that keeps the value: `b = a` does, and `n = len(a)` doesn't.

        A `for` keeps it until it ends.
        """
        parent = self._parents[node]
        parent = self._parents[parent] if isinstance(parent, ast.keyword) else parent
        match parent:
            case ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.Subscript() | ast.Starred():
                return None
            case ast.If() | ast.While() | ast.Assert() | ast.FormattedValue() | ast.YieldFrom():
                return None
            case ast.Assign([ast.Tuple()]) | Change(how="extend" | "update" | "sort"):
                return None
            case ast.Call(ast.Attribute(attr="join")):
                return None
            case ast.Call(ast.Constant(function), arguments) if _is_among(function, [*_EAGER]):
                compares = _is_among(function, [min, max]) and len(arguments) > 1
                is_spent = node in arguments[_EAGER[function] :][:1] and not compares
                return None if is_spent or isinstance(node, Nested) else self._holder(parent)
            case ast.Call(Nested(function=function)):
                return self._holder(parent) if function.is_generator else None
            case ast.Call(ast.Constant(function)) if _is_among(function, _LAZY):
                return self._holder(parent)
            case ast.Attribute(attr=name) if getattr(self._parents[parent], "func", None) is parent:
                is_view = name in ("keys", "values", "items")
                return self._holder(self._parents[parent]) if is_view else None
            case ast.BoolOp() | ast.IfExp():
                return self._holder(parent)
            case ast.For():
                return parent
        while isinstance(parent, ast.Tuple | ast.List | ast.Dict):
            parent = self._parents[parent]
        if isinstance(parent, ast.Return) or (isinstance(parent, ast.Yield) and self._is_entry):
            return None
        statement = self._statement_of(node)
        return node if isinstance(statement, ast.For) else statement

    def _around(self, node: ast.AST) -> list[ast.AST]:
        return [node, *self._around(self._parents[node])] if node in self._parents else []

    def _statement_of(self, node: ast.AST) -> ast.AST:
        return next(each for each in self._around(node) if isinstance(each, ast.stmt))


def _live_at_the_head(loop: Any) -> frozenset[str]:
    live: frozenset[str] = loop.live_inside[ast.Continue]
    return live


def _name_in(target: ast.expr) -> str:
    return getattr(target, "id", "")


def _is_among(function: Any, known: Sequence[Any]) -> bool:
    return any(function is each for each in known)


def _is_new(value: ast.AST | None) -> bool:
    """It is an object that nothing else refers to, or one that can't be changed."""
    match value:
        case ast.List() | ast.Dict() | ast.Set() | ast.Tuple() | ast.BinOp() | ast.JoinedStr():
            return True
        case ast.Subscript(_, ast.Slice()) | ast.Constant(None | str()):
            return True
        case ast.Call(ast.Constant(function), [ast.Call(ast.Constant(inner))]) if _is_among(
            function, [next]
        ):
            return _is_among(inner, [csv.reader])
        case ast.Call(ast.Constant(function)) if _is_among(function, (*_NEW_OBJECTS, str)):
            return True
        case ast.Call(ast.Attribute(attr=method)):
            return method in _NEW_BY_METHOD or not hasattr(dict, method)
        case ast.Call(Nested()):
            return True
        case ast.IfExp(_, then, otherwise):
            return _is_new(then) and _is_new(otherwise)
    return _is_number(value)


def _is_number(value: ast.AST | None) -> bool:
    match value:
        case ast.Constant(int() | float()) | ast.UnaryOp() | ast.BinOp(op=ast.Div() | ast.Pow()):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _is_number(left) or _is_number(right)
        case ast.Call(ast.Constant(function)):
            return _is_among(function, _NUMBERS) or getattr(function, "__module__", "") == "math"
    return False


def _is_empty(value: ast.AST | None) -> bool:
    match value:
        case ast.Dict([]):
            return True
        case ast.Call(ast.Constant(function), [] | [ast.Constant()], []):
            return _is_among(function, (dict, Counter, defaultdict))
    return False


def _holds_only_numbers(value: ast.AST | None) -> bool:
    match value:
        case ast.List(items) | ast.Dict(_, items):
            return all(map(_is_number, items))
        case ast.BinOp(ast.List() as items, ast.Mult()):
            return _holds_only_numbers(items)
    return _is_number(value) or _is_empty(value)
