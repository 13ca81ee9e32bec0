"""What a JSON field holds in all records together, and the column that its values make."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from itertools import chain, repeat
from operator import is_not
from types import NoneType
from typing import Any

import polars as pl

from keyfold.types.dotted import ANY_KEY, cuts, found_at
from keyfold.types.objects import OBJECTS, null_where_none, pickled, to_json

MOST_FIELDS = 1000
"""Nested objects with more keys than this between them are maps, whose keys aren't kept."""

CELLS_IN_A_BATCH = 4_000_000
"""A field that one record has is a cell in every row."""

_LIMITS = (2**53, 2**63, 10**38)
"""What a float holds exactly, and then what each type of integer holds."""
_NUMBERS, _NESTED = frozenset({int, float}), frozenset({list, dict})
_DTYPES = (pl.Boolean(), pl.Int64(), pl.Int128(), pl.Float64(), pl.String(), pl.String())


class Scalar(IntEnum):
    """The ladder of types for a field that is no list or object throughout."""

    BOOLEAN, INTEGER, WIDE_INTEGER, FLOAT, TEXT = range(5)
    UNTYPED = 5
    """Numbers among text, or huge ones among fractions. They are typed as a CSV column is."""

    @property
    def dtype(self) -> pl.DataType:
        return _DTYPES[self]

    def column(self, values: Sequence[Any]) -> pl.Series:
        if self >= Scalar.TEXT and not set(map(type, values)) <= {str, NoneType}:
            values = list(map(_as_text, values))
        return pl.Series(values, dtype=self.dtype)


@dataclass(frozen=True)
class JsonType:
    kinds: frozenset[type] = frozenset()
    """The Python types of the values that aren't null."""
    limits_passed: int = 0
    fields: Mapping[str, "JsonType"] = field(default_factory=dict)
    """Of its objects, in the order in which they first appear."""
    map_values: "JsonType | None" = None
    """In place of the fields, if its objects are maps."""
    elements: "JsonType | None" = None
    objects: int = field(default=0, compare=False)
    entries: int = field(default=0, compare=False)
    """How many objects it has, and keys in those."""

    def __fingerprint__(self) -> object:
        parts = self.fields, self.map_values, self.elements, self._has_sparse_elements
        return self.kinds, self.limits_passed, *parts

    def scalar(self, least: Scalar = Scalar.BOOLEAN) -> Scalar:
        """The first rung that holds all values, from `least` up."""
        are_whole = self.kinds <= {int}
        fits = (
            self.kinds <= {bool},
            are_whole and self.limits_passed < 2,
            are_whole and self.limits_passed < 3,
            self.kinds <= _NUMBERS and not self.limits_passed,
            not self.kinds & _NUMBERS,
            True,
        )
        return Scalar(fits.index(True, least))

    @cached_property
    def rung(self) -> Scalar | None:
        """None for a field of only lists, or of only objects."""
        if len(self.kinds) == 1 and self.kinds <= _NESTED:
            return None
        return self.scalar() if self.kinds else Scalar.TEXT

    @property
    def may_be_numbers(self) -> bool:
        """Whether it holds numbers and text, and nothing else."""
        return self.kinds - _NUMBERS == {str} and bool(self.kinds & _NUMBERS)

    @cached_property
    def has_objects(self) -> bool:
        return dict in self.kinds or bool(self.elements and self.elements.has_objects)

    @cached_property
    def fields_with_objects(self) -> frozenset[str]:
        return frozenset(name for name, own in self.fields.items() if own.has_objects)

    @cached_property
    def width(self) -> int:
        """How many values a row of its column takes."""
        parts = [*self.fields.values(), *filter(None, [self.elements])]
        return sum(part.width for part in parts) or 1

    @cached_property
    def _values(self) -> int:
        """How many its objects hold, at any depth."""
        parts = [*self.fields.values(), *filter(None, [self.elements])]
        return self.entries + sum(part._values for part in parts)

    @property
    def _has_sparse_elements(self) -> bool:
        """As structs, the objects in its lists would be a great many cells, nearly all empty."""
        cells = self.elements.objects * self.elements.width if self.elements else 0
        return cells > CELLS_IN_A_BATCH and cells > 100 * self._values

    @cached_property
    def dtype(self) -> pl.DataType:
        """Lists of mixed values, and maps, have none but that of Python's objects."""
        if (rung := self.rung) is not None:
            return rung.dtype
        if self.map_values or self.width > MOST_FIELDS or self._has_sparse_elements:
            return OBJECTS
        if self.elements:
            kinds, inner = self.elements.kinds, self.elements.dtype
            is_mixed = len(kinds) > 1 and (kinds != _NUMBERS or inner == pl.String)
            return OBJECTS if is_mixed or inner == OBJECTS else pl.List(inner)
        dtypes = {name: own.dtype for name, own in self.fields.items()}
        if OBJECTS in dtypes.values():
            return OBJECTS
        return pl.Struct(dtypes) if dtypes else pl.String()

    def column(self, values: Sequence[Any]) -> pl.Series:
        if self.dtype == OBJECTS:
            return pickled(values)
        if not self.dtype.is_nested():
            return (Scalar.TEXT if self.rung is None else self.rung).column(values)
        if not values:
            return pl.Series(dtype=self.dtype)
        if self.elements:
            lengths = pl.Series([len(value or ()) for value in values], dtype=pl.Int64)
            every = self.elements.column(list(chain.from_iterable(filter(None, values)))).implode()
            lists = pl.lit(every).list.slice(pl.lit(lengths.cum_sum() - lengths), pl.lit(lengths))
            return null_where_none(pl.select(lists).to_series(), values)
        objects = [value or {} for value in values]
        fields = {name: own.column(_of_each(objects, name)) for name, own in self.fields.items()}
        return null_where_none(pl.DataFrame(fields).to_struct(), values)

    def at(self, *names: str) -> "JsonType":
        """That of the field with these dotted names, however the records spell them."""
        if len(names) == 1 and "." not in names[0] and (own := self._under(names[0])):
            return own
        found = [own for name in names for own in found_at(name, self, JsonType._under)]
        return found[0] if len(found) == 1 else merged(found)

    def _under(self, key: str) -> "JsonType | None":
        return self.map_values or self.fields.get(key)

    def has_a_map_above(self, name: str) -> bool:
        inner = ((self.fields[start], rest) for start, rest in cuts(name) if start in self.fields)
        return bool(self.map_values) or any(own.has_a_map_above(rest) for own, rest in inner)

    def names_within(self) -> Iterator[str]:
        """The dotted names of its objects' fields, at every depth."""
        if self.map_values or (self.fields and self.width > MOST_FIELDS):
            yield ANY_KEY
            return
        for name, own in self.fields.items():
            yield name
            yield from (f"{name}.{inner}" for inner in own.names_within())


def type_of(values: Sequence[Any], nested: bool = True) -> JsonType:
    """Unless they are `nested`, they are records, whose keys are all kept."""
    all_kinds = frozenset(map(type, values))

    def only(kind: type) -> Sequence[Any]:
        if kind not in all_kinds or len(all_kinds) == 1:
            return values if kind in all_kinds else ()
        return [value for value in values if type(value) is kind]

    whole = only(int)
    plain = plain_type(all_kinds - {NoneType}, max(max(whole), -min(whole)) if whole else 0)
    if not all_kinds & _NESTED:
        return plain
    items = _by_key(objects := only(dict))
    is_map = nested and len(items) > MOST_FIELDS
    return JsonType(
        plain.kinds,
        plain.limits_passed,
        {} if is_map else {name: type_of(own) for name, own in items.items()},
        type_of(list(chain.from_iterable(items.values()))) if is_map else None,
        type_of(list(chain.from_iterable(only(list)))) if list in all_kinds else None,
        len(objects),
        sum(map(len, objects)),
    )


def plain_type(kinds: frozenset[type], largest: int) -> JsonType:
    """Without what lists and objects hold. `largest` is the magnitude of the whole numbers."""
    return _plain(kinds, bisect_right(_LIMITS, largest))


@cache
def _plain(kinds: frozenset[type], limits_passed: int) -> JsonType:
    """There are few of these, and many fields share each."""
    return JsonType(kinds, limits_passed)


def _by_key(objects: Sequence[dict[str, Any]]) -> Mapping[str, list[Any]]:
    """Going through the keys is several times as fast, as long as most objects have them."""
    keys = dict.fromkeys(chain.from_iterable(objects))
    if len(keys) * len(objects) <= 4 * sum(map(len, objects)):
        return {key: _of_each(objects, key) for key in keys}
    found = defaultdict[str, list[Any]](list)
    for key, value in chain.from_iterable(map(dict.items, objects)):
        found[key].append(value)
    return found


def _of_each(objects: Sequence[dict[str, Any]], key: str) -> list[Any]:
    return list(map(dict.get, objects, repeat(key)))


def merged(types: Iterable[JsonType], nested: bool = True) -> JsonType:
    """What `type_of` would give for all their values at once."""
    if len(types := list({id(each): each for each in types}.values())) == 1:
        return types[0]
    fields = defaultdict[str, list[JsonType]](list)
    for name, own in chain.from_iterable(each.fields.items() for each in types):
        fields[name].append(own)
    maps = [each.map_values for each in types if each.map_values]
    elements = [each.elements for each in types if each.elements]
    is_map = maps or (nested and len(fields) > MOST_FIELDS)
    return JsonType(
        frozenset().union(*(each.kinds for each in types)),
        max((each.limits_passed for each in types), default=0),
        {} if is_map else {name: merged(own) for name, own in fields.items()},
        merged(chain(maps, *fields.values())) if is_map else None,
        merged(elements) if elements else None,
        sum(each.objects for each in types),
        sum(each.entries for each in types),
    )


def values_at(objects: Sequence[Any], name: str) -> Sequence[Any]:
    """Both `{"a.b": 1}` and `{"a": {"b": 1}}` answer to `a.b`. In one record, the first wins."""
    found, *others = [*found_at(name, objects, _values_under)] or [[None] * len(objects)]
    for other in others:
        found = [b if a is None else a for a, b in zip(found, other, strict=True)]
    return found


def _values_under(values: Sequence[Any], key: str) -> list[Any] | None:
    try:
        found = _of_each(values, key)
    except TypeError:  # some are no objects
        found = [each.get(key) if type(each) is dict else None for each in values]
    return found if any(map(is_not, found, repeat(None))) else None


def _as_text(value: Any) -> str | None:
    return value if value is None or type(value) is str else to_json(value)
