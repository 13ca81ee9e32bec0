"""Ways to group a key's values for a combiner, and how far apart two answers are."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby, starmap
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")

ROUNDING = 1e-11
"""The distance between two answers that the last digits of floats can explain."""


@dataclass(frozen=True)
class Combined:
    """One call of the combiner. Its parts are positions of values, or further calls."""

    parts: Sequence["int | Combined"]


Grouping = Sequence[int | Combined]


def to_try(count: int) -> Iterator[Grouping]:
    """The plainest first. Values stay in their order, as they do in a job."""
    every, cut = range(count), (count + 1) // 3
    first, rest = every[:cut], every[cut:]
    yield [Combined(every)]
    if count > 1:
        yield [Combined(first), Combined(rest)]
        yield [Combined(every[:-1]), Combined(every[-1:])]
        yield [*first, Combined(rest)]
        yield [Combined([Combined(first), Combined(rest)])]
        yield [Combined(every[n : n + max(count // 20, 1)]) for n in every[:: max(count // 20, 1)]]
    yield [Combined([Combined(every)])]


def described(grouping: Grouping, values: Sequence[str]) -> str:
    return listing(
        values[part] if isinstance(part, int) else f"combine({described(part.parts, values)})"
        for part in grouping
    )


def listing(texts: Iterable[str]) -> str:
    runs = ((text, len(list(same))) for text, same in groupby(texts))
    return ", ".join(
        f"{text} ({n:,} times)" if n > 3 else ", ".join([text] * n) for text, n in runs
    )


def shrunk(values: list[Any], fault: Callable[[list[Any]], T | None], found: T) -> T:
    """The fault of the fewest values that can be found quickly."""
    size, deadline = len(values) // 2, time.monotonic() + 2
    while size and time.monotonic() < deadline:
        for start in range(0, len(values), size):
            fewer = values[:start] + values[start + size :]
            if fewer and time.monotonic() < deadline and (smaller := fault(fewer)):
                values, found, size = fewer, smaller, min(size, len(fewer))
                break
        else:
            size //= 2
    return found


def numbers_in(value: Any) -> Iterator[float]:
    if isinstance(value, Real | Decimal):
        if not isinstance(value, Integral) or abs(int(value)) < 2**1000:
            yield float(value)
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from numbers_in(item)


def with_floats(value: Any, change: Callable[[float], float]) -> Any:
    if isinstance(value, float) or _is_single(value):
        return type(value)(change(float(value))) if math.isfinite(value) else value
    if type(value) is dict:
        return {name: with_floats(item, change) for name, item in value.items()}
    if type(value) in (tuple, list) or hasattr(value, "_make"):  # or a named tuple
        return getattr(value, "_make", type(value))(with_floats(item, change) for item in value)
    return value


def _is_single(value: Any) -> bool:
    return type(value).__name__ in ("float32", "float16")


def on_a_grid(values: list[Any]) -> list[Any]:
    """Nearly the same values, but with so few digits that their sums are exact in any order."""
    largest = max(filter(math.isfinite, map(abs, numbers_in(values))), default=0)
    bits = 11 if "float32" in repr(values[:1]) else 36
    step = 2.0 ** max(math.frexp(largest)[1] - bits, -1000)
    rounded: list[Any] = with_floats(values, lambda x: round(x / step) * step)
    return rounded


def distance(a: Any, b: Any) -> float:
    """The largest relative difference of their numbers, or infinity if they differ in more.

    The order of items or characters is ignored, since it may be a set's.
    """
    if isinstance(a, Real | Decimal) and isinstance(b, Real | Decimal):
        return _between_numbers(a, b)
    if isinstance(a, str) and isinstance(b, str):
        return 0 if a == b or sorted(a) == sorted(b) else _between_texts(a, b)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return _largest((a[key], b[key]) for key in a) if a.keys() == b.keys() else math.inf
    if isinstance(a, list | tuple | Set) and isinstance(b, list | tuple | Set):
        if len(a) != len(b):
            return math.inf
        as_given = _largest(zip(a, b, strict=True))
        ordered = (sorted(side, key=_place) for side in (a, b))
        return as_given and min(as_given, _largest(zip(*ordered, strict=True)))
    if type(a) is not type(b):
        return math.inf
    if hasattr(a, "tolist"):  # its == gives an array
        return distance(*(list(x) if getattr(x, "ndim", 1) else x.tolist() for x in (a, b)))
    if hasattr(a, "__dict__") or hasattr(a, "__slots__"):
        return distance(a.__getstate__(), b.__getstate__())
    return 0 if a == b else math.inf


def _largest(pairs: Iterable[tuple[Any, ...]]) -> float:
    return max(starmap(distance, pairs), default=0)


def _between_numbers(a: Any, b: Any) -> float:
    if a == b or (a != a and b != b):
        return 0
    are_whole = isinstance(a, Integral) and isinstance(b, Integral)
    if are_whole or not (math.isfinite(a) and math.isfinite(b)):
        return math.inf
    relative = abs(float(a) - float(b)) / max(abs(float(a)), abs(float(b)), 1e-300)
    return relative * (1e-8 if _is_single(a) or _is_single(b) else 1)


def _between_texts(a: str, b: str) -> float:
    first, second = (re.split(r"(-?\d+\.\d+(?:e[-+]\d+)?)", text) for text in (a, b))
    if first[::2] != second[::2]:
        return math.inf
    return _largest(zip(map(float, first[1::2]), map(float, second[1::2]), strict=True))


def _place(value: Any) -> str:
    """Sorts alike things alike."""
    if isinstance(value, list | tuple | Set):
        return str(sorted(map(_place, value)))
    return f"{value:.6g}" if isinstance(value, float) else "".join(sorted(repr(value)))
