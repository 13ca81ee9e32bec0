"""What users' functions yield: checked to be pairs, and taken as it is at that moment."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import AbstractContextManager, nullcontext
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from keyfold.udf.failures import InvalidOutput, reporting
from keyfold.wording import shown

Pair = tuple[Any, Any]
Emit = Callable[..., Iterable[Any]]

FEW_CALLS = 20_000
"""So many calls of Python aren't worth a worker process."""

_IMMUTABLE: frozenset[type] = frozenset(
    {int, float, str, bool, bytes, type(None), date, datetime, time, timedelta, Decimal, frozenset}
)
_HOW_TO_EMIT = "Write `yield key, value`, or return a list of such pairs."


class PairStream(NamedTuple):
    """What some calls of a function emit. The calls are made as the pairs are taken."""

    pairs: Iterable[Any]
    errors: AbstractContextManager[Any] = nullcontext()
    """Pairs are taken inside it. It names the function and its input in what is raised."""


def calling(name: str, emit: Emit, subject: str) -> PairStream:
    """One call without arguments, as of a hook that starts or ends a task."""

    def pairs() -> Iterator[Any]:
        yield from emit()

    return PairStream(pairs(), reporting(name, lambda: subject))


def _pairs_only(result: Any) -> Iterable[Any]:
    if isinstance(result, Iterable) and not isinstance(result, tuple | str | bytes | Mapping | Set):
        return result
    kind = "bare tuple" if isinstance(result, tuple) else f"single {type(result).__name__}"
    raise InvalidOutput(f"returned a {kind}, not pairs: {shown(result)}", _HOW_TO_EMIT)


def emitting(
    function: Callable[..., Any], otherwise: Callable[[Any], Iterable[Any]] = _pairs_only
) -> Emit:
    """The function, sure to return an iterable. `otherwise` gets what is no list and not None."""
    if inspect.isgeneratorfunction(function):
        return function

    def checked(*arguments: Any) -> Iterable[Any]:
        try:
            result = function(*arguments)
        except StopIteration as error:  # it would quietly end the loop over the records
            raise RuntimeError("next() was called on an exhausted iterator") from error
        return result if type(result) is list else () if result is None else otherwise(result)

    return checked


def as_pair(emitted: Any) -> Pair:
    if type(emitted) is tuple and len(emitted) == 2:
        return emitted
    if not isinstance(emitted, tuple | list) or len(emitted) != 2:
        raise InvalidOutput(
            f"yielded {shown(emitted)}, which is no (key, value) pair.", _HOW_TO_EMIT
        )
    return emitted[0], emitted[1]


def snapshot(value: Any) -> Any:
    """A copy of whatever the function could still change."""
    try:
        return value if type(value) in _IMMUTABLE else _copied(value)
    except RecursionError:  # it contains itself
        return copy.deepcopy(value)


def _copied(value: Any) -> Any:
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if kind is list or kind is tuple:
        return kind([item if type(item) in _IMMUTABLE else _copied(item) for item in value])
    if kind is dict:
        return {k: item if type(item) in _IMMUTABLE else _copied(item) for k, item in value.items()}
    if kind is set:
        return value.copy()
    if isinstance(value, Iterator):
        raise InvalidOutput(f"yielded an iterator: {shown(value)}", "Make a list of it first.")
    try:
        return copy.deepcopy(value)
    except TypeError as error:
        problem = f"yielded {shown(value)}: {error}."
        raise InvalidOutput(problem, "A value must be picklable.") from None
