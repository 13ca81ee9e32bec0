"""Turns one function's syntax tree into a `Function`: outer names become their values, inner
functions and comprehensions become functions of their own, and changes take one form.
"""

import ast
import builtins
import inspect
import sys
from collections import ChainMap, Counter, OrderedDict
from collections.abc import Iterable
from importlib import import_module
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    ModuleType,
)
from typing import Any, Protocol

from keyfold.compiler import operations
from keyfold.compiler.operations.changes import ACCUMULATING, METHODS
from keyfold.compiler.ownership import Ownership
from keyfold.compiler.refusals import Refusal, place
from keyfold.compiler.rewriting import change, rewritten
from keyfold.compiler.source import Definition
from keyfold.compiler.symbols import Function
from keyfold.compiler.syntax import Change, Nested, holds, is_total, named, nodes_in, read, stored

_STATEMENTS = (
    *(ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Pass, ast.If, ast.For, ast.While),
    *(ast.Try, ast.Return, ast.Continue, ast.Break, ast.Raise, ast.Assert, ast.FunctionDef),
)
_SCOPES = (ast.Lambda, ast.FunctionDef, ast.comprehension)
_CONTAINER_METHODS = {
    name for kind in (list, set, Counter, OrderedDict, bytearray) for name in dir(kind)
}
_CHANGING = {*METHODS, "sort", "setdefault"}
_KEEPS_STATE = "Yield each value and let a combiner add them up, or keep it in a local variable."
_ITEMS, _RESULTS = "__keyfold_items", "__keyfold_results"
"""A comprehension's variables."""


class SharedProof(Protocol):
    """What the functions that call each other share."""

    keeps_totals: bool
    doubt: Refusal | None
    totals: dict[str, tuple[object, str]]
    attributes_read: set[tuple[int, str]]

    def value(self, value: Any, name: str) -> Any: ...

    def is_data(self, value: Any) -> bool: ...


class Resolver(ast.NodeTransformer):
    def __init__(
        self, proof: SharedProof, function: FunctionType, bound: dict[str, Any], file: str
    ):
        self._proof, self._function, self._bound, self._file = proof, function, bound, file
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._cells, self._locals, self._totals = dict(cells), set[str](), set[str]()
        self._imported: dict[str, Any] = {}

    def function(self, tree: Definition, signature: inspect.Signature, is_entry: bool) -> Function:
        body = self._without_imports(_statements(tree))
        self._totals = set(self._changed_attributes(body)) if self._proof.keeps_totals else set()
        return self._scope(body, signature, is_entry)

    def _scope(
        self, body: list[ast.stmt], signature: inspect.Signature, is_entry: bool
    ) -> Function:
        outer, parameters = self._locals, set(signature.parameters)
        own = set[str]().union(parameters, *map(_own_names, body))
        if clash := own & {*self._bound, *self._imported}:
            raise Refusal(f"it assigns `{clash.pop()}`")
        self._locals = outer | own
        body = rewritten([self.visit(statement) for statement in body])
        self._locals = outer
        for node in nodes_in(*body):
            if refusal := _unrewritten(node):
                raise refusal.at(self._place(node))
        doubt = Ownership(self._file, body, parameters | (outer - own), is_entry).check()
        self._proof.doubt = self._proof.doubt or doubt
        is_generator = any(holds(statement, ast.Yield | ast.YieldFrom) for statement in body)
        return Function(self._file, signature, body, is_generator)

    def _place(self, node: ast.AST) -> str:
        line = getattr(node, "lineno", None)
        return place(self._file, line) if self._file and line else ""

    def visit(self, node: ast.AST) -> Any:
        try:
            if isinstance(node, ast.Global | ast.Nonlocal):
                raise Refusal(f"`{_opening(node)}` keeps state between records", _KEEPS_STATE)
            if isinstance(node, ast.stmt | ast.Await) and not isinstance(
                node, (*_STATEMENTS, Change)
            ):
                advice = "Assignments, `if`, `for`, `while` and `try` are."
                raise Refusal(f"`{_opening(node)}` isn't compiled", advice)
            return super().visit(node)
        except Refusal as refusal:
            raise refusal.at(self._place(node)) from None

    def visit_Constant(self, node: ast.Constant) -> ast.Constant:
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return node if node.id in self._locals else self._constant(node)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if (name := _dotted(node)) in self._totals and self._is_outer(node):
            self._outer(node, is_read=False)
            self._proof.totals[name] = self._outer(node.value), node.attr
            return ast.copy_location(ast.Name(name, node.ctx), node)
        if not isinstance(node.ctx, ast.Load):
            raise Refusal(f"it changes `{ast.unparse(node)}`", _KEEPS_STATE)
        is_outer = self._is_outer(node.value) and _dotted(node.value) not in self._totals
        if is_outer and not self._proof.is_data(self._outer(node.value)):
            return self._constant(node)
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner = _opening(node.value)
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) and not isinstance(node.value, ast.Name):
            raise Refusal(f"it changes `{owner}`", _KEEPS_STATE)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.visit(ast.copy_location(plain, node))

    def visit_Lambda(self, node: Definition) -> Any:
        given = node.args
        if given.defaults or given.kwonlyargs or given.vararg or given.kwarg:
            raise Refusal("an inner function has optional parameters", "Move it to the top level.")
        names = [argument.arg for argument in given.posonlyargs + given.args]
        return self._nested(node, names, _statements(node))

    def visit_Call(self, node: ast.Call) -> Any:
        """Only a comprehension may become a call of a `Nested`, which then gives a new object."""
        if isinstance(node.func, ast.Lambda):
            raise Refusal("a lambda is called where it is made", "Give it a name.")
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        if node.decorator_list:
            raise Refusal("an inner function has a decorator")
        return _located(
            ast.Assign([ast.Name(node.name, ast.Store())], self.visit_Lambda(node)), node
        )

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        return self._comprehension(node, ast.Expr(ast.Yield(node.elt)))

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Any:
        is_dict = isinstance(node, ast.DictComp)
        item = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt  # type: ignore[union-attr]
        listed = self._comprehension(node, change(_RESULTS, "append", item))
        kind: Any = {ast.SetComp: set, ast.DictComp: dict}.get(type(node))
        return _located(ast.Call(ast.Constant(kind), [listed], []), node) if kind else listed

    visit_SetComp = visit_DictComp = visit_ListComp

    def _comprehension(self, node: Any, innermost: ast.stmt) -> ast.expr:
        """A call of a function of the first loop's items, as in Python itself."""
        if holds(node, ast.NamedExpr) or any(loop.is_async for loop in node.generators):
            raise Refusal("`:=` in a comprehension isn't compiled", "Write a `for` loop.")
        items, body = self.visit(node.generators[0].iter), [innermost]
        node.generators[0].iter = ast.Name(_ITEMS, ast.Load())
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                body = [ast.If(test, body, [])]
            body = [ast.For(loop.target, loop.iter, body, [])]
        if isinstance(innermost, Change):
            start = ast.Assign([ast.Name(_RESULTS, ast.Store())], ast.List([], ast.Load()))
            body = [start, *body, ast.Return(ast.Name(_RESULTS, ast.Load()))]
        function = self._nested(node, [_ITEMS], [_located(each, node) for each in body])
        return _located(ast.Call(function, [items], []), node)  # type: ignore[no-any-return]

    def _nested(self, node: ast.AST, parameters: list[str], body: list[ast.stmt]) -> Any:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        signature = inspect.Signature([inspect.Parameter(name, kind) for name in parameters])
        own = set[str]().union(parameters, *map(_own_names, body))
        nested = Nested()
        nested.function = self._scope(body, signature, is_entry=False)
        free = read(*nested.function.body) - own
        if stored(*nested.function.body) - own:
            raise Refusal("an inner function changes a variable of the outer one")
        nested.free = [ast.Name(name, ast.Load()) for name in sorted(free)]
        return _located(nested, node)

    def _without_imports(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """Those of the standard library that come before any use of their names."""
        kept = list[ast.stmt]()
        for statement in body:
            found = _imported(statement)
            if found and found.keys().isdisjoint(named(*kept)):
                self._imported |= found
            else:
                kept.append(statement)
        return kept

    def _changed_attributes(self, body: list[ast.stmt]) -> Iterable[str]:
        for node in nodes_in(*body):
            is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
            if is_stored or (isinstance(node, ast.Attribute) and node.attr in _CHANGING):
                part: Any = node if is_stored else node.value  # type: ignore[attr-defined]
                part = part.value if isinstance(part, ast.Subscript) else part
                if isinstance(part, ast.Attribute) and _dotted(part.value) in self._bound:
                    yield _dotted(part)

    def _constant(self, node: ast.expr) -> ast.expr:
        value = self._proof.value(self._outer(node), ast.unparse(node))
        return ast.copy_location(ast.Constant(value), node)

    def _is_outer(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):
            owner = node.value
            return self._is_outer(owner) and _dotted(owner) not in self._totals
        return isinstance(node, ast.Name) and node.id not in self._locals

    def _outer(self, node: ast.expr, is_read: bool = True) -> Any:
        try:
            if isinstance(node, ast.Attribute):
                owner = self._outer(node.value)
                if is_read:
                    self._proof.attributes_read.add((id(owner), node.attr))
                return _attribute(owner, node.attr)
            assert isinstance(node, ast.Name)
            if node.id in self._cells:
                return self._cells[node.id].cell_contents
            outer = self._bound, self._imported, self._function.__globals__, vars(builtins)
            return ChainMap(*outer)[node.id]
        except (AttributeError, KeyError, ValueError):
            advice = "Give it one before the first record, and not through a property."
            raise Refusal(f"`{ast.unparse(node)}` has no fixed value", advice) from None


def _unrewritten(node: ast.AST) -> Refusal | None:
    """Whatever might change an object, and hasn't become a `Change`."""
    match node:
        case ast.Name(name) if is_total(name):
            return Refusal(f"it sets or reads `{name}`, and doesn't only add to it", _KEEPS_STATE)
        case Change(name=name, how=how) if is_total(name) and how not in ACCUMULATING:
            return Refusal(f"it doesn't only add to `{name}`", _KEEPS_STATE)
        case ast.Subscript(ast.Name(name), _, ast.Store()):
            return Refusal(f"this change of `{name}` isn't compiled", f"Write `{name}[key] = ...`.")
        case ast.Attribute(_, name) if name in _CHANGING:
            advice = "Call it as a statement, on a list, set or dict that the function has made."
            return Refusal(f"`.{name}` changes an object in place", advice)
        case ast.Call(ast.Attribute(_, name)) if not operations.is_known_attribute(name):
            return Refusal(f"`.{name}` isn't compiled", "The methods of text, lists and dicts are.")
        case ast.Attribute(_, name) if name in _CONTAINER_METHODS or name.startswith("_"):
            if not operations.is_known_attribute(name):
                return Refusal(f"`.{name}` isn't compiled")
    return None


def _statements(tree: Definition) -> list[ast.stmt]:
    if isinstance(tree, ast.Lambda):
        return [ast.copy_location(ast.Return(tree.body), tree.body)]
    return tree.body


def _imported(statement: ast.stmt) -> dict[str, Any]:
    def is_loaded(module: str | None) -> bool:
        return module in sys.stdlib_module_names and module in sys.modules

    match statement:
        case ast.Import(names) if all(is_loaded(each.name) for each in names):
            return {each.asname or each.name: import_module(each.name) for each in names}
        case ast.ImportFrom(str(module), names, 0) if is_loaded(module):
            found = vars(import_module(module))
            if all(each.name in found for each in names):
                return {each.asname or each.name: found[each.name] for each in names}
    return {}


def _attribute(owner: Any, name: str) -> Any:
    """Without running a property, or any other code of the user's."""
    if not isinstance(owner, ModuleType):
        found = inspect.getattr_static(owner, name)
        harmless = (FunctionType, staticmethod, classmethod, MemberDescriptorType)
        harmless += (MethodDescriptorType, ClassMethodDescriptorType)  # type: ignore[assignment]
        is_field = isinstance(owner, tuple) and name in getattr(owner, "_fields", ())
        is_computed = hasattr(type(found), "__get__") and not isinstance(found, harmless)
        is_intercepted = isinstance(type(owner).__getattribute__, FunctionType)
        if is_intercepted or (is_computed and not is_field and not operations.is_known(found)):
            raise AttributeError(name)
    return getattr(owner, name)


def _own_names(node: ast.AST) -> set[str]:
    """An inner function's or a comprehension's variables are not the function's."""
    if isinstance(node, ast.FunctionDef):
        return {node.name}
    if isinstance(node, ast.Name):
        return stored(node)
    own = {node.name} if isinstance(node, ast.ExceptHandler) and node.name else set()
    return own.union(
        *map(_own_names, () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node))
    )


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def _located(new: Any, old: ast.AST) -> Any:
    return ast.fix_missing_locations(ast.copy_location(new, old))


def _opening(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0][:40]
