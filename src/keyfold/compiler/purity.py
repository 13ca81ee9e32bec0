"""Proves that a function does nothing but compute, on every path and in every helper.

Records that fail a guard go through the real function, later than their neighbours. That is
unobservable only if it changes nothing. The proof also replaces every outer name by its value.
"""

import ast
import builtins
import inspect
import math
import os
import re
import sys
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, cast

from keyfold.compiler import operations
from keyfold.compiler.ir import Refusal
from keyfold.compiler.source import Definition, Sources

_STATEMENTS = (
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Pass, ast.If, ast.For, ast.Try),
    *(ast.Return, ast.Continue, ast.Break, ast.Raise, ast.Assert),
)
_UNKNOWN = (ast.Lambda, ast.Await, ast.SetComp, ast.DictComp)
_ATOMS = {type(None), bool, int, float, str, date, datetime, re.Pattern, re.RegexFlag}
_CONTAINERS = {tuple, frozenset, list, set, dict}


@dataclass(frozen=True)
class Function:
    """A pure function. In its body, what it reads from outside is an `ast.Constant`."""

    file: str
    signature: inspect.Signature
    body: list[ast.stmt]
    is_generator: bool


def pure(
    function: Callable[..., Any], sources: Sources | None, most_items: float = math.inf
) -> Function:
    """`most_items` is for each table that it reads from outside."""
    if sources is None:
        raise Refusal("--no-compile was given")
    proof = _Proof(sources, most_items)
    try:
        result = proof.function(function)
    except RecursionError:
        raise Refusal("it is nested too deeply") from None
    if proof.reads_mutable and proof.may_extend:
        raise proof.may_extend
    return result


class _Proof:
    def __init__(self, sources: Sources, most_items: float) -> None:
        self._most_items = most_items
        self._sources, self._open = sources, list[FunctionType]()
        self._proved: dict[int, tuple[object, Any]] = {}
        self.reads_mutable = False
        self.may_extend: Refusal | None = None
        """`x += y` changes a list in place, which could be one from outside."""

    def function(self, given: Any) -> Function:
        function, bound = given, {}
        if isinstance(given, MethodType) and isinstance(given.__func__, FunctionType):
            function = given.__func__
            bound = dict.fromkeys(function.__code__.co_varnames[:1], given.__self__)
        if not isinstance(function, FunctionType):
            raise Refusal(f"a {type(given).__name__} has no source")
        if function in self._open:
            raise Refusal(f"{function.__name__}() calls itself")
        tree, file = self._sources.tree_of(function), function.__code__.co_filename
        self._open.append(function)
        try:
            signature = self._signature(tree, function, skip=len(bound))
            resolver = _Resolver(self, function, bound, tree)
            body = [resolver.visit(statement) for statement in _statements(tree)]
        except Refusal as refusal:
            raise refusal.at(os.path.basename(file), tree.lineno) from None
        self._open.pop()
        generator = inspect.isgeneratorfunction(function)
        return Function(os.path.basename(file), signature, body, generator)

    def _signature(self, tree: Definition, function: FunctionType, skip: int) -> inspect.Signature:
        if tree.args.vararg or tree.args.kwarg or hasattr(function, "__signature__"):
            raise Refusal("it takes any number of arguments")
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

    def _admitted(self, value: Any, name: str) -> Any:
        if operations.is_known(value) or _is_standard_error(value) or self._is_data(value):
            return value
        if isinstance(value, FunctionType | MethodType) and not _is_library(value):
            return self.function(value)
        raise Refusal(f"`{name}` is not known to the compiler")

    def _is_data(self, value: Any) -> bool:
        level = [value]
        for _ in range(5):
            kinds = set(map(type, level))
            self.reads_mutable |= list in kinds or set in kinds or dict in kinds
            if not kinds & _CONTAINERS or kinds - _ATOMS - _CONTAINERS:
                return kinds <= _ATOMS
            containers = [item for item in level if type(item) in _CONTAINERS]
            if sum(map(len, containers)) > self._most_items:
                raise Refusal(f"it reads a table of more than {self._most_items:,} items")
            level = list(chain(*containers, *(c.values() for c in containers if type(c) is dict)))
        return False


def _statements(tree: Definition) -> list[ast.stmt]:
    if isinstance(tree, ast.Lambda):
        return [ast.copy_location(ast.Return(tree.body), tree.body)]
    return tree.body


def _is_library(function: Any) -> bool:
    """Its source would only lead to a refusal that means nothing to the user."""
    package = (function.__module__ or "").partition(".")[0]
    return package in {*sys.stdlib_module_names, "keyfold"} and not hasattr(function, "compiles")


def _is_standard_error(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException) and _is_library(value)


class _Resolver(ast.NodeTransformer):
    def __init__(
        self, proof: _Proof, function: FunctionType, bound: dict[str, Any], tree: Definition
    ) -> None:
        self._proof, self._function, self._bound, self._tree = proof, function, bound, tree
        code = function.__code__
        self._locals = (_own_names(tree) | {a.arg for a in _parameters(tree)}) - bound.keys()
        self._cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        self._file = os.path.basename(code.co_filename)

    def visit(self, node: ast.AST) -> Any:
        try:
            if isinstance(node, (ast.stmt, *_UNKNOWN)) and not isinstance(node, _STATEMENTS):
                raise Refusal(f"`{_opening(node)}` is not known to the compiler")
            if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load:
                raise Refusal(f"it changes `{ast.unparse(node)}`")
            return super().visit(node)
        except Refusal as refusal:
            raise refusal.at(self._file, getattr(node, "lineno", self._tree.lineno)) from None

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._bound and not isinstance(node.ctx, ast.Load):
            raise Refusal(f"it changes `{node.id}`")
        return node if node.id in self._locals else self._constant(node)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if self._is_outer(node.value) and type(self._outer(node.value)) not in _ATOMS | _CONTAINERS:
            return self._constant(node)
        if not operations.is_known_attribute(node.attr):
            raise Refusal(f"`.{node.attr}` is not known to the compiler")
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.visit(ast.copy_location(plain, node))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if isinstance(node.target, ast.Name) and _may_be_shared(node.target.id, self._tree):
            problem = f"`{_opening(node)}` could change a list from outside"
            self._proof.may_extend = Refusal(problem).at(self._file, node.lineno)
        return self.generic_visit(node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        first, outer = self.visit(node.generators[0].iter), self._locals
        node.generators[0].iter = ast.Constant(None)
        self._locals = outer.union(*(stored(part.target) for part in node.generators))
        self.generic_visit(node)
        node.generators[0].iter, self._locals = first, outer
        return node

    visit_GeneratorExp = visit_ListComp

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return node

    def _constant(self, node: ast.expr) -> ast.expr:
        value = self._proof.value(self._outer(node), ast.unparse(node))
        return ast.copy_location(ast.Constant(value), node)

    def _is_outer(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):
            return self._is_outer(node.value)
        return isinstance(node, ast.Name) and node.id not in self._locals

    def _outer(self, node: ast.expr) -> Any:
        try:
            if isinstance(node, ast.Attribute):
                return _attribute(self._outer(node.value), node.attr)
            assert isinstance(node, ast.Name)
            if node.id in self._bound:
                return self._bound[node.id]
            if node.id in self._cells:
                return self._cells[node.id].cell_contents
            return ChainMap(self._function.__globals__, vars(builtins))[node.id]
        except (AttributeError, KeyError, ValueError):
            raise Refusal(f"`{ast.unparse(node)}` has no fixed value") from None


def _attribute(owner: Any, name: str) -> Any:
    """Without running a property, or any other code of the user's."""
    if not isinstance(owner, ModuleType):
        found = inspect.getattr_static(owner, name)
        harmless = (FunctionType, staticmethod, classmethod, MemberDescriptorType)
        is_computed = hasattr(type(found), "__get__") and not isinstance(found, harmless)
        is_intercepted = isinstance(type(owner).__getattribute__, FunctionType)
        if is_intercepted or (is_computed and not operations.is_known(found)):
            raise AttributeError(name)
    return getattr(owner, name)


def stored(*nodes: ast.AST) -> set[str]:
    """The names that some code assigns."""
    return {
        node.id if isinstance(node, ast.Name) else str(node.name)
        for node in chain.from_iterable(map(ast.walk, nodes))
        if (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.ExceptHandler) and node.name)
    }


def _own_names(node: ast.AST) -> set[str]:
    """A comprehension's variables are not the function's."""
    if isinstance(node, ast.Name):
        return stored(node)
    if isinstance(node, ast.ExceptHandler):
        return {*filter(None, [node.name])}.union(*map(_own_names, node.body))
    inner = ast.iter_child_nodes(node)
    return set[str]().union(*(_own_names(n) for n in inner if not isinstance(n, ast.comprehension)))


def _parameters(tree: Definition) -> list[ast.arg]:
    return [*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs]


def _may_be_shared(name: str, tree: Definition) -> bool:
    """Unless each value that it is given is a literal, or made on the spot."""
    fresh = [
        target
        for node in ast.walk(tree)
        for target in _fresh_targets(node)
        if isinstance(target, ast.Name)
    ]
    return name in {argument.arg for argument in _parameters(tree)} or any(
        isinstance(node, ast.Name) and name in stored(node) and node not in fresh
        for node in ast.walk(tree)
    )


def _fresh_targets(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.AugAssign(target):
            return [target]
        case ast.Assign(
            targets, ast.BinOp() | ast.JoinedStr() | ast.Constant(str() | int() | float())
        ):
            return targets
        case ast.Assign(targets, ast.Call(ast.Constant() as maker)):
            return targets if cast(object, maker.value) in (len, int, float, str) else []
    return []


def _opening(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0][:40]
