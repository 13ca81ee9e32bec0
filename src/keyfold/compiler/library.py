"""Parts of Python's library, written in the Python that compiles. Nothing calls them as Python.

A function that indexes its argument gets a list.
"""

from collections.abc import Iterator
from typing import Any


def mapped(function: Any, items: Any) -> Iterator[Any]:
    for item in items:
        yield function(item)


def mapped_in_pairs(function: Any, pairs: Any) -> Iterator[Any]:
    for first, second in pairs:
        yield function(first, second)


def filtered(function: Any, items: Any) -> Iterator[Any]:
    for item in items:
        if function(item):
            yield item


def results_of(function: Any, items: Any) -> Any:
    return [function(item) for item in items]


def column_of(rows: Any, index: Any) -> Any:
    return [row[index] for row in rows]


def reduced(function: Any, items: Any, result: Any) -> Any:
    for item in items:
        result = function(result, item)
    return result


def compensated_sum(items: Any, total: Any) -> Any:
    """`sum` from Python 3.12, which adds what each addition lost at the end."""
    lost = 0.0
    for item in items:
        new = total + item
        part = new - total
        lost = lost + ((total - (new - part)) + (item - part))
        total = new
    return total + lost


def count(items: Any, value: Any) -> Any:
    return sum([item == value for item in items])


def chained(parts: Any) -> Iterator[Any]:
    for part in parts:
        yield from part


def product(firsts: Any, seconds: Any) -> Iterator[Any]:
    for first in firsts:
        for second in seconds:
            yield first, second


def pairs(items: Any) -> Iterator[Any]:
    for at, first in enumerate(items, 1):
        for second in items[at:]:
            yield first, second


def triples(items: Any) -> Iterator[Any]:
    for at, first in enumerate(items, 1):
        for then, second in enumerate(items[at:], at + 1):
            for third in items[then:]:
                yield first, second, third


def ordered_pairs(items: Any) -> Iterator[Any]:
    for at, first in enumerate(items):
        for then, second in enumerate(items):
            if at != then:
                yield first, second


def among(items: Any, others: Any, wanted: Any) -> Any:
    return [item for item in items if (item in others) == wanted]


def paired_with(items: Any, value: Any) -> Any:
    return [(item, value) for item in items]


def values_at(pairs: Any, wanted: Any) -> Any:
    return [value for key, value in pairs if key == wanted]


def totals(groups: Any, start: Any) -> Any:
    """Without a start, each key's total starts with its first value."""
    results = []
    for key, values in groups:
        total = values[0] if start is None else start
        for value in values[1:] if start is None else values:
            total = total + value
        results.append((key, total))
    return results
