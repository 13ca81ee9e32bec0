"""Finds the statements that change a variable, and gives each way of writing one the same form.

A loop whose variables are changed and never read needs no turns: it collects what is added to each.
"""

import ast
import copy
from typing import Any, cast

from keyfold.compiler.ir import Best, How, Start
from keyfold.compiler.operations.changes import METHODS
from keyfold.compiler.syntax import Change, holds, named

_EXTREMES: tuple[Any, ...] = max, min
_BEATS: dict[type, tuple[Any, bool]] = {
    ast.Gt: (max, False),
    ast.GtE: (max, True),
    ast.Lt: (min, False),
    ast.LtE: (min, True),
}
"""For `if new > old: old = new`: the function that it amounts to, and whether `new` wins a tie."""


def rewritten(statements: list[ast.stmt]) -> list[ast.stmt]:
    done: list[ast.stmt] = []
    for statement in statements:
        for part in statement, *getattr(statement, "handlers", ()):
            for block in "body", "orelse":
                if isinstance(getattr(part, block, None), list):
                    setattr(part, block, rewritten(getattr(part, block)))
        for new in _as_changes(statement) or [statement]:
            if done and isinstance(new, Change) and (start := _start_for(done[-1], new)):
                done.pop()
                new.detail = start
            done.append(ast.fix_missing_locations(ast.copy_location(new, statement)))
    return done


def change(
    name: str, how: How, *arguments: ast.expr, key: Any = None, detail: Start | Best | None = None
) -> Change:
    node = Change()
    node.name, node.how, node.key, node.arguments = name, how, key, list(arguments)
    node.detail = detail or (None if key is None else Start.NONE)
    return node


def _as_changes(statement: ast.stmt) -> list[ast.stmt] | None:
    match statement:
        case ast.Assign([target], ast.Call(ast.Attribute(ast.Name(name), "pop"), index, [])) if (
            isinstance(target, ast.Name) and target.id != name and len(index) < 2
        ) and not any(holds(each, ast.Call) for each in index):
            item = ast.Subscript(
                _variable(name), index[0] if index else ast.Constant(-1), ast.Load()
            )
            return [ast.Assign([target], item), change(name, "pop", *index)]
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "sort"), [], options)):
            function: Any = sorted
            ordered = ast.Call(ast.Constant(function), [_variable(name)], options)
            return [change(name, "sort", ordered)]
    found = _by_method(statement) or _by_assignment(statement) or _by_condition(statement)
    return [found] if found else None


def _by_method(statement: ast.stmt) -> Change | None:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner, method), arguments, [])) if not any(
            isinstance(argument, ast.Starred) for argument in arguments
        ):
            match owner, method, arguments:
                case ast.Name(name), "setdefault", [key, value]:
                    return change(name, "setdefault", value, key=key)
                case ast.Name(name), _, _ if method in METHODS:
                    return change(name, cast(How, method), *arguments)
                case ast.Subscript(ast.Name(name), key), "append", [value]:
                    return change(name, "append", value, key=key)
                case (
                    ast.Call(ast.Attribute(ast.Name(name), "setdefault"), [key, ast.List([])]),
                    "append",
                    [value],
                ):
                    return change(name, "append", value, key=key, detail=Start.FIRST)
    return None


def _by_assignment(statement: ast.stmt) -> Change | None:
    match statement:
        case ast.AugAssign(ast.Name(name), ast.Add(), value):
            return change(name, "+=", value)
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), ast.Add(), value)) if (
            old == name
        ):
            return change(name, "+", value)
        case ast.Assign([ast.Name(name)], ast.BinOp(value, ast.Add(), ast.Name(old))) if (
            old == name
        ):
            return change(name, "added to", value)
        case ast.Assign([ast.Name(name)], ast.Call(ast.Constant(function), [a, b], [])) if (
            function in _EXTREMES and not holds(statement, ast.Starred)
        ):
            for kept, new, ties in (a, b, False), (b, a, True):
                if _same(kept, _variable(name)):
                    return change(name, "best", new, detail=Best(function, ties))
        case ast.AugAssign(ast.Subscript(ast.Name(name), key), sign, value):
            if isinstance(sign, ast.Add) and name not in named(key, value):
                return change(name, "+=", value, key=key)
            # No container has `/=`, and a set has `-=` only for another.
            is_number = isinstance(value, ast.Constant) and type(value.value) in (int, float)
            if (type(sign) is ast.Div or (type(sign) is ast.Sub and is_number)) and _same(key, key):
                item = ast.Subscript(_variable(name), copy.copy(key), ast.Load())
                return change(name, "=", ast.BinOp(item, sign, value), key=key)
        case ast.Assign([ast.Subscript(ast.Name(name), key)], value):
            start, amount = _added(name, key, value)
            if start and name not in named(key, amount):
                return change(name, "+", amount, key=key, detail=start)
            return change(name, "=", value, key=key)
    return None


def _added(name: str, key: ast.expr, value: ast.expr) -> tuple[Start | None, ast.expr]:
    """For `d[key] + amount` and `d.get(key, 0) + amount`."""
    match value:
        case ast.BinOp(ast.Subscript(ast.Name(old), at), ast.Add(), amount) if old == name:
            return Start.NONE if _same(at, key) else None, amount
        case ast.BinOp(
            ast.Call(ast.Attribute(ast.Name(old), "get"), [at, default], []), ast.Add(), amount
        ) if old == name:
            return _zero(default) if _same(at, key) else None, amount
    return None, value


def _by_condition(statement: ast.stmt) -> Change | None:
    match statement:
        case ast.If(test, [ast.Assign([ast.Name(name)], new)], []) if not holds(new, ast.Call):
            return _best(name, new, test)
        case ast.If(ast.Compare(key, [ast.In() | ast.NotIn() as sign], [owner]), [then], others):
            present, absent = ([then], others) if type(sign) is ast.In else (others, [then])
            match _dict_in(owner), present, absent:
                case name, [], [Change(how="=") as put] if _is_at(put, name, key):
                    if _zero(put.arguments[0]) or _is_empty_list(put.arguments[0]):
                        return change(put.name, "setdefault", *put.arguments, key=key)
                case name, [Change() as old], [Change(how="=") as put] if _is_at(put, name, key):
                    if _is_at(old, name, key) and _starts_with(old, put.arguments[0]):
                        return change(name, old.how, *old.arguments, key=key, detail=Start.FIRST)
    return None


def _best(name: str, new: ast.expr, test: ast.expr, none_is_empty: bool = False) -> Change | None:
    old = _variable(name)
    match test:
        case ast.BoolOp(ast.Or(), [ast.Compare(left, [ast.Is()], [ast.Constant(None)]), rest]) if (
            _same(left, old)
        ):
            return _best(name, new, rest, none_is_empty=True)
        case ast.Compare(left, [sign], [right]) if type(sign) in _BEATS:
            function, ties = _BEATS[type(sign)]
            if _same(left, old) and _same(right, new):
                function = min if function is max else max
            elif not (_same(left, new) and _same(right, old)):
                return None
            return change(name, "best", new, detail=Best(function, ties, none_is_empty))
    return None


def _start_for(before: ast.stmt, new: Change) -> Start | None:
    """If the statement before only gives the key its first value, that value."""
    if not (isinstance(before, Change) and before.how == "setdefault" and before.key):
        return None
    if not _is_at(new, before.name, before.key) or new.name in named(new):
        return None
    if new.how == "append":
        return Start.FIRST if _is_empty_list(before.arguments[0]) else None
    return _zero(before.arguments[0]) if new.how in ("+", "+=") else None


def _starts_with(old: Change, first: ast.expr) -> bool:
    """Whether `d[key] = first` does for a new key what the change does for a known one."""
    if old.name in named(old):
        return False
    if old.how == "append":
        return _same(first, ast.List(old.arguments, ast.Load()), may_call=True)
    return old.how in ("+", "+=") and _same(first, old.arguments[0], may_call=True)


def _dict_in(owner: ast.expr) -> str:
    match owner:
        case ast.Name(name) | ast.Call(ast.Attribute(ast.Name(name), "keys"), [], []):
            return name
    return ""


def _is_at(change: Change, name: str, key: ast.expr) -> bool:
    return change.name == name and change.key is not None and _same(change.key, key)


def _zero(node: ast.expr) -> Start | None:
    return {"0": Start.ZERO, "0.0": Start.FLOAT_ZERO}.get(repr(getattr(node, "value", None)))


def _is_empty_list(node: ast.expr) -> bool:
    return isinstance(node, ast.List) and not node.elts


def _variable(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _same(a: Any, b: Any, may_call: bool = False) -> bool:
    """Two expressions are then evaluated once. A helper that counts would show that."""
    if isinstance(a, ast.Constant) and isinstance(b, ast.Constant):
        is_number = type(a.value) in (int, float, str)
        return a.value is b.value or (is_number and repr(a.value) == repr(b.value))
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(_same(x, y, may_call) for x, y in zip(a, b, strict=True))
    if not isinstance(a, ast.AST) or type(a) is not type(b):
        return bool(a == b)
    if hasattr(a, "function") or isinstance(a, ast.NamedExpr):
        return False
    if isinstance(a, ast.Call) and not (may_call or isinstance(a.func, ast.Attribute)):
        return False
    return all(_same(getattr(a, n, None), getattr(b, n, None), may_call) for n in a._fields)
