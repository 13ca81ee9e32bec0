"""Telling which phases need no process of their own.

A task of mrjob's has a new job object, a folder and an environment. It can do without them if
making the object runs only declarations, and its one hook does nothing but compute.
"""

import ast
import builtins
import inspect
from contextlib import suppress
from types import FunctionType
from typing import Any

from keyfold.compat.mrjob import protocol
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.hooks import Hooks
from keyfold.compat.mrjob.phases import Phase, own_classes
from keyfold.compat.mrjob.step import HOOKS, MRStep
from keyfold.compiler.purity import pure
from keyfold.compiler.refusals import Refusal
from keyfold.compiler.source import Sources

_DECLARING = {"steps", "configure_args", "configure_options"}
_DECLARATIONS = {
    *("mr", "add_passthru_arg", "add_file_arg", "add_passthrough_option", "add_file_option"),
    *_DECLARING,
}
_RUN_IN_THEIR_PHASE = {name for name in HOOKS if not name.endswith(("_cmd", "_pre_filter"))}
_IN_A_DECLARATION = (
    *(ast.Return, ast.Expr, ast.Call, ast.keyword, ast.Attribute, ast.Name, ast.Load),
    *(ast.Constant, ast.List, ast.Tuple, ast.Dict, ast.UnaryOp, ast.USub),
)


def only_declares(kind: type, sources: Sources) -> bool:
    """Whether making a job of the class, and asking for its steps, is the same anywhere."""
    members = [each for base in own_classes(kind)[:-1] for each in vars(base).items()]
    with suppress(Refusal):
        return all(_is_harmless(kind, name, member, sources) for name, member in members)
    return False


def only_computes(job: JobDefinition, phase: Phase, sources: Sources) -> bool:
    gets_lines = phase.is_sorted and not phase.takes_pairs
    if phase.hooks != {phase.role} or phase.has_own_loop or gets_lines:
        return False
    with suppress(Refusal):
        if phase.is_sorted:
            hook = pure(job.steps()[phase.step][phase.role], sources)
        else:
            hook = Hooks(job, phase, sources).pure_mapper()
        return not (hook.prints or hook.reads_environment or hook.totals)
    return False


def _is_harmless(kind: type, name: str, member: Any, sources: Sources) -> bool:
    if name in _DECLARING:
        return isinstance(member, FunctionType) and _declares(kind, member, sources)
    if name.endswith("_PROTOCOL"):
        return getattr(member, "__module__", None) == protocol.__name__
    if name in _RUN_IN_THEIR_PHASE or name in ("__dict__", "__weakref__"):
        return not isinstance(member, property)
    is_code = callable(member) or hasattr(member, "__get__")
    is_called_for_us = name.startswith("__") or hasattr(JobDefinition, name) or name == "options"
    return not (inspect.isdatadescriptor(member) or (is_code and is_called_for_us))


def _declares(kind: type, function: FunctionType, sources: Sources) -> bool:
    tree, known = sources.tree_of(function), (MRStep, super, int, float, str, *kind.__mro__)
    outer = vars(builtins) | function.__globals__
    names = {"self", *(name for name, value in outer.items() if any(value is k for k in known))}

    def is_declaration(node: ast.AST) -> bool:
        match node:
            case ast.Name(name):
                return name in names
            case ast.Call(ast.Attribute(attr=name)):
                return name in _DECLARATIONS
            case ast.Call(ast.Name(name)):
                return outer.get(name) in (MRStep, super)
            case ast.keyword("type" | "action" | "callback", value):
                return isinstance(value, ast.Name | ast.Constant)
        return isinstance(node, _IN_A_DECLARATION)

    body = tree.body if isinstance(tree.body, list) else [tree.body]
    return all(is_declaration(node) for statement in body for node in ast.walk(statement))
