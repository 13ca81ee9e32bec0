"""Python's expressions, evaluated on symbols."""

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from keyfold.compiler.operations import apply
from keyfold.compiler.operations.formatting import joined
from keyfold.compiler.operations.numbers import remainder_of_product
from keyfold.compiler.operations.objects import attribute, called_object
from keyfold.compiler.operations.sequences import items_for, split_first, transposed
from keyfold.compiler.operations.table import is_known
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Raised, Refusal
from keyfold.compiler.symbols import (
    Function,
    Method,
    Once,
    Reiterable,
    Symbol,
    holding,
    is_sized,
    items_of,
)
from keyfold.compiler.syntax import Nested

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONVERSIONS = {ord("s"): str, ord("r"): repr}
_NOT_COMPILED: dict[type, str] = {
    ast.Invert: "`~`",
    ast.MatMult: "`@`",
    ast.FormattedValue: "`!a` in an f-string",
    ast.Yield: "using the value of `yield`",
    ast.YieldFrom: "using the value of `yield from`",
    ast.Try: "`finally`",
}

SPENT = object()
"""Stands in for an iterator that has been read, or that a loop would read again."""


def not_compiled(node: ast.AST) -> Refusal:
    what = _NOT_COMPILED.get(type(getattr(node, "op", node)), "this syntax")
    return Refusal(f"{what} isn't compiled")


@dataclass
class Evaluator(ABC):
    path: Path
    variables: dict[str, Any]

    @abstractmethod
    def called(self, function: Function, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """What it returns, or an iterator of what it yields."""

    def is_true(self, value: Any) -> bool:
        return self.path.decide(apply(self.path, bool, value))

    def without_iterators(self) -> dict[str, Any]:
        """The variables, for code that may run many times."""
        return {name: SPENT if type(v) is Once else v for name, v in self.variables.items()}

    def value(self, node: ast.expr | None) -> Any:
        path = self.path
        match node:
            case None:
                return None
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.variable(name)
            case ast.Tuple(items) | ast.List(items):
                return self._display(tuple if type(node) is ast.Tuple else list, items)
            case ast.Set(items):
                return apply(path, set, self._display(list, items))
            case ast.Dict(keys, values):
                return self._dict(keys, values)
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return apply(path, OPERATORS[type(sign)], self.value(operand))
            case ast.BinOp(
                ast.BinOp(ast.BinOp(a, ast.Mult(), b), ast.Add(), c), ast.Mod(), divisor
            ):
                return remainder_of_product(path, *map(self.value, (a, b, c, divisor)))
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                return apply(path, OPERATORS[type(sign)], self.value(left), self.value(right))
            case ast.BoolOp(sign, [*operands, last]):
                for result in map(self.value, operands):
                    if self.is_true(result) == isinstance(sign, ast.Or):
                        return result
                return self.value(last)
            case ast.Compare():
                return self._chain(node)
            case ast.IfExp(test, then, otherwise):
                return self.value(then if self.is_true(self.value(test)) else otherwise)
            case ast.NamedExpr(ast.Name(name), given):
                self.variables[name] = self.value(given)
                return self.variable(name)
            case ast.Subscript(container, index):
                return apply(path, operator.getitem, self.value(container), self.value(index))
            case ast.Slice(start, stop, step):
                return slice(self.value(start), self.value(stop), self.value(step))
            case ast.Attribute(owner, name):
                return attribute(path, self.value(owner), name)
            case ast.JoinedStr(parts):
                return joined(path, list(map(self.value, parts)))
            case ast.FormattedValue(given, conversion, spec) if conversion != ord("a"):
                shown, form = self.value(given), self.value(spec) or ""
                shown = apply(path, _CONVERSIONS[conversion], shown) if conversion > 0 else shown
                return apply(path, format, shown, form)
            case Nested(function=function, free=free):
                variables = self.without_iterators()
                captured = {each.id: variables[each.id] for each in free if each.id in variables}
                return replace(function, captured=captured)
            case ast.Call(ast.Constant(function), [ast.Name(name), *default], []) if (
                function is next and type(self.variables.get(name)) is Once  # type: ignore[comparison-overlap]
            ):
                items = self.variable(name)
                first, self.variables[name] = split_first(path, items, *map(self.value, default))
                return first
            case ast.Call(ast.Constant(function), [ast.Starred(items)], options) if (
                function is zip and {each.arg for each in options} <= {"strict"}  # type: ignore[comparison-overlap]
            ):
                return transposed(path, self.value(items), *(self.value(o.value) for o in options))
            case ast.Call():
                return self.call(*self.parts_of(node))
        raise not_compiled(node)

    def variable(self, name: str) -> Any:
        if name not in self.variables:
            raise LeftToPython(f"`{name}` has no value")
        if (value := self.variables[name]) is SPENT:
            raise Refusal(f"the iterator `{name}` may be read twice", "Make a list of it first.")
        if isinstance(value, Once) and not isinstance(value, Reiterable):
            self.variables[name] = SPENT
        return value

    def parts_of(self, node: ast.Call) -> tuple[Any, list[Any], dict[str, Any]]:
        function, arguments = self.value(node.func), list[Any]()
        for argument in node.args:
            if isinstance(argument, ast.Starred):
                count = len(getattr(function, "_fields", ())) - len(node.args) + 1
                arguments += items_for(self.path, self.value(argument.value), max(count, 0))
            else:
                arguments.append(self.value(argument))
        if not all(keyword.arg for keyword in node.keywords):
            raise Refusal("`**` in a call isn't compiled", "Name the arguments.")
        return function, arguments, {str(k.arg): self.value(k.value) for k in node.keywords}

    def call(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        if isinstance(function, Function):
            return self.called(function, arguments, named)
        if isinstance(function, Method):
            return apply(self.path, function.function, function.subject, *arguments, **named)
        if isinstance(function, Symbol) or not callable(function):
            raise Raised(TypeError)
        call = apply if is_known(function) else called_object
        return call(self.path, function, *arguments, **named)

    def _display(self, kind: type, nodes: list[ast.expr]) -> Any:
        """A tuple or list, in which `*items` may stand for any number."""
        done, items = kind(), list[Any]()
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.value(node))
                continue
            more = apply(self.path, kind, self.value(node.value))
            done = apply(self.path, operator.add, done, holding(kind(items)))
            done, items = apply(self.path, operator.add, done, more), []
        last = holding(kind(items))
        return apply(self.path, operator.add, done, last) if done else last

    def _dict(self, keys: list[ast.expr | None], values: list[ast.expr]) -> Any:
        pairs = list[Any]()
        for key, node in zip(keys, values, strict=True):
            if key:
                pairs.append((self.value(key), self.value(node)))
            elif is_sized(other := self.value(node), dict):
                pairs += items_of(other).items()
            else:
                raise Refusal("`**` is compiled only for a dict with fixed keys")
        return apply(self.path, dict, holding(list(map(holding, pairs))))

    def _chain(self, node: ast.Compare) -> Any:
        left, result = self.value(node.left), True
        for sign, operand in zip(node.ops, node.comparators, strict=True):
            if not self.is_true(result):
                break
            result = self._compared(sign, left, left := self.value(operand))
        return result

    def _compared(self, sign: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(sign, ast.In | ast.NotIn):
            result = apply(self.path, operator.contains, right, left)
        elif isinstance(sign, ast.Is | ast.IsNot):
            if right is not None and type(right) not in (bool, type):
                raise Refusal("`is` is compiled only for None, True and False", "Use `==`.")
            result = apply(self.path, operator.is_, left, right)
        else:
            return apply(self.path, OPERATORS[type(sign)], left, right)
        negated = isinstance(sign, ast.NotIn | ast.IsNot)
        return apply(self.path, operator.not_, result) if negated else result
