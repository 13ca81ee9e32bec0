"""The four ways to compile a loop.

Over a few known items, it is written out. Over a key's values, it may become folds. If no turn
reads what another has left, all turns run at once. Any other loop is a machine, and takes turns.

A variable that a loop only adds to carries nothing: what is added is collected, and folded after.
Nor does one that it only assigns.
"""

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, Self

import polars as pl

from keyfold.compiler import ir, layout, machines
from keyfold.compiler.machines import UNBOUND, End, Variables, Written
from keyfold.compiler.operations import changes, json_fields
from keyfold.compiler.operations.changes import ACCUMULATING, Gathering
from keyfold.compiler.operations.folds import Folding, Values, is_in_a_turn
from keyfold.compiler.operations.json_fields import JsonArray
from keyfold.compiler.operations.sequences import as_sequence, order_matters
from keyfold.compiler.packing import as_lists, element_at, unpacked
from keyfold.compiler.paths import Path
from keyfold.compiler.symbols import (
    BOOL,
    INT,
    NONE,
    Column,
    Composite,
    Symbol,
    Unordered,
    is_sized,
    items_of,
    kind_of,
)
from keyfold.compiler.syntax import Change, Live, holds, is_total, named, nodes_in, read, stored

YIELDED = "@yielded"
"""The variable in which a generator collects its items."""

_MOST_TURNS, _MOST_UNCERTAIN_TURNS = 128, 6
"""Of a loop that is written out. The second is for one that may or may not append in each."""


class Jump(Exception):
    def __init__(self, kind: Any) -> None:
        self.kind = kind


class Runner(Protocol):
    """A call of a function, as far as a loop needs it."""

    path: Path
    variables: Variables

    def value(self, node: ast.expr | None) -> Any: ...
    def is_true(self, value: Any) -> bool: ...
    def without_iterators(self) -> Variables: ...
    def assign(self, target: ast.expr, value: Any) -> None: ...
    def block(self, statements: Sequence[Any]) -> None: ...
    def merged(self, write: Callable[[Self], object], live: Live) -> None: ...
    def go_on(self, end: End) -> None: ...
    def ended(
        self, write: Callable[[Self], object], live: Live, variables: Variables, path: Path
    ) -> End: ...


def run(call: Runner, loop: Any) -> None:
    items = call.value(loop.iter) if isinstance(loop, ast.For) else None
    if isinstance(loop, ast.For) and not isinstance(items, JsonArray):
        items = as_sequence(call.path, items)
    own = _LoopWriter(call, loop)
    try:
        if isinstance(items, Values):
            own.fold(items)
        elif own.is_short(items):
            own.write_out(items_of(items))
        else:
            own.collect(items)
    except Jump as jump:
        if jump.kind is not ast.Break:
            raise
    else:
        call.block(loop.orelse)


class _LoopWriter:
    def __init__(self, call: Runner, loop: Any) -> None:
        self._call, self._path, self._loop = call, call.path, loop
        self._live: Live = loop.live_inside
        self._code = [loop.target if isinstance(loop, ast.For) else loop.test, *loop.body]
        changed = {n for n in stored(*self._code) & self._live[ast.Continue] if not is_total(n)}
        self._yields = any(holds(part, ast.Yield | ast.YieldFrom) for part in loop.body)
        used = set(named(*self._code)) | {
            node.name
            for node in nodes_in(*loop.body)
            if isinstance(node, Change) and node.how not in ACCUMULATING
        }
        accumulated = (changed - used) | ({YIELDED} if self._yields else set())
        self._accumulated = sorted(accumulated & call.variables.keys())
        carried = changed - set(self._accumulated)
        assigned = carried & _only_assigned(self._code)
        self._is_parallel = not (
            isinstance(loop, ast.While) or carried - assigned or any(map(_leaves, loop.body))
        )
        self._assigned = sorted(
            name
            for name in assigned
            if self._is_parallel or _is_gathering(call.variables.get(name))
        )
        self._carried = sorted(carried - set(self._assigned))

    def is_short(self, items: Any) -> bool:
        if not is_sized(items, tuple, list):
            return False
        variables = self._call.variables
        appends = any(kind_of(variables[name]) in (list, set) for name in self._accumulated)
        may_skip = any(holds(part, ast.If | ast.Try) for part in self._loop.body)
        given = (variables.get(name) for name in named(*self._code))
        varies = isinstance(items, Composite) or any(isinstance(v, Symbol) for v in given)
        is_uncertain = appends and may_skip and varies
        return len(items_of(items)) <= (_MOST_UNCERTAIN_TURNS if is_uncertain else _MOST_TURNS)

    def write_out(self, items: Sequence[Any]) -> None:
        live = {**self._live, None: self._live[ast.Continue]}
        for item in items:
            self._call.merged(partial(self._turn, item=item), live)

    def fold(self, values: Values) -> None:
        """One turn on symbols shows what each variable accumulates."""
        call, path = self._call, self._path
        firsts = {name: call.variables[name] for name in self._accumulated}
        gives = self._yields and YIELDED not in firsts
        is_nested = any(map(_is_gathering, call.variables.values()))
        if (
            not self._is_parallel
            or self._assigned
            or gives
            or is_nested
            or any(map(is_in_a_turn, call.variables.values()))
        ):
            raise values.refusal()
        call.variables = call.without_iterators() | {n: Folding(v) for n, v in firsts.items()}
        with path.uncaught(has_effects=False):
            self._turn(call, values.each)
        for name, first in firsts.items():
            updates = call.variables[name].updates
            folded = [(channel, values.of(part)) for channel, part in updates]
            call.variables[name] = changes.folded(path, first, folded)

    def collect(self, items: Any) -> None:
        call, path = self._call, self._path
        firsts = {n: call.variables.get(n, UNBOUND) for n in self._accumulated + self._assigned}
        firsts = {name: first for name, first in firsts.items() if not _is_gathering(first)}
        is_unordered, element = isinstance(items, Unordered), None
        if isinstance(items, JsonArray):
            element = json_fields.loaded
            items = items.elements
        elif items is not None:
            items = as_lists(path, items.items if is_unordered else items)
            if items.dtype == pl.List(NONE):
                return
        if is_unordered and not self._is_parallel:
            raise order_matters()

        def written(name: str) -> tuple[Written, dict[str, list[tuple[ir.Channel, Column]]]]:
            gatherings = {n: Gathering(first, f"{name} {n}") for n, first in firsts.items()}
            write = self._at_once if self._is_parallel else self._by_turns
            loop = write(name, call.without_iterators() | gatherings, items, element)
            if is_unordered:
                _require_any_order(path, name, ir.emits(loop.code))
            return _collecting(name, loop, gatherings)

        loop, collected = path.remembered(written)
        path.add(*loop.code)
        end = loop.end_on(path)
        variables = dict(end.variables)
        for name, first in firsts.items():
            lists = [
                (c, Unordered(own, list) if is_unordered else own) for c, own in collected[name]
            ]
            with path.uncaught():
                variables[name] = changes.folded(path, first, lists)
        call.go_on(End(end.jump, {n: v for n, v in variables.items() if v is not UNBOUND}))

    def _turn(self, call: Runner, item: Any) -> None:
        call.assign(self._loop.target, item)
        try:
            call.block(self._loop.body)
        except Jump as jump:
            if jump.kind is not ast.Continue:
                raise

    def _at_once(self, name: str, variables: Variables, items: Any, element: Any) -> Written:
        """An exception can't be caught outside it."""
        each = Column(name, items.dtype.inner)

        def turn(call: Runner) -> None:
            item = unpacked(call.path, each)
            self._turn(call, element(call.path, item) if element else item)

        with self._path.uncaught():
            tree = self._path.explore(name, partial(self._call.ended, turn, self._live, variables))
        return Written((ir.Loop(items, each, tree.block()),), [End(None, variables)])

    def _by_turns(self, name: str, variables: Variables, items: Any, element: Any) -> Written:
        counter = f"@turn {name}"

        def turn(call: Runner) -> None:
            path = call.path
            if items is None:
                if not call.is_true(call.value(self._loop.test)):
                    return
                call.block(self._loop.body)
            else:
                index = call.variables[counter]
                if not path.decide(path.compute(BOOL, lambda x, i: x.lengths > i, items, index)):
                    return
                call.variables[counter] = path.compute(INT, operator.add, index, 1)
                item = element_at(path, items, index)
                call.assign(self._loop.target, element(path, item) if element else item)
                call.block(self._loop.body)
            raise Jump(ast.Continue)

        def ended(variables: Variables, path: Path) -> End:
            end = self._call.ended(turn, self._live, variables, path)
            if end.jump is not ast.Continue:
                end.variables.pop(counter, None)
            return end

        counting = {} if items is None else {counter: 0}
        carried = [*self._carried, *counting]
        return machines.repeated(self._path, name, variables | counting, carried, ended)


def _only_assigned(code: Sequence[ast.AST]) -> set[str]:
    others = [node for node in nodes_in(*code) if isinstance(node, ast.NamedExpr)]
    handlers = {node.name for node in nodes_in(*code) if isinstance(node, ast.ExceptHandler)}
    return stored(*code) - read(*code) - stored(*others) - handlers


def _is_gathering(value: Any) -> bool:
    return isinstance(value, Gathering | Folding)


def _leaves(statement: ast.AST, is_own: bool = True) -> bool:
    """Whether it may end the loop that it stands in."""
    if isinstance(statement, ast.Return) or (is_own and isinstance(statement, ast.Break)):
        return True
    inner = statement.body if isinstance(statement, ast.For | ast.While) else []
    return any(_leaves(c, is_own and c not in inner) for c in ast.iter_child_nodes(statement))


def _collecting(
    name: str, loop: Written, gatherings: dict[str, Gathering]
) -> tuple[Written, dict[str, list[tuple[ir.Channel, Column]]]]:
    """The loop inside a `Collect` for each channel, and each variable's lists."""
    code, emits = loop.code, ir.emits(loop.code)
    collected: dict[str, list[tuple[ir.Channel, Column]]] = {n: [] for n in gatherings}
    for variable, gathering in gatherings.items():
        own = (e.channel for e in emits if e.channel and e.channel.variable == gathering.name)
        for number, channel in enumerate(dict.fromkeys(own)):
            dtypes = (each.value.dtype for each in emits if each.channel == channel)
            dtype = pl.List(layout.common(dtypes, nullable=False))
            result = Column(f"{name} {variable} {number}", dtype)
            code = (ir.Collect(result, channel, code),)
            collected[variable].append((channel, result))
    return replace(loop, code=code), collected


def _require_any_order(path: Path, loop: str, emits: Sequence[ir.Emit]) -> None:
    """For a loop over a set. Its pairs go to different keys, or have one value."""
    for each in emits:
        is_own = each.channel and each.channel.variable.startswith(f"{loop} ")
        if each.channel and not is_own and not changes.takes_any_order(each.channel, each.value):
            raise order_matters()
    reasons = [_order_free_parts(loop, *each.pair) for each in emits if each.pair]
    if reasons and not (path.compilation.is_grouped and set.intersection(*reasons)):
        raise order_matters()


def _order_free_parts(loop: str, key: Any, value: Any) -> set[Any]:
    """Why the order of a pair can't be seen: where its key has the element, and a fixed value."""
    keys, values = (list(items_of(x)) if is_sized(x, tuple, list) else [x] for x in (key, value))
    places = {n for n, part in enumerate(keys) if isinstance(part, Column) and part.name == loop}
    varies = any(
        isinstance(part, Symbol)
        and (not isinstance(part, Column) or part.name == loop or ir.is_from(part, loop))
        for part in values
    )
    return places if varies else places | {repr(value)}
