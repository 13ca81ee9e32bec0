"""A JSON object as a Python function gets it."""

from collections.abc import Collection
from typing import Any

from keyfold.types.json_types import MOST_FIELDS, JsonType

_REQUIRED = object()


class SparseObject(dict[str, Any]):
    """It has only its own keys, but looking up a field that other records have gives None.

    >>> row = SparseObject.of({"a": 1}, fields=["a", "b"])
    >>> row, row["b"], "b" in row
    ({'a': 1}, None, False)
    """

    __slots__ = ("_fields",)
    _fields: Collection[str] | None
    """None stands for any key."""

    @classmethod
    def of(cls, own: dict[str, Any], fields: Collection[str] | None) -> "SparseObject":
        new = cls(own)
        new._fields = fields
        return new

    def __missing__(self, key: str) -> None:
        if (fields := getattr(self, "_fields", ())) is not None and key not in fields:
            raise KeyError(key)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def pop(self, key: str, default: Any = _REQUIRED) -> Any:
        return super().pop(key, self[key] if default is _REQUIRED else default)

    def copy(self) -> "SparseObject":
        return self.of(self, getattr(self, "_fields", ()))

    def __or__(self, other: Any) -> Any:
        new = self.copy()
        new.update(other)
        return new

    def __reduce__(self) -> tuple[Any, ...]:
        fields = getattr(self, "_fields", ())
        return _restored, (dict(self), fields and [name for name in fields if name not in self])


def _restored(own: dict[str, Any], fields: Collection[str] | None) -> SparseObject:
    return SparseObject.of(own, fields)


def with_missing_fields(value: Any, type: JsonType) -> Any:
    """The value, with a `SparseObject` for each object that lacks a field, at any depth."""
    if isinstance(value, list) and type.elements and type.elements.has_objects:
        return [with_missing_fields(each, type.elements) for each in value]
    if not isinstance(value, dict):
        return value
    if type.map_values:
        if type.map_values.has_objects:
            value = {key: with_missing_fields(each, type.map_values) for key, each in value.items()}
        return SparseObject.of(value, None)
    for key in type.fields_with_objects.intersection(value):
        value[key] = with_missing_fields(value[key], type.fields[key])
    if len(value) == len(type.fields):
        return value
    return SparseObject.of(value, type.fields if len(type.fields) <= MOST_FIELDS else None)
