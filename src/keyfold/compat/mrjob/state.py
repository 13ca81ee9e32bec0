"""Finding jobs that work only because mrjob's default runner has all tasks in one process."""

import ast
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from keyfold.compat.mrjob.job import MRJob
from keyfold.jobs.compiler.purity import stored

_CHANGING = frozenset(
    "add append appendleft clear discard extend insert pop popleft remove setdefault sort "  # noqa: SIM905
    "update write writelines writerow writerows".split()
)
_FUNCTIONS = {"heappush", "heappushpop", "heapreplace", "insort", "next"}
"""They change their first argument."""


def shared_by_tasks(kind: type[MRJob]) -> str | None:
    """A variable of the module or class that the job's methods change."""
    for base in kind.__mro__[: kind.__mro__.index(MRJob)]:
        with suppress(TypeError, OSError, KeyError):
            module = sys.modules[base.__module__]
            tree = ast.parse(inspect.getsource(module))
            of_class = {name for name in vars(base) if name not in _set_on_objects(tree)}
            for function in _reached(tree, base.__name__):
                if name := next(_changed(function, vars(module), of_class), None):
                    return name
    return None


def _reached(tree: ast.Module, name: str) -> list[ast.FunctionDef]:
    """A class's methods, and the module's functions that they name."""
    classes = (n for n in ast.walk(tree) if isinstance(n, ast.ClassDef) and n.name == name)
    found = [node for each in classes for node in each.body if isinstance(node, ast.FunctionDef)]
    others = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    for function in found:
        names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
        found += map(others.pop, sorted(names & others.keys()))
    return found


def _set_on_objects(tree: ast.Module) -> set[str]:
    assignments = (node for node in ast.walk(tree) if isinstance(node, ast.Assign))
    targets = (n for node in assignments for target in node.targets for n in ast.walk(target))
    return {n.attr for n in targets if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store}


def _changed(
    function: ast.FunctionDef, outer: Mapping[str, Any], of_class: set[str]
) -> Iterator[str]:
    nodes = list(ast.walk(function))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    yield from sorted(declared & stored(function))
    own = (stored(function) | {node.arg for node in nodes if isinstance(node, ast.arg)}) - declared
    for changed in filter(None, map(_what_it_changes, nodes)):
        for part in _owners(changed):
            match part:
                case ast.Attribute(ast.Name("self"), name) if name in of_class:
                    yield name
                case ast.Attribute(ast.Name("self"), "__class__") | ast.Call(ast.Name("type")):
                    yield ast.unparse(part)
                case ast.Name(name) if name in outer and name not in own:
                    if not isinstance(outer[name], ModuleType):
                        yield name


def _what_it_changes(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Attribute(owner, _, ast.Store()) | ast.Subscript(owner, _, ast.Store()):
            return owner
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [first, *_]) if name in _FUNCTIONS:
            return first
        case ast.Call(ast.Attribute(owner, method)) if method in _CHANGING:
            return owner
    return None


def _owners(node: ast.expr) -> Iterator[ast.expr]:
    """`a.b[c]`, `a.b` and `a`."""
    yield node
    if isinstance(node, ast.Attribute | ast.Subscript):
        yield from _owners(node.value)
