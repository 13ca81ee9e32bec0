"""Python's statements, run on symbols along one path."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from keyfold.compiler import ir
from keyfold.compiler.expressions import OPERATORS, Evaluator, Unknown
from keyfold.compiler.folds import Advanced, Carried, Values
from keyfold.compiler.ir import Column, Refusal, Symbol, holding, items_of, kind_of
from keyfold.compiler.operations import apply
from keyfold.compiler.operations.table import lists, present
from keyfold.compiler.paths import LeftToPython, Path, Raised
from keyfold.compiler.purity import Function, stored

Give = Callable[[Path, Any], None]
"""Takes what is yielded."""

_MOST_TURNS = 100
"""Of a loop over a constant, which is written out."""
_JUMPS = (ast.Return, ast.Continue, ast.Break)
_FROM_A_LOOP = Unknown("is carried from one turn of a loop to the next, or out of it")


class _Jump(Exception):
    def __init__(self, statement: ast.stmt, value: Any = None) -> None:
        self.statement, self.value = statement, value


@dataclass
class Call(Evaluator):
    """One call of a function."""

    function: Function
    give: Give
    merges: bool = False
    """Whether paths may meet again after an `if`."""
    returns_pairs: bool = False
    """What it returns is iterated at once."""

    def result(self, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        try:
            bound = self.function.signature.bind(*arguments, **named)
        except TypeError:
            raise LeftToPython from None
        bound.apply_defaults()
        self.variables = dict(bound.arguments)
        try:
            self._block(self.function.body)
        except _Jump as jump:
            return jump.value
        return None

    def called(self, function: Function, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        call = replace(self, function=function, returns_pairs=False)
        if function.is_generator and any(isinstance(each, Values) for each in arguments):
            return call._yielded(arguments, named)
        if function.is_generator:
            return call._collected(lambda inner: inner.result(arguments, named))
        return call.result(arguments, named)

    def _yielded(self, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """On the caller's own path, since only that can fold the values."""
        results = list[Any]()

        def give(path: Path, result: Any) -> None:
            if path is not self.path:
                raise Refusal("a function of the values is compiled only if it yields in no loop")
            results.append(result)

        replace(self, give=give).result(arguments, named)
        return holding(results)

    def give_all(self, items: Any) -> None:
        item = "@item"
        yielding = ast.Expr(ast.Yield(ast.Name(item, ast.Load())))
        self._loop(items, ast.Name(item, ast.Store()), [yielding])

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            line = getattr(statement, "lineno", None)  # a comprehension's statements have none
            try:
                self._statement(statement)
            except Refusal as refusal:
                raise refusal.at(self.function.file, line) if line else refusal from None
            except LeftToPython as end:
                end.place = end.place or ((self.function.file, line) if line else None)
                raise

    def _statement(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Expr(ast.Yield(value)):
                self.give(self.path, self.value(value))
            case ast.Expr(ast.YieldFrom(items)):
                self.give_all(self.iterated(items))
            case ast.Expr(value):
                self.value(value)
            case ast.Assign([ast.Tuple() | ast.List() as target], items):
                self._assign(target, self.iterated(items))
            case ast.Assign(targets, value):
                result = self.value(value)
                for each in targets:
                    self._assign(each, result)
            case ast.AugAssign(ast.Name(name) as target, sign, value) if type(sign) in OPERATORS:
                if kind_of(before := self.value(target)) in (list, set, dict):
                    raise Refusal(f"it changes `{name}` in place")
                after = apply(self.path, OPERATORS[type(sign)], before, self.value(value))
                self.variables[name] = after
            case ast.If() if self._stands_alone(statement):
                self.path.add(*self._nested(lambda inner: inner._if(statement), [statement]))
            case ast.If():
                self._if(statement)
            case ast.For(target, items, body, []):
                if not isinstance(items, ast.Name) and _read(items).keys() & stored(*body):
                    raise Refusal("the loop changes what its items are made from")
                self._loop(self.iterated(items), target, body)
            case ast.Try(finalbody=[]):
                self._try(statement)
            case ast.Return(value) if value and self.returns_pairs:
                raise _Jump(statement, self.iterated(value))
            case ast.Return(value):
                raise _Jump(statement, self.value(value))
            case ast.Continue() | ast.Break():
                raise _Jump(statement)
            case ast.Assert(test):
                if not self.is_true(self.value(test)):
                    raise LeftToPython
            case ast.Raise():
                raise LeftToPython
            case ast.Pass():
                pass
            case _:
                raise Refusal(f"this form of `{type(statement).__name__.lower()}` isn't compiled")

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                for each, part in zip(targets, self._unpacked(value, targets), strict=True):
                    self._assign(each.value if isinstance(each, ast.Starred) else each, part)

    def _unpacked(self, value: Any, targets: list[ast.expr]) -> list[Any]:
        if kind_of(value) not in (tuple, list):
            raise LeftToPython if value is None else Refusal("only tuples and lists are unpacked")
        size, path = len(targets), self.path
        star = next((n for n, t in enumerate(targets) if isinstance(t, ast.Starred)), size)
        fits, needed = (operator.eq, size) if star == size else (operator.ge, size - 1)
        if isinstance(fitting := apply(path, fits, apply(path, len, value), needed), Column):
            path.require(ValueError, lambda x: x, fitting)
        elif not fitting:
            raise Raised(ValueError)
        indexes = [*range(star), slice(star, star + 1 - size or None), *range(star + 1 - size, 0)]
        parts = [apply(path, operator.getitem, value, index) for index in indexes[:size]]
        return [apply(path, list, part) if n == star else part for n, part in enumerate(parts)]

    def _if(self, statement: ast.If) -> None:
        self._block(
            statement.body if self.is_true(self.value(statement.test)) else statement.orelse
        )

    def _stands_alone(self, statement: ast.If) -> bool:
        """Nothing after it depends on its way, so a row of such tests doesn't multiply paths."""
        if not self.merges or self.path.catching or not _holds(statement, ast.Yield):
            return False
        read_elsewhere = _read(*self.function.body) - _read(statement)
        return not _holds(statement, _JUMPS) and not stored(statement) & read_elsewhere.keys()

    def _try(self, statement: ast.Try) -> None:
        was_catching, self.path.catching = self.path.catching, True
        self.path.compilation.catches = True
        try:
            self._block(statement.body)
            rest = statement.orelse
        except Raised as raised:
            self.path.catching = was_catching
            rest = self._handler(statement, raised)
        finally:
            self.path.catching = was_catching
        self._block(rest)

    def _handler(self, statement: ast.Try, raised: Raised) -> list[ast.stmt]:
        for handler in statement.handlers:
            caught = self.value(handler.type) if handler.type else BaseException
            kinds = caught if type(caught) is tuple else (caught,)
            if not all(isinstance(k, type) and issubclass(k, BaseException) for k in kinds):
                raise LeftToPython
            if issubclass(raised.kind, kinds):
                if handler.name and _read(*self.function.body)[handler.name]:
                    raise LeftToPython
                return handler.body
        raise raised

    def _nested(self, write: Callable[["Call"], object], code: Sequence[ast.AST]) -> Any:
        """A block that leaves no trace in this call's variables."""

        def on(path: Path) -> None:
            inner = replace(self, path=path, variables=dict(self.variables))
            try:
                write(inner)
            except _Jump as jump:
                if not isinstance(jump.statement, ast.Continue):
                    raise LeftToPython from None

        block = self.path.nested(on)
        self.variables |= dict.fromkeys(stored(*code), _FROM_A_LOOP)
        return block

    def _loop(self, items: Any, target: ast.expr, body: list[ast.stmt]) -> None:
        if isinstance(items, Values):
            self._fold(items, target, body)
        elif lists(items):
            element = Column(self.path.new_name(), items.dtype.inner)

            def turn(inner: Call) -> None:
                inner._assign(target, inner.path.unpacked(element))
                inner._block(body)

            self.variables |= dict.fromkeys(stored(*body), _FROM_A_LOOP)
            self.path.add(ir.Loop(items, element, self._nested(turn, [target])))
        else:
            self._written_out(items, target, body)

    def _written_out(self, items: Any, target: ast.expr, body: list[ast.stmt]) -> None:
        if items is None:
            raise LeftToPython
        known = items_of(items)
        # A set's order differs between two copies of it.
        if isinstance(known, Symbol | set | frozenset) or not isinstance(known, Collection):
            raise Refusal(f"a loop over this {kind_of(items).__name__} isn't compiled")
        if len(known) > _MOST_TURNS:
            raise Refusal(f"a loop over more than {_MOST_TURNS} constants isn't compiled")
        for item in known:
            self._assign(target, item)
            try:
                self._block(body)
            except _Jump as jump:
                if isinstance(jump.statement, ast.Return):
                    raise
                if isinstance(jump.statement, ast.Break):
                    return

    def _fold(self, values: Values, target: ast.expr, body: list[ast.stmt]) -> None:
        """One turn on symbols shows what each variable accumulates."""
        if not all(isinstance(statement, ast.Assign | ast.AugAssign) for statement in body):
            raise Refusal("a loop over the values is compiled only if it just adds them up")
        first = {name: self.variables[name] for name in stored(*body) & self.variables.keys()}
        self.variables |= {name: Carried(name) for name in first}
        self._assign(target, values.taken(self.path))
        self._lazily(self._block, body)
        for name in sorted(stored(target, *body)):
            last = self.variables[name]
            folded = isinstance(last, Advanced) and last.name == name
            self.variables[name] = (
                last.after_the_loop(values, first[name]) if folded else _FROM_A_LOOP
            )

    def comprehended(self, element: ast.expr, loops: list[ast.comprehension]) -> Any:
        if any(_holds(part, ast.NamedExpr) for part in (element, *loops)):
            raise Refusal("`:=` in a comprehension isn't compiled")
        items, first = self.iterated(loops[0].iter), loops[0]
        own = replace(self, variables=dict(self.variables), merges=False)
        if isinstance(items, Values):
            if len(loops) > 1 or first.ifs:
                raise Refusal("a comprehension over the values is compiled only without conditions")
            own._assign(first.target, items.taken(self.path))
            return items.of(own.value(element))
        body: list[ast.stmt] = [ast.Expr(ast.Yield(element))]
        for loop in reversed(loops):
            for test in reversed(loop.ifs):
                body = [ast.If(test, body, [])]
            body = body if loop is first else [ast.For(loop.target, loop.iter, body, [])]
        if lists(items) or len(loops) > 1:
            return own._collected(lambda inner: inner._loop(items, first.target, body))
        results = list[Any]()
        own.give = lambda path, result: results.append(result)
        own._loop(items, first.target, body)
        return holding(results)

    def _collected(self, write: Callable[["Call"], object]) -> Column:
        def give(path: Path, value: Any) -> None:
            if value is None:
                raise LeftToPython
            present(path, value)
            path.add(ir.Emit(path.packed(value)))

        body = replace(self, give=give)._nested(write, [])
        if len(dtypes := ir.emitted_types(body)) != 1:
            raise Refusal("the elements of this list aren't of one type")
        result = Column(self.path.new_name(), pl.List(*dtypes))
        self.path.add(ir.Collect(result, body))
        return result


def _read(*nodes: ast.AST) -> Counter[str]:
    """How often each variable is named, other than by `=`."""
    parts = [part for node in nodes for part in ast.walk(node)]
    names = [p for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Load)]
    names += [
        p.target for p in parts if isinstance(p, ast.AugAssign) and type(p.target) is ast.Name
    ]
    return Counter(name.id for name in names)


def _holds(node: ast.AST, kinds: Any) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))
