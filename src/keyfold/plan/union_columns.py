"""The columns of a union: their names, and what is known of them in all of its inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from keyfold.types.columns import Columns, InRecord, Parsing

T = TypeVar("T")


def own_name(name: str, side: Columns) -> str | None:
    """How one input spells a column of the union, if it has that."""
    return side.find(name) if side.match(name) else None


def united(sides: Sequence[Columns]) -> Columns:
    """As across files, names match whatever their letter case, and come in the order first seen."""
    known = Columns(())
    for side in sides:
        known = Columns((*known.names, *(name for name in side.names if not known.match(name))))
    fields = dict.fromkeys(name for side in sides for name in side.nested)
    known = replace(known, nested=tuple(name for name in fields if name not in known.names))
    found = {
        name: [side.parsing_of(own) for side in sides if (own := own_name(name, side)) is not None]
        for name in (*known.names, *known.nested)
    }
    places = _in_records(known, [side for side in sides if side.names], found)
    # Inputs of different types meet as text, so the text of any column may spell other values.
    parsing = {
        name: _common(own)._replace(is_untyped=True, in_record=places.get(name))
        for name, own in found.items()
    }
    return replace(known, parsing=parsing, default=_common([side.default for side in sides]))


def _common(own: Sequence[Parsing]) -> Parsing:
    types = [each.type for each in own]
    return Parsing(
        type="text" if "text" in types else _agreed(types, None),
        date_format=_agreed((each.date_format for each in own), None),
        bad_records=_agreed((each.bad_records for each in own), None),
        may_be_dirty=any(each.may_be_dirty for each in own),
        null=_agreed((each.null for each in own), ()),
    )


def _agreed(values: Iterable[T], otherwise: T) -> T:
    first, *others = dict.fromkeys(values)
    return otherwise if others else first


def _in_records(
    union: Columns, sides: Sequence[Columns], found: dict[str, list[Parsing]]
) -> dict[str, InRecord]:
    """Rows of JSON Lines keep their records if all inputs hold theirs in the same way."""
    if not (sides and all(side.has_records for side in sides)):
        return {}
    from keyfold.types.json_types import merged

    places: dict[str, InRecord] = {}
    for name, own in found.items():
        theirs = [each.in_record for each in own if each.in_record]
        if not theirs:
            continue
        if len(theirs) < len(own) or len({each.type for each in own}) > 1:
            return {}
        if any(place.keys != (name,) for place in theirs):
            return {}
        # A record may still hold a field that its input didn't select.
        if theirs[0].width is None and len(theirs) < len(sides) and name in union.names:
            return {}
        has_markers = any(place.has_markers for place in theirs)
        type = merged([place.type for place in theirs])
        places[name] = theirs[0]._replace(type=type, has_markers=has_markers)
    every = [each.in_record for own in found.values() for each in own if each.in_record]
    if len({(place.side, place.width is None) for place in every}) > 1:
        return {}
    # The fields that steps have replaced, which are the same in all inputs, count in the width.
    width = sum(name in places for name in union.names) + max(map(_replaced, sides))
    if every[0].width is None:
        return places
    return {name: place._replace(width=width) for name, place in places.items()}


def _replaced(side: Columns) -> int:
    places = [place for name in side.names if (place := side.parsing_of(name).in_record)]
    return (places[0].width or len(places)) - len(places)
