"""What outlasts a task: functions under `functools.cache`, and the variables that they use.

Each task loads its own copy of a job. A cached function that is sent by value would so start
empty every time. A process therefore keeps its first copy until the run ends, and later copies of
the job refer to that. Its variables are kept with it, since it may have set them up for the mapper
and won't be called again. All other variables start afresh in each task.

A *recipe* is the tuple that `__reduce__` gives. Those that are rewritten here are cloudpickle's,
for functions and classes.
"""

import io
import pickle
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import Any

from keyfold.pickling import Pickler, is_cached_by_value

Kept = dict[Hashable, Any]
"""A key holds the `id` of the driver's object, so it is good for one run only."""

_kept: ContextVar[Kept] = ContextVar("what the pickle that is being loaded may refer to")


def dump(value: Any) -> bytes:
    data, found = _Surveyor.survey(value)
    if not (cached := list(filter(_is_kept, found))):
        return data
    _KeepingPickler(buffer := io.BytesIO(), _Surveyor.survey(cached)[1]).dump(value)
    return buffer.getvalue()


def load(data: bytes, kept: Kept) -> Any:
    token = _kept.set(kept)
    try:
        return pickle.loads(data)
    finally:
        _kept.reset(token)


def _is_kept(value: Any) -> bool:
    """Not a method: each task has another `self`, so its cache would only grow."""
    if not is_cached_by_value(value):
        return False
    function = value.__wrapped__
    return not isinstance(function, FunctionType) or function.__code__.co_varnames[:1] != ("self",)


class _Surveyor(Pickler):
    """Notes the functions and classes that it sends by value, each with its recipe."""

    found: dict[Any, Any]

    @classmethod
    def survey(cls, value: Any) -> tuple[bytes, dict[Any, Any]]:
        surveyor = cls(buffer := io.BytesIO())
        surveyor.found = {}
        surveyor.dump(value)
        return buffer.getvalue(), surveyor.found

    def reducer_override(self, value: Any) -> Any:
        recipe = super().reducer_override(value)
        has_state = isinstance(value, FunctionType | type) and recipe is not NotImplemented
        if (has_state and len(recipe) > 2) or is_cached_by_value(value):
            self.found[value] = recipe
        return recipe


class _KeepingPickler(Pickler):
    def __init__(self, file: io.BytesIO, used: dict[Any, Any]) -> None:
        """`used` is what the cached functions refer to, at any depth."""
        super().__init__(file)
        self._used = used
        self._variables = {
            key
            for function, recipe in used.items()
            if isinstance(function, FunctionType)
            for key in _variables(function, recipe[2][1]).values()
        }

    def reducer_override(self, value: Any) -> Any:
        recipe = super().reducer_override(value)
        if _is_kept(value):
            return _first, (id(value), *recipe)
        if recipe is NotImplemented or len(recipe) < 6:
            return recipe
        make, arguments, state, _, _, fill = recipe
        if isinstance(value, FunctionType):
            keys = _variables(value, state[1])
            cells = {n: key for n, key in keys.items() if type(n) is int and key in self._variables}
            arguments = make, arguments, id(value.__globals__), cells
            state = fill, state, keys, self._variables.intersection(keys.values())
            return _make_function, arguments, state, None, None, _fill_function
        if isinstance(value, type) and value in self._used:
            return make, arguments, (fill, state, id(value)), None, None, _fill_class
        return recipe


def _variables(function: FunctionType, slots: dict[str, Any]) -> dict[str | int, Hashable]:
    """A key for each of its globals, by name, and each cell of its closure, by position."""
    names = {name: (id(function.__globals__), name) for name in slots["__globals__"]}
    return {**names, **dict(enumerate(map(id, function.__closure__ or ())))}


def _first(key: int, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return _kept.get().setdefault(key, make(*arguments))


def _make_function(
    make: Callable[..., Any], arguments: tuple[Any, ...], module: int, cells: dict[int, Hashable]
) -> Any:
    """All copies share their globals, so that each sees what a cached function assigns."""
    kept, (code, namespace, name, defaults, closure) = _kept.get(), arguments
    closure = closure and tuple(
        kept.setdefault(cells[n], cell) if n in cells else cell for n, cell in enumerate(closure)
    )
    return make(code, kept.setdefault(module, namespace), name, defaults, closure)


def _fill_function(function: FunctionType, parts: tuple[Any, ...]) -> None:
    """A kept variable is set only once."""
    fill, (attributes, slots), keys, to_keep = parts
    filled = _kept.get().setdefault("filled", set())
    done = {n for n, key in keys.items() if key in filled and (type(n) is str or key in to_keep)}
    slots["__globals__"] = {n: value for n, value in slots["__globals__"].items() if n not in done}
    cells = enumerate(slots["__closure__"] or ())
    slots["__closure__"] = [CellType() if n in done else cell for n, cell in cells]
    fill(function, (attributes, slots))
    filled.update(to_keep)


def _fill_class(kind: type, parts: tuple[Any, ...]) -> None:
    """cloudpickle gives every copy the same class, but would reset its attributes."""
    fill, state, key = parts
    if key not in (kept := _kept.get()):
        kept[key] = kind
        fill(kind, state)
