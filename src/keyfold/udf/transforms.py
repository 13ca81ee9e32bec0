"""`map` and its kin as mappers, which compile if the user's function does.

Each record that they give is the value of a pair without a key.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from keyfold.errors import UsageError
from keyfold.plan.python_nodes import Map
from keyfold.udf.failures import InvalidOutput
from keyfold.udf.job import Job, require_function
from keyfold.wording import shown

_Function = Callable[[Any], Any]


def require_suitable(node: Map) -> None:
    require_function(role := _role(node), node.mapper, "record")
    if node.method != "flat_map" and inspect.isgeneratorfunction(node.mapper):
        advice = " To yield records, use flat_map." * (node.method == "map")
        raise UsageError(f"The {role} must return its answer, not yield it.{advice}")


def as_job(node: Map) -> Job:
    mappers = {"map": _mapping, "flat_map": _flat_mapping, "filter": _filtering}
    mapper: Any = mappers[node.method](node.mapper)
    mapper.hands_over = node.method != "filter"
    return Job(mapper, None, None, role=_role(node))


def _role(node: Map) -> str:
    return "condition" if node.method == "filter" else f"{node.method} function"


def _mapping(function: _Function) -> _Function:
    def mapper(record: Any) -> Iterator[Any]:
        yield None, function(record)

    return mapper


def _filtering(function: _Function) -> _Function:
    def mapper(record: Any) -> Iterator[Any]:
        if function(record):
            yield None, record

    return mapper


def _flat_mapping(function: _Function) -> _Function:
    def of_a_generator(record: Any) -> Iterator[Any]:
        for each in function(record):
            yield None, each

    def mapper(record: Any) -> Iterator[Any]:
        records = function(record)
        if records is not None:
            if isinstance(records, (str, dict, int, float)):
                raise _NotRecords(records)
            for each in records:
                yield None, each

    return of_a_generator if inspect.isgeneratorfunction(function) else mapper


class _NotRecords(InvalidOutput):
    """Python would loop over a text's letters or a dict's keys, which is seldom what was meant."""

    def __init__(self, returned: Any) -> None:
        problem = f"returned {shown(returned)}, which is no list of records."
        super().__init__(problem, "Return a list, or yield each. For one record each, use map.")
