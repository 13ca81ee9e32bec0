"""The law of combiners: the answer is the same however the values are grouped and combined."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Combined:
    """One call of the combiner. Its parts are positions of values, or further calls."""

    parts: Sequence["int | Combined"]

    def described(self, values: Sequence[str]) -> str:
        return f"combine({described(self.parts, values)})"


Grouping = Sequence[int | Combined]


def groupings(count: int) -> Iterator[Grouping]:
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
    return ", ".join(values[p] if isinstance(p, int) else p.described(values) for p in grouping)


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
    if type(value) is float:
        return change(value) if math.isfinite(value) else value
    if type(value) is dict:
        return {name: with_floats(item, change) for name, item in value.items()}
    if type(value) in (tuple, list):
        return type(value)(with_floats(item, change) for item in value)
    return value


def on_a_grid(values: list[Any]) -> list[Any]:
    """Nearly the same values, but with so few digits that their sums are exact in any order."""
    largest = max(filter(math.isfinite, map(abs, numbers_in(values))), default=0)
    step = 2.0 ** max(math.frexp(largest)[1] - 36, -1000)
    rounded: list[Any] = with_floats(values, lambda x: round(x / step) * step)
    return rounded


def alike(a: Any, b: Any) -> bool:
    """Equal, but for rounding, and for the order of what may have come out of a set."""
    if type(a) is type(b) and type(a) in (int, str, bytes) and a == b:
        return True
    if isinstance(a, Real | Decimal) and isinstance(b, Real | Decimal):
        return _are_close(a, b)
    if isinstance(a, str) and isinstance(b, str):
        return sorted(a) == sorted(b)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(alike(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple | Set) and isinstance(b, list | tuple | Set):
        return len(a) == len(b) and (
            all(map(alike, a, b)) or all(map(alike, sorted(a, key=_place), sorted(b, key=_place)))
        )
    if type(a) is not type(b):
        return False
    if hasattr(a, "tolist"):  # its == gives an array
        return _are_close_arrays(a, b)
    if hasattr(a, "__dict__") or hasattr(a, "__slots__"):
        return alike(a.__getstate__(), b.__getstate__())
    return bool(a == b)


def _are_close(a: Any, b: Any) -> bool:
    if a == b or (a != a and b != b):
        return True
    if isinstance(a, Integral) and isinstance(b, Integral):
        return False
    single = any(getattr(x, "itemsize", 8) < 8 for x in (a, b))
    return math.isclose(a, b, rel_tol=1e-3 if single else 1e-11, abs_tol=1e-12)


def _are_close_arrays(a: Any, b: Any) -> bool:
    return alike(list(a), list(b)) if getattr(a, "ndim", 1) else alike(a.tolist(), b.tolist())


def _place(value: Any) -> str:
    """Sorts alike things alike."""
    if isinstance(value, list | tuple | Set):
        return str(sorted(map(_place, value)))
    return f"{value:.6g}" if isinstance(value, float) else "".join(sorted(repr(value)))
