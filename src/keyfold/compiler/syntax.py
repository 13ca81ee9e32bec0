"""The two kinds of node that the compiler adds to Python's, and what code does with variables."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from keyfold.compiler.ir import Best, How, Start
from keyfold.compiler.symbols import Function


class Change(ast.stmt):
    """Changes a variable, or one of its items: see `operations.changes`."""

    _fields = ("key", "arguments")
    name: str
    how: How
    detail: Start | Best | None
    """It is a `Start` if and only if there is a key."""
    key: ast.expr | None
    arguments: list[ast.expr]


class Nested(ast.expr):
    """A lambda, an inner function or a comprehension, with the outer variables that it reads."""

    _fields = ("free",)
    function: Function
    free: list[ast.Name]


def is_total(name: str) -> bool:
    """Whether the variable stands for an attribute of `self`, as "self.count" does."""
    return "." in name and " " not in name


def nodes_in(*code: ast.AST) -> Iterator[ast.AST]:
    return chain.from_iterable(map(ast.walk, code))


def holds(code: ast.AST, kinds: Any) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(code))


def stored(*code: ast.AST) -> set[str]:
    """The variables that it assigns or changes."""
    return {
        node.id if isinstance(node, ast.Name) else str(node.name)
        for node in nodes_in(*code)
        if (isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load))
        or (isinstance(node, ast.ExceptHandler | Change) and node.name)
    }


def named(*code: ast.AST) -> Counter[str]:
    """How often each variable is named, other than by a `Change` of it."""
    return Counter(node.id for node in nodes_in(*code) if isinstance(node, ast.Name))


def read(*code: ast.AST) -> frozenset[str]:
    found = set()
    for node in nodes_in(*code):
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)) | Change(name=name):
                found.add(name)
    return frozenset(found)


Live = Mapping[Any, frozenset[str]]
"""The variables that may be read after some code: by the class of the statement that jumps out of
it, and under None if it ends."""

NOTHING_LIVE: Live = dict.fromkeys(
    [None, ast.Continue, ast.Break, ast.Return, ast.Raise], frozenset()
)


def note_live(statements: Sequence[Any], after: Live = NOTHING_LIVE) -> frozenset[str]:
    """Give each statement its `live`, and each loop that of its turns, as `live_inside`.

    It returns the variables that may be read before they are assigned.
    """
    live = after[None]
    for statement in reversed(statements):
        statement.live = {**after, None: live}
        live = _live_before(statement, statement.live) | after[ast.Raise]
    return live


def _live_before(statement: Any, after: Live) -> frozenset[str]:
    match statement:
        case ast.If(test, body, otherwise):
            return read(test) | note_live(body, after) | note_live(otherwise, after)
        case ast.For() | ast.While():
            return _live_before_a_loop(statement, after)
        case ast.Try(body, handlers, otherwise):
            caught = after[ast.Raise].union(*(note_live(h.body, after) for h in handlers))
            caught |= read(*(handler.type for handler in handlers if handler.type))
            return note_live(body, {**after, None: note_live(otherwise, after), ast.Raise: caught})
        case ast.Assign(targets, value):
            return read(value) | (after[None] - stored(*targets))
        case ast.Continue() | ast.Break() | ast.Return() | ast.Raise():
            return read(statement) | after[type(statement)]
    return read(statement) | after[None]


def _live_before_a_loop(loop: Any, after: Live) -> frozenset[str]:
    is_for, done = isinstance(loop, ast.For), note_live(loop.orelse, after)
    head, targets = (done, stored(loop.target)) if is_for else (done | read(loop.test), set())
    while True:
        loop.live_inside = {**after, None: done, ast.Continue: head, ast.Break: after[None]}
        first = note_live(loop.body, {**loop.live_inside, None: head}) - targets
        if first <= head:
            return head | read(loop.iter) if is_for else head
        head |= first
