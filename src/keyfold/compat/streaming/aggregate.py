"""`-reducer aggregate`: a key is `Type:id`, and the type says how its values are folded."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import reduce
from itertools import islice
from operator import add

from keyfold.errors import KeyfoldError
from keyfold.wording import excerpt, first_line


def aggregated(groups: Iterable[tuple[str, Iterator[str]]], separator: str) -> Iterator[bytes]:
    lines = (_folded(key, values, separator) for key, values in groups)
    while batch := "".join(islice(lines, 10_000)):
        yield batch.encode()


def _folded(key: str, values: Iterator[str], separator: str) -> str:
    kind, colon, name = key.partition(":")
    if not (colon and kind in _FOLDS):
        raise KeyfoldError(
            f"The aggregate reducer takes keys such as LongValueSum:id, not `{excerpt(key)}`.\n"
            f"The types are {', '.join(_FOLDS)}."
        )
    try:
        return f"{name}{separator}{_FOLDS[kind](values)}\n"
    except ValueError as error:
        raise KeyfoldError(f"Can't aggregate `{excerpt(key)}`: {first_line(error)}.") from None


def _long_sum(values: Iterator[str]) -> int:
    if not -(2**63) <= (total := sum(map(int, values))) < 2**63:
        raise ValueError("the sum needs more than 64 bits")
    return total


def _histogram(values: Iterator[str]) -> str:
    """The number of values, and the least, median, most, mean and deviation of their counts."""
    seen = Counter[str]()
    for value in values:
        name, tab, count = value.rpartition("\t")
        seen[name if tab else value] += int(count) if tab else 1
    counts = sorted(seen.values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(_plain_sum((n - mean) * (n - mean) for n in counts) / len(counts))
    figures = len(counts), counts[0], counts[len(counts) // 2], counts[-1]
    return "\t".join([*map(str, figures), _as_java(mean), _as_java(deviation)])


def _plain_sum(numbers: Iterable[float]) -> float:
    """Python's `sum` makes up for rounding, from 3.12 on."""
    return reduce(add, numbers, 0.0)


def _as_java(number: float) -> str:
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN")
    if not number or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():E}".partition("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


_FOLDS: dict[str, Callable[[Iterator[str]], object]] = {
    "LongValueSum": _long_sum,
    "LongValueMax": lambda values: max(map(int, values)),
    "LongValueMin": lambda values: min(map(int, values)),
    "DoubleValueSum": lambda values: _as_java(_plain_sum(map(float, values))),
    "StringValueMax": max,
    "StringValueMin": min,
    "UniqValueCount": lambda values: len(set(values)),
    "ValueHistogram": _histogram,
}
