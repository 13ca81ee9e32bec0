"""A JSON object as a Python function gets it."""

from collections.abc import Collection
from typing import Any

from keyfold.types.json_types import MOST_FIELDS, JsonType

_REQUIRED = object()


class JsonObject(dict[str, Any]):
    """It has only its own keys, but looking up a field that other records have gives None.

    >>> row = JsonObject.of({"a": 1}, fields=["a", "b"])
    >>> row, row["b"], "b" in row
    ({'a': 1}, None, False)
    """

    __slots__ = ("_fields",)
    _fields: Collection[str] | None
    """None stands for any key."""

    @classmethod
    def of(cls, own: dict[str, Any], fields: Collection[str] | None) -> "JsonObject":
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

    def copy(self) -> "JsonObject":
        return self.of(self, getattr(self, "_fields", ()))

    def __reduce__(self) -> tuple[Any, ...]:
        fields = getattr(self, "_fields", ())
        return _restored, (dict(self), fields and [name for name in fields if name not in self])


def _restored(own: dict[str, Any], fields: Collection[str] | None) -> JsonObject:
    return JsonObject.of(own, fields)


def with_missing_fields(values: list[Any], type: JsonType) -> list[Any]:
    """The values, with a `JsonObject` for each object that lacks a field, at any depth."""
    holders = {name: own for name, own in type.fields.items() if own.has_objects}
    is_open = type.map_values or len(type.fields) > MOST_FIELDS
    fields, width = (None, -1) if is_open else (type.fields, len(type.fields))
    objects = [value for value in values if value.__class__ is dict]
    if type.map_values and type.map_values.has_objects:
        _within([(each, key) for each in objects for key in each], type.map_values)
    elif is_open:
        for each in objects:
            for key in filter(holders.__contains__, each):
                _within([(each, key)], holders[key])
    else:
        for key, own in holders.items():
            _within([(each, key) for each in objects if key in each], own)
    if type.elements and type.elements.has_objects:
        lists = (value for value in values if value.__class__ is list)
        _within([(each, n) for each in lists for n in range(len(each))], type.elements)
    return [
        JsonObject.of(value, fields) if value.__class__ is dict and len(value) != width else value
        for value in values
    ]


def _within(places: list[tuple[Any, Any]], type: JsonType) -> None:
    values = with_missing_fields([holder[key] for holder, key in places], type)
    for (holder, key), value in zip(places, values, strict=True):
        holder[key] = value
