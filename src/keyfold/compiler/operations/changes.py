"""Changes of a variable, such as `+=` and `append`. Each gives the variable's new value.

In a loop that never reads the variable, they are gathered and then `folded` all at once.
"""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from keyfold.compiler import ir, layout, library
from keyfold.compiler.ir import ZEROS, At, Best, How, Start
from keyfold.compiler.operations import dicts
from keyfold.compiler.operations.folds import Folding, Values
from keyfold.compiler.operations.logic import better
from keyfold.compiler.operations.sequences import as_sequence, field_of, in_order, inner_of
from keyfold.compiler.operations.summaries import BEATS, added, extreme
from keyfold.compiler.operations.table import apply, lists, number, present
from keyfold.compiler.packing import as_element, as_lists, packed
from keyfold.compiler.paths import Path
from keyfold.compiler.refusals import LeftToPython, Refusal
from keyfold.compiler.symbols import (
    BOOL,
    INT,
    NONE,
    TEXT,
    Column,
    Dictionary,
    Restricted,
    Symbol,
    Unordered,
    holding,
    is_sized,
    items_of,
    kind_name,
    kind_of,
)
from keyfold.compiler.syntax import is_total

METHODS = {"append", "extend", "add", "update", "pop", "insert", "remove", "reverse"}
ADDING = {"+", "+=", "+= shared", "added to"}
ACCUMULATING = ADDING | {"append", "extend", "add", "update", "best", "=", "setdefault"}
NO_KEY: Any = object()

_MOST_SLOTS = 32
_OR_EQUALS = {max: operator.ge, min: operator.le}


@dataclass(frozen=True)
class Gathering(Restricted):
    """A variable whose changes are emitted."""

    first: Any
    name: str

    def refusal(self) -> Refusal:
        return Refusal("a variable is read while a loop adds to it")


def total_of(path: Path, name: str) -> Gathering:
    """An attribute of `self`."""
    if not path.has_effects:
        raise Refusal(f"`{name}` changes in a generator that is read later")
    return Gathering(path.compilation.totals[name], name)


def assigned(path: Path, variable: Gathering, value: Any) -> None:
    """The tuple around the value lets it be None."""
    path.add(ir.Emit(packed(path, holding((value,))), ir.Channel(variable.name, "last")))


def changed(
    path: Path,
    target: Any,
    how: How,
    arguments: Sequence[Any],
    key: Any = NO_KEY,
    detail: Start | Best | None = None,
) -> Any:
    if isinstance(target, Gathering | Folding):
        return _gathered(path, target, how, arguments, key, detail)
    if isinstance(detail, Start):
        return _changed_at(path, target, how, arguments[0], key, detail)
    kind, how = kind_of(target), _meant(target, how)
    match how, *arguments:
        case "+", value:
            return apply(path, operator.add, target, value)
        case "added to", value:
            return apply(path, operator.add, value, target)
        case "best", value if detail:
            if detail.none_is_empty and path.decide(apply(path, operator.is_, target, None)):
                return value
            return better(beats(detail), path, target, value)
        case "add" | "update", value if kind is set:
            return dicts.union(path, target, holding([value]) if how == "add" else value)
        case "update", value if kind is Counter and not issubclass(kind_of(value), dict):
            ones = path.call(library.paired_with, value, 1)
            return _folded_by_key(path, target, "+", Start.NONE, ones)
        case "update", value if kind is dict and dicts.a_dict(target) and dicts.a_dict(value):
            both = apply(path, operator.add, dicts.pairs_of(target), dicts.pairs_of(value))
            return apply(path, dict, both)
    if kind is list:
        return _changed_list(path, target, how, arguments)
    raise Refusal(f"`.{how}` isn't compiled for this {kind_name(target)}")


def beats(best: Best) -> Any:
    """The comparison by which a new value becomes the `min` or `max`."""
    return (_OR_EQUALS if best.new_wins_ties else BEATS)[best.function]


def _meant(target: Any, how: How) -> How:
    if not (how.startswith("+=") and issubclass(kind_of(target), list | set | dict)):
        return "+" if how.startswith("+=") else how
    if how == "+=" and kind_of(target) is list:
        return "extend"
    raise Refusal("`+=` changes an object that has another name too", "Write `x = x + y`.")


def _changed_list(path: Path, items: Any, how: How, arguments: Sequence[Any]) -> Any:
    def spliced(start: Any, stop: Any, *new: Any) -> Any:
        head, tail = (
            apply(path, operator.getitem, items, s) for s in (slice(start), slice(stop, None))
        )
        return apply(path, operator.add, apply(path, operator.add, head, holding(list(new))), tail)

    match how, *arguments:
        case "append", value:
            return apply(path, operator.add, items, holding([value]))
        case "extend", value:
            more = apply(path, list, value)
            return apply(path, operator.add, items, more) if items_of(items) else more
        case "sort", result:
            return result
        case ("reverse",):
            return apply(path, operator.getitem, items, slice(None, None, -1))
        case "insert", index, value if kind_of(index) is int:
            return spliced(index, index, value)
        case "remove", value:
            return _changed_list(path, items, "pop", [apply(path, list.index, items, value)])
        case ("pop",):
            return _changed_list(path, items, "pop", [-1])
        case ("pop", index, *new) | ("=", index, *new) if kind_of(index) is int and len(new) == (
            how == "="
        ):
            apply(path, operator.getitem, items, index)
            if not path.decide(apply(path, operator.ge, index, 0)):
                index = apply(path, operator.add, index, apply(path, len, items))
            return spliced(index, apply(path, operator.add, index, 1), *new)
    if how == "=":
        raise Refusal("assigning into a list is compiled only at an integer index")
    raise Refusal(f"`.{how}` isn't compiled for these arguments")


def _changed_at(path: Path, target: Any, how: How, value: Any, key: Any, start: Start) -> Any:
    is_fixed = is_sized(target, dict) and not isinstance(key, Symbol)
    if not (is_fixed or (kind_of(target) is list and start is Start.NONE and how != "setdefault")):
        pairs = holding([holding((key, value))])
        return _folded_by_key(path, target, _at_a_key(how, value), start, pairs)
    if is_fixed and not apply(path, operator.contains, target, key):
        if how in ADDING and start in ZEROS:
            value = apply(path, operator.add, _zero(target, start), value)
        elif how == "append" and start is Start.FIRST:
            value = holding([value])
        elif start is Start.NONE and how not in ("=", "setdefault"):
            raise LeftToPython("it raises KeyError")
    elif how == "setdefault":
        return target
    elif how != "=":
        old = apply(path, operator.getitem, target, key)
        value = changed(path, old, "+= shared" if how == "+=" else how, [value])
    if is_fixed:
        return holding(items_of(target) | {key: value})
    return _changed_list(path, target, "=", [key, value])


def _at_a_key(how: How, value: Any) -> How:
    if how in ADDING and not (
        number(value) or kind_of(value) is str or isinstance(value, Restricted)
    ):
        raise Refusal("adding at a key is compiled for numbers and text")
    return "+" if how in ADDING else how


def _gathered(
    path: Path,
    target: Any,
    how: How,
    arguments: Sequence[Any],
    key: Any,
    detail: Start | Best | At | None,
) -> Any:
    first = target.first
    if len(arguments) != 1:
        raise Refusal(f"`.{how}` isn't compiled for these arguments")
    value, are_many = arguments[0], False
    if key is NO_KEY:
        how = _meant(first, how)
        if (
            how in ("+", "extend")
            and kind_of(first) is list
            and (how == "extend" or kind_of(value) is list)
        ):
            how, are_many = "append", True
        elif how == "update" and kind_of(first) is set:
            how, are_many = "add", True
        elif how == "update" and kind_of(first) is Counter and not issubclass(kind_of(value), dict):
            value, are_many = path.call(library.paired_with, value, 1), True
            how, detail = "+", Start.NONE
        elif how == "added to" and number(first):
            how = "+"
        is_known = {"append": list, "add": set}.get(how) is kind_of(first) or how in ("+", "best")
        if not is_known:
            raise Refusal(f"this way to change the {kind_name(first)} in a loop isn't compiled")
    elif (
        how in ADDING
        and _is_a_slot(first, key)
        and (kind_of(first) is dict or detail is Start.NONE)
    ):
        present(path, value)
        how, detail = _at_a_key(how, value), At(key)
    else:
        present(path, *[value] * (how in ADDING))
        how, value = _at_a_key(how, value), holding((key, value))
    if isinstance(target, Folding):
        if are_many:
            raise target.refusal()
        return replace(target, updates=(*target.updates, (ir.Channel("", how, detail), value)))
    channel = ir.Channel(target.name, how, detail)
    items = as_sequence(path, value) if are_many else holding([value])
    items = items.items if how == "add" and isinstance(items, Unordered) else in_order(path, items)
    if lists(items):
        each = Column(path.new_name(), inner_of(items))
        path.add(*[ir.Loop(items, each, (_emit(each, channel),))] * (each.dtype != NONE))
    else:
        path.add(*[_emit(as_element(path, item), channel) for item in items_of(items)])
    return target


def _emit(value: Column, channel: ir.Channel) -> ir.Emit:
    """A total gets copies, and `mapper_final` could tell two copies from one object."""
    if is_total(channel.variable) and not layout.is_hashable(value.dtype):
        raise Refusal(f"it puts a list or dict into `{channel.variable}`", "Use a tuple.")
    return ir.Emit(value, channel)


def _is_a_slot(container: Any, key: Any) -> bool:
    if is_sized(container, list):
        return type(key) is int and 0 <= key < len(items_of(container))
    return is_sized(container, dict) and type(key) in (int, str) and key in items_of(container)


def takes_any_order(channel: ir.Channel, value: Column) -> bool:
    """A sum of integers doesn't, since the variable may start as a float."""
    return channel.how in ("add", "best") and value.dtype in (INT, BOOL, TEXT)


def folded(path: Path, first: Any, gathered: Sequence[tuple[ir.Channel, Any]]) -> Any:
    """The variable after all the changes of each channel, of which it has a list."""
    are_apart = all(isinstance(channel.detail, At) for channel, _ in gathered)
    commute = all(isinstance(items, Values) and c.how != "append" for c, items in gathered)
    if len(gathered) > 1 and not (are_apart or (commute and len({c for c, _ in gathered}) == 1)):
        raise Refusal("a loop changes one variable in several ways", "Use a variable for each.")
    for channel, items in gathered:
        first = _folded(path, first, channel, items)
    return first


def _folded(path: Path, first: Any, channel: ir.Channel, items: Any) -> Any:
    match channel.how, channel.detail:
        case _, At(key):
            total = added(path, items, apply(path, operator.getitem, first, key))
            return _changed_at(path, first, "=", total, key, Start.NONE)
        case _, Start() as start:
            return _folded_by_key(path, first, channel.how, start, in_order(path, items))
        case _, Best() as best:
            if best.new_wins_ties and not isinstance(items, Values | Unordered):
                items = apply(path, reversed, items).items
            if not isinstance(items, Values) and not path.decide(apply(path, bool, items)):
                return first
            return changed(path, first, "best", [extreme(best.function, path, items)], detail=best)
        case "last", _:
            if not path.decide(apply(path, bool, items := in_order(path, items))):
                return first
            return items_of(apply(path, operator.getitem, items, -1))[0]
        case "+", _:
            return added(path, items, first)
    return changed(path, first, "update" if channel.how == "add" else "extend", [items])


def _zero(table: Any, start: Start) -> Any:
    """None if a new key starts with its first value."""
    if start is not Start.NONE:
        return ZEROS.get(start)
    if kind_of(table) is Counter or getattr(table, "factory", None) in (int, float):
        return (table.factory or int)()
    raise Refusal("adding at a key that may be absent isn't compiled", "Use `d.get(key, 0) + x`.")


def _folded_by_key(path: Path, table: Any, how: How, start: Start, pairs: Any) -> Any:
    if how == "+" and start is Start.NONE and is_sized(table, list, dict):
        return _added_to_slots(path, table, pairs)
    if not dicts.a_dict(table):
        raise Refusal(f"changing an item of this {kind_name(table)} isn't compiled")
    old, pairs = dicts.pairs_of(table), as_lists(path, pairs)
    both = apply(path, operator.add, old, pairs)
    if how in ("=", "setdefault"):
        items = dicts.by_key(path, both, "last" if how == "=" else "first")
    elif how == "append":
        if items_of(old) or not (start is Start.FIRST or getattr(table, "factory", None) is list):
            raise Refusal("appending at a key is compiled for one loop, into an empty dict")
        items = dicts.by_key(path, pairs, "all")
    else:
        zero, inner = _zero(table, start), inner_of(both)
        if items_of(old) and not (type(zero) is not float and inner.fields[-1].dtype == INT):
            raise Refusal("adding at keys in several places is compiled for integers")
        items = path.call(library.totals, dicts.by_key(path, both, "all"), zero)
    return replace(table, items=items) if isinstance(table, Dictionary) else Dictionary(items)


def _added_to_slots(path: Path, table: Any, pairs: Any) -> Any:
    slots = items_of(table)
    keys = list(slots if isinstance(slots, dict) else range(len(slots)))
    if len(keys) > _MOST_SLOTS:
        raise Refusal(f"adding at an index is compiled for up to {_MOST_SLOTS} items")
    pairs = as_lists(path, pairs)
    if isinstance(slots, list) and inner_of(field_of(path, pairs, 0)) != INT:
        raise LeftToPython("an index is no integer")
    own = [path.call(library.values_at, pairs, key) for key in keys]
    count = added(path, holding([apply(path, len, each) for each in own]), 0)
    is_whole = apply(path, operator.eq, count, apply(path, len, pairs))
    path.guard_true(packed(path, is_whole), "an index is negative, or a key is absent")
    totals = [added(path, each, slots[key]) for key, each in zip(keys, own, strict=True)]
    return holding(dict(zip(keys, totals, strict=True)) if isinstance(slots, dict) else totals)
