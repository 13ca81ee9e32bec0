"""Dotted names, such as `user.city`, which lead into nested values."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

T = TypeVar("T")
Path = tuple[str, ...]
"""The keys that lead down to a value."""

ANY_KEY = "*"
"""Ends the name that stands for every key of a JSON object that is used as a map: `seen.*`."""
_MOST_DOTS = 8


def cuts(name: str) -> Iterator[tuple[str, str]]:
    """The ways to read it as a key and a name within that key's value, the longest key first."""
    dot = len(name)
    while (dot := name.rfind(".", 0, dot)) >= 0:
        yield name[:dot], name[dot + 1 :]


def found_at(name: str, outer: T, under: Callable[[T, str], T | None]) -> Iterator[T]:
    """What each way to read the name leads to. `under` gives what lies under one key, or None.

    >>> list(found_at("a.b", {"a": {"b": 1}, "a.b": 2}, dict.get))
    [2, 1]
    """
    if (own := under(outer, name)) is not None:
        yield own
    for key, rest in cuts(name):
        if (inner := under(outer, key)) is not None:
            yield from found_at(rest, inner, under)


def paths_of(name: str) -> list[Path] | None:
    """All ways to read it, or None if they are too many.

    >>> paths_of("a.b")
    [('a.b',), ('a', 'b')]
    """
    if name.count(".") > _MOST_DOTS:
        return None
    return list(found_at(name, Path(), lambda path, key: (*path, key)))


def map_holding(name: str, names: Collection[str]) -> str | None:
    """For `seen.ann`, the name `seen.*` if that is among these."""
    return next((map for start, _ in cuts(name) if (map := f"{start}.{ANY_KEY}") in names), None)


def same_key_in(other: str, name: str, map: str) -> str:
    """For `seen.ann` in the map `seen.*`, and the other map `met.*`, the name `met.ann`."""
    return other.removesuffix(ANY_KEY) + name.removeprefix(map.removesuffix(ANY_KEY))
