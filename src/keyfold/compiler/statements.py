"""Python's statements, run on symbols along one path."""

import ast
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from keyfold.compiler import loops, machines
from keyfold.compiler.expressions import OPERATORS, Evaluator, not_compiled
from keyfold.compiler.loops import YIELDED, Jump
from keyfold.compiler.machines import End, Variables
from keyfold.compiler.operations import apply
from keyfold.compiler.operations.changes import NO_KEY, Gathering, assigned, changed, total_of
from keyfold.compiler.operations.sequences import unpacked_into
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal, place
from keyfold.compiler.symbols import Function, Once, holding, kind_of
from keyfold.compiler.syntax import NOTHING_LIVE, Change, Live, is_total, note_live, read

Give = Callable[[Path, Any], None]
"""Takes what is yielded."""

_RETURNED = "@returned"
_YIELD_ALL = Function(
    "",
    inspect.signature(lambda items: None),
    ast.parse("for item in items: yield item").body,
    is_generator=True,
)
note_live(_YIELD_ALL.body)


@dataclass
class Call(Evaluator):
    """One call of a function."""

    function: Function
    give: Give | None = None
    """Without it, what is yielded makes a list."""
    depth: int = 0

    def result(self, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        try:
            bound = self.function.signature.bind(*arguments, **named)
        except TypeError:
            raise LeftToPython("a function is called with the wrong arguments") from None
        bound.apply_defaults()
        self.variables = {**self.function.captured, **bound.arguments, _RETURNED: None}
        for name, parameter in self.function.signature.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                self.variables[name] = holding(self.variables[name])
        collects = self.function.is_generator and not self.give
        self.variables |= {YIELDED: []} if collects else {}
        self.merged(Call._body, NOTHING_LIVE)
        return Once(self.variables[YIELDED]) if collects else self.variables[_RETURNED]

    def called(self, function: Function, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        if not function.is_generator:
            return self._inner(function).result(arguments, named)
        with self.path.uncaught(has_effects=False):
            return self._inner(function).result(arguments, named)

    def give_all(self, items: Any) -> None:
        if self.give:
            self._inner(_YIELD_ALL, self.give).result([items], {})
        else:
            self.variables[YIELDED] = changed(self.path, self.variables[YIELDED], "extend", [items])

    def merged(self, write: Callable[["Call"], object], live: Live) -> None:
        """Run some code, after which the paths through it meet again where they can."""

        def written(name: str) -> Any:
            tree = self.path.explore(name, partial(self.ended, write, live, self.variables))
            return machines.joined(name, tree, self.variables) or tree

        found = self.path.remembered(written)
        if isinstance(found, machines.Written):
            self.path.add(*found.code)
            self.go_on(found.end_on(self.path))
        else:
            self.go_on(self.path.follow(found))

    def ended(
        self, write: Callable[["Call"], object], live: Live, variables: Variables, path: Path
    ) -> End:
        inner, jump = replace(self, path=path, variables=dict(variables)), None
        try:
            write(inner)
        except Jump as jumped:
            jump = jumped.kind
        except Raised as raised:
            if not path.catching:
                raise
            jump = raised.kind
        gathered = (name for name, value in variables.items() if isinstance(value, Gathering))
        kept = live.get(jump, live[ast.Raise]).union(gathered)
        return End(jump, {n: v for n, v in inner.variables.items() if n in kept or n[0] == "@"})

    def go_on(self, end: End) -> None:
        self.variables = dict(end.variables)
        if end.jump:
            raise Jump(end.jump) if issubclass(end.jump, ast.stmt) else Raised(end.jump)

    def block(self, statements: Sequence[Any]) -> None:
        for statement in statements:
            self.merged(partial(Call._statement, statement=statement), statement.live)

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name) if isinstance(gathering := self.variables.get(name), Gathering):
                assigned(self.path, gathering, value)
            case ast.Name(name):
                self.variables[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                stars = [n for n, each in enumerate(targets) if isinstance(each, ast.Starred)]
                parts = unpacked_into(self.path, value, len(targets), *stars)
                for each, part in zip(targets, parts, strict=True):
                    self.assign(each.value if isinstance(each, ast.Starred) else each, part)

    def _inner(self, function: Function, give: Give | None = None) -> "Call":
        if self.depth > 20:
            raise Refusal("calls are nested too deeply")
        return Call(self.path, {}, function, give, self.depth + 1)

    def _body(self) -> None:
        with suppress(Jump):
            self.block(self.function.body)

    def _statement(self, statement: ast.stmt) -> None:
        path = self.path
        path.where = (
            place(self.function.file, statement.lineno) if self.function.file else path.where
        )
        match statement:
            case ast.Expr(ast.Yield(value)) if self.give:
                self.give(path, self.value(value))
            case ast.Expr(ast.Yield(value)):
                items = [self.value(value)]
                self.variables[YIELDED] = changed(path, self.variables[YIELDED], "append", items)
            case ast.Expr(ast.YieldFrom(ast.Call() as call)) if self.give and not _is_built_in(
                call
            ):
                function, arguments, named = self.parts_of(call)
                if isinstance(function, Function) and function.is_generator:
                    self._inner(function, self.give).result(arguments, named)
                else:
                    self.give_all(self.call(function, arguments, named))
            case ast.Expr(ast.YieldFrom(items)):
                self.give_all(self.value(items))
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                if isinstance(result := self.value(value), Once) and len(targets) > 1:
                    raise result.refusal()
                for each in targets:
                    self.assign(each, result)
            case ast.AugAssign(ast.Name(name), sign, value) if type(sign) in OPERATORS:
                if issubclass(kind_of(before := self.variable(name)), list | set | dict):
                    raise Refusal(f"it changes `{name}` in place", "Assign it a new value.")
                self.variables[name] = apply(path, OPERATORS[type(sign)], before, self.value(value))
            case Change():
                self._change(statement)
            case ast.If(test, then, otherwise):
                if self.is_true(self.value(test)):
                    self.block(then)
                elif len(otherwise) == 1:  # all of an `elif` chain meet at its end
                    self._statement(otherwise[0])
                else:
                    self.block(otherwise)
            case ast.For() | ast.While():
                loops.run(self, statement)
            case ast.Try(finalbody=[]):
                self._try(statement)
            case ast.Return(value):
                self.variables[_RETURNED] = self.value(value)
                raise Jump(ast.Return)
            case ast.Continue() | ast.Break():
                raise Jump(type(statement))
            case ast.Assert(test):
                if not self.is_true(self.value(test)):
                    raise LeftToPython("an assertion fails")
            case ast.Raise():
                raise LeftToPython("it raises an exception")
            case ast.Pass():
                pass
            case _:
                raise not_compiled(statement)

    def _change(self, change: Change) -> None:
        path, name = self.path, change.name
        target = total_of(path, name) if is_total(name) else self.variable(name)

        def made() -> Any:
            key = self.value(change.key) if change.key else NO_KEY
            arguments = list(map(self.value, change.arguments))
            return changed(path, target, change.how, arguments, key, change.detail)

        # Python looks up the item or the method first, and may fail there or insert a key.
        if change.key or (change.how.isalpha() and change.how != "best" and target is None):
            with path.uncaught():
                result = made()
        else:
            result = made()
        self.variables |= {} if is_total(name) else {name: result}

    def _try(self, statement: ast.Try) -> None:
        was_catching, self.path.catching = self.path.catching, True
        self.path.compilation.catches = True
        try:
            self.block(statement.body)
            rest = statement.orelse
        except Raised as raised:
            self.path.catching = was_catching
            rest = self._handler(statement, raised)
        finally:
            self.path.catching = was_catching
        self.block(rest)

    def _handler(self, statement: ast.Try, raised: Raised) -> list[ast.stmt]:
        for handler in statement.handlers:
            caught = self.value(handler.type) if handler.type else BaseException
            kinds = caught if type(caught) is tuple else (caught,)
            if not all(isinstance(k, type) and issubclass(k, BaseException) for k in kinds):
                raise LeftToPython
            if issubclass(raised.kind, kinds):
                if handler.name in read(*self.function.body):
                    raise LeftToPython(f"the exception `{handler.name}` is read")
                return handler.body
        raise raised


def _is_built_in(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Constant) and not isinstance(call.func.value, Function)
