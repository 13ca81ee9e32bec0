"""Telling that records add nothing to a type, five times as fast as finding their own type."""

from collections import deque
from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Annotated, Any

import msgspec

from keyfold.types.json_types import EXACT_IN_A_FLOAT, JsonType

_MOST_FIELDS = 100
_SMALL = Annotated[int, msgspec.Meta(gt=-EXACT_IN_A_FLOAT, lt=EXACT_IN_A_FLOAT)]
_NO_INTEGER = Annotated[int, msgspec.Meta(gt=0, lt=0)]
"""Without it, msgspec would take a whole number for a float."""


def all_fit(type: JsonType) -> Callable[[list[bytes]], bool]:
    """Whether lines are surely valid, and hold no key or kind of value that the type lacks."""
    try:
        decode = msgspec.json.Decoder(_object(type)).decode
    except ValueError:  # also msgspec's, for a key with a quote or a backslash
        return lambda lines: False

    def fit(lines: list[bytes]) -> bool:
        try:
            deque(map(decode, lines), maxlen=0)
        except (msgspec.DecodeError, UnicodeError):
            return False
        return True

    return fit


def _object(type: JsonType) -> Any:
    if type.map_values or type.width > _MOST_FIELDS:
        raise ValueError("Such records seldom have the same keys.")
    keys = {f"field{number}": key for number, key in enumerate(type.fields)}
    fields = [(name, _value(type.fields[key]), None) for name, key in keys.items()]
    return msgspec.defstruct("Shape", fields, rename=keys, forbid_unknown_fields=True, gc=False)


def _value(type: JsonType) -> Any:
    kinds: list[Any] = [*(type.kinds & {bool, float, str})]
    if type.kinds & {int, float}:
        kinds.append(_SMALL if int in type.kinds else _NO_INTEGER)
    if dict in type.kinds:
        kinds.append(_object(type))
    if type.elements:
        if type.elements.has_objects:
            raise ValueError("The objects in lists must be counted.")
        kinds.append(list[_value(type.elements)])  # type: ignore[misc]
    return reduce(or_, kinds, None.__class__)
