"""Making paths meet again: after a branch, and at the head of a loop that carries variables.

Paths meet if their variables have the same shapes. So `best = None` before a loop gives it two
states, and each is compiled for the types that it has.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from keyfold.compiler import ir
from keyfold.compiler.operations.text import SplitText
from keyfold.compiler.paths import Path, PathTree, is_scalar
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import (
    BOOL,
    DTYPES,
    INT,
    Column,
    Composite,
    Stripped,
    Symbol,
    Wrapper,
    holding,
    is_sized,
    items_of,
)
from keyfold.formats.text import LINE

Variables = dict[str, Any]

_MOST_STATES, _MOST_ITEMS = 16, 64
UNBOUND = object()


class End(NamedTuple):
    """How a path leaves some code, and the variables that may still be read."""

    jump: Any
    """The class of a statement such as `break`, or of an exception. None if it just goes on."""
    variables: Variables


@dataclass(frozen=True)
class Written:
    code: ir.Block
    ends: Sequence[End]
    way: Column | None = None
    """Has the number of each row's end."""

    def end_on(self, path: Path) -> End:
        """For a path to which the code has been added."""
        if not self.ends:
            raise LeftToPython
        if self.way:
            path.unless_null(self.way)
            for number, end in enumerate(self.ends[:-1]):
                if path.decide(path.compute(BOOL, pl.Series.eq, self.way, number)):
                    return end
        return self.ends[-1]


def joined(name: str, tree: PathTree[End], before: Variables) -> Written | None:
    """None if the paths are better kept apart."""
    ends = tree.ends()
    if (going_on := sum(end.jump is None for end in ends)) < 2:
        return None
    finals = _Finals(name, ends, before)
    if sum(end.jump is None for end in finals.ends) == going_on:
        return None
    if any(_is_bound(leaf) or _is_quick(leaf) for leaf in finals.leaves):
        return None
    if len(finals.states) == 1 and not finals.states[0].parameters:
        return Written(tree.block(), finals.ends)
    way = Column(name, INT)
    machine = ir.Machine(way, tree.block(finals.goto), tuple(finals.states))
    return Written((machine,), finals.ends, way)


def repeated(
    path: Path,
    name: str,
    before: Variables,
    carried: Sequence[str],
    turn: Callable[[Variables, Path], End],
) -> Written:
    """A loop, which goes on as long as `turn` ends with `continue`."""
    states: dict[Hashable, tuple[tuple[Column, ...], PathTree[End]]] = {}
    arriving, leaving = [first := End(ast.Continue, before)], list[End]()
    for end in arriving:
        shape, leaves = _taken_apart(end, carried)
        if shape in states:
            continue
        if len(states) == _MOST_STATES:
            names = ", ".join(f"`{name}`" for name in carried if name.isidentifier())
            advice = "Fill a list in the loop, and read it afterwards."
            raise Refusal(f"the type or size of {names} keeps changing in the loop", advice)
        own, slots = f"{name}.{len(states)}", filter(_is_slot, leaves)
        parameters = tuple(_parameter(f"{own}.in {n}", slot) for n, slot in enumerate(slots))
        variables = {n: value for n, value in before.items() if n not in carried}
        variables |= _put_together(end, carried, iter(parameters))
        states[shape] = parameters, (tree := path.explore(own, partial(turn, variables)))
        for each in tree.ends():
            (arriving if each.jump is ast.Continue else leaving).append(each)
    finals = _Finals(name, leaving, before)
    kept = [leaf for end in arriving[1:] for leaf in _taken_apart(end, carried)[1]]
    if any(map(_is_bound, kept + finals.leaves)):
        raise Refusal(
            "a match or an object outlives a turn of the loop", "Keep only numbers or text of it."
        )
    numbers = {shape: len(finals.states) + n for n, shape in enumerate(states)}

    def goto(end: End) -> ir.Block:
        if end.jump is not ast.Continue:
            return finals.goto(end)
        shape, leaves = _taken_apart(end, carried)
        return (ir.Goto(name, numbers[shape], tuple(filter(_is_slot, leaves))),)

    turns = (ir.State(parameters, tree.block(goto)) for parameters, tree in states.values())
    way = Column(name, INT)
    return Written((ir.Machine(way, goto(first), (*finals.states, *turns)),), finals.ends, way)


class _Finals:
    """A final state for each shape of some ends. Its parameters are the values that differ."""

    def __init__(self, name: str, ends: Sequence[End], before: Variables) -> None:
        changed = sorted(
            {n for end in ends for n, v in end.variables.items() if v is not before.get(n, UNBOUND)}
        )
        self.states, self.ends, self.leaves = list[ir.State](), list[End](), list[Any]()
        self._gotos: dict[int, ir.Goto] = {}
        alike = defaultdict[Hashable, list[tuple[End, list[Any]]]](list)
        for end in ends:
            shape, leaves = _taken_apart(end, changed)
            alike[shape].append((end, list(filter(_is_slot, leaves))))
            self.leaves += leaves
        for number, group in enumerate(alike.values()):
            first, values = group[0][0], list(group[0][1])
            by_slot = enumerate(zip(*(slots for _, slots in group), strict=True))
            differing = [n for n, own in by_slot if not _is_one_outer_value(own, name)]
            for n in differing:
                values[n] = _parameter(f"{name}.out {number} {n}", values[n])
            for end, slots in group:
                self._gotos[id(end)] = ir.Goto(name, number, tuple(slots[n] for n in differing))
            self.states.append(ir.State(tuple(values[n] for n in differing), None))
            variables = first.variables | _put_together(first, changed, iter(values))
            self.ends.append(End(first.jump, variables))

    def goto(self, end: End) -> ir.Block:
        return (self._gotos[id(end)],)


def _is_one_outer_value(values: Sequence[Any], block: str) -> bool:
    if isinstance(first := values[0], Column):
        return not ir.is_from(first, block) and all(value is first for value in values)
    return len(set(map(repr, values))) == 1


def _is_slot(leaf: Any) -> bool:
    return isinstance(leaf, Column) or is_scalar(leaf)


def _is_bound(leaf: Any) -> bool:
    """It refers to columns that can't be passed on."""
    return isinstance(leaf, Symbol) and not isinstance(leaf, Column)


def _is_quick(leaf: Any) -> bool:
    """As an ordinary column, it would no longer be cut from the bytes that were read."""
    whole = leaf.whole if isinstance(leaf, Stripped) else leaf
    return isinstance(leaf, SplitText) or (isinstance(whole, Column) and whole.name == LINE)


def _parameter(name: str, slot: Any) -> Column:
    if isinstance(slot, Column):
        return Column(name, slot.dtype, slot.optional, slot.container)
    return Column(name, DTYPES[type(slot)])


def _parts(value: Any) -> list[Any] | None:
    if is_sized(value, tuple, list, dict):
        items = items_of(value)
        if isinstance(value, Composite) or len(items) <= _MOST_ITEMS:
            return list(items.values() if isinstance(items, dict) else items)
    return [value.items] if isinstance(value, Wrapper) else None


def _taken_apart(end: End, names: Sequence[str]) -> tuple[Hashable, list[Any]]:
    """The shape of some variables, and the values that they are made of."""
    leaves = []

    def shape(value: Any) -> Hashable:
        if (parts := _parts(value)) is None:
            leaves.append(value)
            if _is_slot(value):
                return _parameter("", value)
            return value if type(value) is float else id(value)
        if not is_sized(value, tuple, list, dict):
            return replace(value, items=None), shape(value.items)
        items = items_of(value)
        kind: Any = type(items)
        return kind, repr(list(items)) * isinstance(items, dict), *map(shape, parts)

    return (end.jump, *(shape(end.variables.get(name, UNBOUND)) for name in names)), leaves


def _put_together(end: End, names: Sequence[str], slots: Iterator[Any]) -> Variables:
    """The same variables, with other values in their slots."""

    def filled(value: Any) -> Any:
        if (parts := _parts(value)) is None:
            return next(slots) if _is_slot(value) else value
        if not is_sized(value, tuple, list, dict):
            return replace(value, items=filled(value.items))
        items, parts = items_of(value), list(map(filled, parts))
        if isinstance(items, dict):
            return holding(dict(zip(items, parts, strict=True)))
        return holding(getattr(type(items), "_make", type(items))(parts))

    return {name: filled(end.variables[name]) for name in names if name in end.variables}
