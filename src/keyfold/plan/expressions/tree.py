"""The tree of an expression, and ways to walk it that no depth can overflow."""

from __future__ import annotations

from collections.abc import Callable, Container, Coroutine, Generator, Iterator
from dataclasses import dataclass
from types import coroutine
from typing import Any, TypeVar

T = TypeVar("T")

CASTS = {"Cast", "TryCast"}
EQUALITY = {"Eq", "NotEq", "EqValidity", "NotEqValidity"}
ORDER = {"Lt", "LtEq", "Gt", "GtEq", "Boolean.IsBetween"}
MEMBERSHIP = {"IsIn", "Boolean.IsIn"}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A column, a literal or an operation. Several operations may share an operand."""

    name: str
    """Such as `Column`, `Literal.String`, `Plus`, or one of `functions.FUNCTIONS`."""
    operands: tuple[Tree, ...] = ()
    column: str = ""
    template: str = ""
    """What Polars needs to build it again. Only `serialised` looks inside."""

    @property
    def is_literal(self) -> bool:
        return self.name.startswith("Literal")

    def __reduce__(self) -> tuple[Callable[..., Tree], tuple[object, ...]]:
        """As a flat list, since pickles and fingerprints are made by recursion."""
        numbers: dict[Tree, int] = {}
        for node in operands_first(self, numbers):
            numbers[node] = len(numbers)
        rows = [(n.name, [numbers[o] for o in n.operands], n.column, n.template) for n in numbers]
        return _from_rows, (rows,)


def _from_rows(rows: list[tuple[str, list[int], str, str]]) -> Tree:
    nodes: list[Tree] = []
    for name, operands, column, template in rows:
        nodes.append(Tree(name, tuple(nodes[number] for number in operands), column, template))
    return nodes[-1]


def operands_first(tree: Tree, done: Container[Tree]) -> Iterator[Tree]:
    """The nodes that aren't `done`. The caller adds each to `done` as it comes."""
    pending = [(tree, False)]
    while pending:
        node, ready = pending.pop()
        if ready:
            yield node
        elif node not in done:
            pending += [(node, True), *((operand, False) for operand in node.operands)]


def recurse(call: Coroutine[Any, Any, T]) -> T:
    """Run an `async` function that calls itself through `deeper`, with its stack in a list."""
    calls = [call]
    result: Any = None
    while calls:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as returned:
            del calls[-1]
            result = returned.value
    return result  # type: ignore[no-any-return]


@coroutine
def deeper(call: Coroutine[Any, Any, T]) -> Generator[object, T, T]:
    return (yield call)
