"""Advice for an exception which shows that a function expects another kind of argument."""

import dis
from collections.abc import Iterable
from types import FrameType
from typing import Any

from keyfold.errors import no_such_column

_ROW = "The function gets a dict for each row of a table."


def on_a_record(error: BaseException, record: Any) -> str:
    """It is empty if the record itself may be at fault."""
    if isinstance(error, AttributeError) and error.obj is record and error.name:
        return _on_an_attribute(error.name, record)
    if not (isinstance(error, KeyError | TypeError) and _was_indexed(record, error)):
        return ""
    if isinstance(record, dict) and isinstance(error, KeyError):
        if isinstance(name := error.args[0], str):
            return no_such_column(name, list(map(str, record)))
        return f"{_ROW} Look its values up by name, as in {_example(record)}."
    if isinstance(record, str):
        return "The function gets a line of text. For rows, read it with --from csv or --pattern."
    return _on_a_tuple(record)


def on_values(error: BaseException, values: Iterable[Any]) -> str:
    """For a combiner or a reducer."""
    if not (isinstance(error, TypeError) and type(iter(values)).__name__ in str(error)):
        return ""
    return (
        "The function gets a key and an iterator over all its values, not two values. "
        "For len() or an index, first write `values = list(values)`."
    )


def _on_an_attribute(name: str, record: Any) -> str:
    if not isinstance(record, dict):
        return _on_a_tuple(record)
    if hasattr(str, name) and name not in record:
        return f"{_ROW} For lines of text, add --from text."
    return f"{_ROW} Look its values up by name, as in {_example(record, name)}."


def _on_a_tuple(record: Any) -> str:
    if type(record) is not tuple or len(record) != 2:
        return ""
    return "The function gets a (key, value) pair. Unpack it: `key, value = record`."


def _example(row: dict[Any, Any], name: str = "") -> str:
    return f"row[{name if name in row else next(iter(row), 'name')!r}]"


def _was_indexed(record: Any, error: BaseException) -> bool:
    """Whether the error came from `variable[index]`, with the record in the variable.

    An index in a local variable doesn't count: it may have come from this record.
    """
    link = error.__traceback__
    while link and _variable_indexed_at(link.tb_frame, link.tb_lasti) is not record:
        link = link.tb_next
    return link is not None


def _variable_indexed_at(frame: FrameType, offset: int) -> Any:
    before = [each for each in dis.get_instructions(frame.f_code) if each.offset <= offset]
    if len(before) < 3 or not (before[-1].opname == "BINARY_SUBSCR" or before[-1].argrepr == "[]"):
        return None
    variable, index = before[-3:-1]
    is_fixed = index.opname in ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_DEREF")
    # From Python 3.13, one instruction may name two variables.
    name = variable.argval[-1] if isinstance(variable.argval, tuple) else variable.argval
    return frame.f_locals.get(name) if is_fixed and isinstance(name, str) else None
