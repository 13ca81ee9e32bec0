"""JSON through the native kernel, which proves each line valid in the pass that reads it.

Each function gives None if the kernel is off, or declines.
"""

from collections.abc import Sequence
from functools import cache
from types import NoneType
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from keyfold import kernel
from keyfold.types.dotted import Path
from keyfold.types.json_types import MOST_FIELDS, JsonType, Scalar, plain_type

if TYPE_CHECKING:
    from keyfold._kernel import JsonScanner

KINDS = (NoneType, bool, int, float, str, list, dict)
"""In the order of the kernel's bits."""


class Shape(NamedTuple):
    """How values become a column. `kernel/src/json/column.rs` has the forms."""

    form: str
    takes: int
    inner: object = None

    @classmethod
    def of(cls, form: str, *kinds: type, inner: object = None) -> "Shape":
        """A null is a missing value, unless it is among the kinds."""
        return cls(form, sum(1 << KINDS.index(kind) for kind in kinds), inner)


Wanted = tuple[Sequence[Path], Shape]
"""Of the paths, the first that leads to more than a null counts."""

AS_WRITTEN = Shape.of("written", *KINDS)
OF_RUNG = {
    Scalar.BOOLEAN: Shape.of("boolean", bool),
    Scalar.INTEGER: Shape.of("integer", int),
    Scalar.FLOAT: Shape.of("float", int, float),
    Scalar.TEXT: Shape.of("text", bool, str, list, dict),
    Scalar.UNTYPED: Shape.of("text", bool, int, float, str, list, dict),
}


class Passed(NamedTuple):
    """The lines at the start of a chunk that the kernel went through."""

    lines: int
    size: int
    odd: list[tuple[int, bytes]]
    """Those in which it found no record, with their numbers. They are blank, bad or unusual."""


def shape_of(dtype: pl.DataType) -> Shape | None:
    """For a `JsonType.dtype` other than that of Python's objects."""
    if isinstance(dtype, pl.List):
        inner = shape_of(pl.Schema({"": dtype.inner})[""])
        return inner and Shape.of("list", list, inner=inner)
    if isinstance(dtype, pl.Struct):
        fields = {name: shape_of(own) for name, own in pl.Schema(dtype.to_schema()).items()}
        if not all(fields.values()) or "\0" in "".join(fields):  # Arrow's names end at a NUL
            return None
        return Shape.of("struct", dict, inner=list(fields.items()))
    return next((OF_RUNG[rung] for rung in reversed(OF_RUNG) if rung.dtype == dtype), None)


def scan(data: bytes, wanted: Sequence[Wanted], most: int) -> tuple[Passed, list[pl.Series]] | None:
    """A row for each of the first records. Every value must fit its shape."""
    if kernel.is_on() and (found := _scanner(wanted).scan(data, most)):
        return Passed(*found[0]), list(map(pl.Series, found[1]))
    return None


def scan_each_line(data: bytes, wanted: Sequence[Wanted]) -> list[pl.Series] | None:
    """A value that doesn't fit is null. So are all those of a line that is no standard object."""
    if kernel.is_on() and (columns := _scanner(wanted).scan_each_line(data)):
        return list(map(pl.Series, columns))
    return None


def survey(data: bytes) -> tuple[Passed, JsonType] | None:
    if not kernel.is_on():
        return None
    from keyfold._kernel import survey_json

    found = survey_json(data, MOST_FIELDS, _type)
    return found and (Passed(*found[0]), found[1])


def _scanner(wanted: Sequence[Wanted]) -> "JsonScanner":
    from keyfold._kernel import JsonScanner

    return JsonScanner(wanted)


def _type(
    bits: int,
    largest: int,
    fields: list[tuple[str, JsonType]],
    map_values: JsonType | None,
    elements: JsonType | None,
    objects: int,
    entries: int,
) -> JsonType:
    plain = plain_type(_kinds(bits), largest)
    if not (objects or elements):
        return plain
    parts = dict(fields), map_values, elements
    return JsonType(plain.kinds, plain.limits_passed, *parts, objects, entries)


@cache
def _kinds(bits: int) -> frozenset[type]:
    return frozenset(kind for bit, kind in enumerate(KINDS) if bits >> bit & 1) - {NoneType}
