"""Python's expressions, evaluated on symbols."""

import ast
import inspect
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from keyfold.compiler import folds
from keyfold.compiler.ir import Increment, Refusal, Restricted, holding, kind_of
from keyfold.compiler.operations import apply
from keyfold.compiler.operations.formatting import joined
from keyfold.compiler.operations.table import know, of, present, text
from keyfold.compiler.paths import LeftToPython, Path, Raised
from keyfold.compiler.purity import Function
from keyfold.runtime.task_api import increment

OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitOr: operator.or_,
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
_TAKE_ITERATORS = (sum, min, max, any, all, list, tuple, str.join)

know(map, increment, callable_early=False)


@dataclass(frozen=True)
class Unknown:
    """Stands in for a variable that mustn't be read."""

    why: str


@dataclass
class Evaluator(ABC):
    path: Path
    variables: dict[str, Any]
    may_count: bool
    """Not where Python might run the code another number of times."""

    @abstractmethod
    def called(self, function: Function, arguments: Sequence[Any], named: dict[str, Any]) -> Any:
        """What it returns, or the list of what it yields."""

    @abstractmethod
    def comprehended(self, element: ast.expr, loops: list[ast.comprehension]) -> Any: ...

    def is_true(self, value: Any) -> bool:
        return self.path.decide(apply(self.path, bool, value))

    def value(self, node: ast.expr | None) -> Any:
        path = self.path
        match node:
            case None:
                return None
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self._variable(name)
            case ast.Tuple(items) | ast.List(items):
                return holding((tuple if type(node) is ast.Tuple else list)(map(self.value, items)))
            case ast.Set(items):
                return apply(path, set, holding(list(map(self.value, items))))
            case ast.Dict(keys, values) if all(keys):
                pairs = [(self.value(k), self.value(v)) for k, v in zip(keys, values, strict=True)]
                if all(type(key) in (str, int) for key, _ in pairs):
                    return holding(dict(pairs))
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                return apply(path, OPERATORS[type(sign)], self.value(operand))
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
                return self.variables[name]
            case ast.Subscript(container, index):
                return apply(path, operator.getitem, self.value(container), self.value(index))
            case ast.Slice(start, stop, step):
                return slice(self.value(start), self.value(stop), self.value(step))
            case ast.Attribute(owner, name):
                if not callable(member := self._member(subject := self.value(owner), name)):
                    return apply(path, member, subject)
            case ast.JoinedStr(parts):
                return joined(path, list(map(self.value, parts)))
            case ast.FormattedValue(given, -1, spec):
                return apply(path, format, self.value(given), self.value(spec) or "")
            case ast.ListComp(element, loops):
                return self.comprehended(element, loops)
            case ast.Call():
                return self._call(node, iterated=False)
        raise Refusal(f"`{_described(node)}` is not known to the compiler")

    def iterated(self, node: ast.expr) -> Any:
        """The value, where it is about to be iterated once. There a list can be a generator."""
        if isinstance(node, ast.GeneratorExp):
            return self._lazily(self.comprehended, node.elt, node.generators)
        return self._call(node, iterated=True) if isinstance(node, ast.Call) else self.value(node)

    def _lazily(self, make: Any, *arguments: Any) -> Any:
        """Python would run this later or not at all, so no handler may see what it raises."""
        before = self.path.catching, self.may_count
        self.path.catching = self.may_count = False
        try:
            return make(*arguments)
        except Raised:
            raise LeftToPython from None
        finally:
            self.path.catching, self.may_count = before

    def _variable(self, name: str) -> Any:
        if name not in self.variables:
            raise LeftToPython
        if isinstance(value := self.variables[name], Unknown):
            raise Refusal(f"`{name}` {value.why}")
        return value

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
            if right is not None and type(right) is not bool:
                raise Refusal("`is` is compiled only for None, True and False")
            result = apply(self.path, operator.is_, left, right)
        else:
            return apply(self.path, OPERATORS[type(sign)], left, right)
        negated = isinstance(sign, ast.NotIn | ast.IsNot)
        return apply(self.path, operator.not_, result) if negated else result

    def _member(self, subject: Any, name: str) -> Any:
        if subject is None:
            raise Raised(AttributeError)
        present(self.path, subject)
        if isinstance(subject, Restricted):
            raise Refusal(subject.why_not)
        if not hasattr(kind_of(subject), name):
            raise Refusal(f"`.{name}` can't be compiled for this {kind_of(subject).__name__}")
        return getattr(kind_of(subject), name)

    def _call(self, node: ast.Call, iterated: bool) -> Any:
        if isinstance(node.func, ast.Attribute):
            arguments = [self.value(node.func.value)]
            if not callable(function := self._member(arguments[0], node.func.attr)):
                raise LeftToPython
        else:
            function, arguments = self.value(node.func), []
        match node.args:
            case [ast.Starred(values)] if (
                function is zip
                and iterated
                and not (any(keyword.arg != "strict" for keyword in node.keywords))
            ):
                return folds.transposed(self.path, self.value(values))
            case [each, items] if function is map and iterated and not node.keywords:
                return self.iterated(_as_generator(each, items))
            case [only] if any(function is taker for taker in _TAKE_ITERATORS):
                arguments.append(self.iterated(only))
            case _:
                arguments += map(self.value, node.args)
        named = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if isinstance(function, Function):
            if not function.is_generator:
                return self.called(function, arguments, named)
            if iterated:
                return self._lazily(self.called, function, arguments, named)
            raise Refusal("a generator is compiled only where it is iterated at once")
        if function is increment:
            return self._increment(*_positional(function, arguments, named))
        return apply(self.path, function, *_positional(function, arguments, named))

    def _increment(self, *arguments: Any) -> None:
        name, amount, *more = (*arguments, 1)[: max(len(arguments), 2)] if arguments else (0, 0)
        if more or not (self.may_count and text(name) and of(int)(amount)):
            raise Refusal("this counter can't be compiled")
        present(self.path, name, amount)
        self.path.add(Increment(self.path.packed(name), self.path.packed(amount)))


def _positional(function: Any, arguments: list[Any], named: dict[str, Any]) -> Sequence[Any]:
    if not named:
        return arguments
    if function is str.split and len(arguments) == 1:
        named = {"sep": None} | named
    with suppress(TypeError, ValueError):
        if not (bound := inspect.signature(function).bind(*arguments, **named)).kwargs:
            return bound.args
    raise Refusal(f"the argument {next(iter(named))}= is not known to the compiler")


def _as_generator(function: ast.expr, items: ast.expr) -> ast.GeneratorExp:
    loop = ast.comprehension(ast.Name("@item", ast.Store()), items, [], 0)
    return ast.GeneratorExp(ast.Call(function, [ast.Name("@item", ast.Load())], []), [loop])


def _described(node: ast.AST) -> str:
    """Its outer names are values by now, which would only confuse."""
    sign = getattr(node, "op", node)
    return getattr(node, "attr", type(sign).__name__)
