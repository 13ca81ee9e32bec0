"""Finding the syntax tree of a function, and making sure that it is the code that would run."""

import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType
from typing import TypeGuard

from keyfold.compiler.refusals import Refusal

Definition = ast.FunctionDef | ast.Lambda


class Sources(dict[str, str]):
    """The text of each file that was consulted. It travels, since a worker has no notebook."""

    def __fingerprint__(self) -> object:
        return None  # it only ever leads to the code that the functions hold

    def tree_of(self, function: FunctionType) -> Definition:
        """A copy, for the caller to change."""
        code = function.__code__
        if code.co_filename not in self:
            linecache.checkcache(code.co_filename)
            lines = linecache.getlines(code.co_filename, function.__globals__)
            self[code.co_filename] = "".join(lines)
        if tree := _find(self[code.co_filename], code):
            return copy.deepcopy(tree)
        raise Refusal(f"the source of {code.co_name}() can't be found, or has changed")


@lru_cache(maxsize=256)
def _find(text: str, code: CodeType) -> Definition | None:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
        for statement in module.body:
            if found := [node for node in ast.walk(statement) if _could_be(node, code)]:
                # A notebook compiles each statement on its own, to slightly different code.
                alone = ast.Module([statement], [])
                if _holds(alone, code) or _holds(module, code):
                    return found[-1]  # of nested lambdas, the innermost
    return None


def _could_be(node: ast.AST, code: CodeType) -> TypeGuard[Definition]:
    if isinstance(node, ast.FunctionDef):
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    body = node.body
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    return bool(spans) and all(
        (body.lineno, body.col_offset) <= start and end <= (body.end_lineno, body.end_col_offset)
        for start, end in spans
    )


def _holds(module: ast.Module, code: CodeType) -> bool:
    flags = code.co_flags & __future__.annotations.compiler_flag
    return code in _code_in(compile(module, code.co_filename, "exec", flags, dont_inherit=True))


def _code_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _code_in(constant)
