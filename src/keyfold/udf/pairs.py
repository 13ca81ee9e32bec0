"""What users' functions yield: checked to be pairs, and taken as it is at that moment."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from typing import Any

from keyfold.runtime.context import Context
from keyfold.udf.blame import Feed, Mistake, shown

Pair = tuple[Any, Any]

IMMUTABLE = frozenset(
    {int, float, str, bool, bytes, type(None), date, datetime, time, timedelta, Decimal, frozenset}
)
_HOW_TO_EMIT = "Write `yield key, value`, or return a list of such pairs."


def emitting(function: Callable[..., Any]) -> Callable[..., Iterable[Any]]:
    """The function, sure to return something that can be iterated for pairs."""
    if inspect.isgeneratorfunction(function):
        return function

    def checked(*arguments: Any) -> Iterable[Any]:
        try:
            result = function(*arguments)
        except StopIteration as error:  # it would quietly end the loop over the records
            raise RuntimeError("next() was called on an exhausted iterator") from error
        if type(result) is list:
            return result
        if result is None:
            return ()
        if isinstance(result, tuple | str | bytes | Mapping | Set) or not isinstance(
            result, Iterable
        ):
            kind = "bare tuple" if isinstance(result, tuple) else type(result).__name__
            raise Mistake(f"returned a {kind}, not pairs: {shown(result)}", _HOW_TO_EMIT)
        return result

    return checked


def as_pair(emitted: Any) -> Pair:
    if not isinstance(emitted, tuple | list) or len(emitted) != 2:
        raise Mistake(f"yielded {shown(emitted)}, which is no (key, value) pair.", _HOW_TO_EMIT)
    return emitted[0], emitted[1]


def taken(value: Any) -> Any:
    """A copy of whatever the function could still change."""
    try:
        return _copied(value)
    except RecursionError:  # it contains itself
        return copy.deepcopy(value)


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is list or kind is tuple:
        return kind([item if type(item) in IMMUTABLE else _copied(item) for item in value])
    if kind is dict:
        return {k: item if type(item) in IMMUTABLE else _copied(item) for k, item in value.items()}
    if kind is set:
        return value.copy()
    if isinstance(value, Iterator):
        raise Mistake(f"yielded an iterator: {shown(value)}", "Make a list of it first.")
    try:
        return copy.deepcopy(value)
    except TypeError as error:
        raise Mistake(f"yielded {shown(value)}: {error}.", "A value must be picklable.") from None


def listed(emitted: Iterable[Any]) -> list[Pair]:
    pairs = []
    for pair in emitted:
        if type(pair) is not tuple or len(pair) != 2:
            pair = as_pair(pair)
        plain = type(pair[0]) in IMMUTABLE and type(pair[1]) in IMMUTABLE
        pairs.append(pair if plain else taken(pair))
    return pairs


def mapped(mapper: Callable[..., Any], feed: Feed, context: Context) -> Iterator[Any]:
    emit = emitting(mapper)
    if context.skips:  # a record gives all its pairs or none
        whole = feed.skipping_bad_records(
            lambda record: listed(emit(record)), context, list[Pair]()
        )
        return chain.from_iterable(map(whole, feed.records))
    return chain.from_iterable(map(emit, feed.records))
