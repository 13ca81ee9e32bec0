"""Dotted names, such as `user.city`, which lead into nested values."""

from collections.abc import Collection, Iterator

ANY_KEY = "*"
"""Ends the name that stands for every key of a JSON object that is used as a map: `seen.*`."""


def cuts(name: str) -> Iterator[tuple[str, str]]:
    """The ways to read it as a key and a name within that key's value, the longest key first."""
    dot = len(name)
    while (dot := name.rfind(".", 0, dot)) >= 0:
        yield name[:dot], name[dot + 1 :]


def map_holding(name: str, names: Collection[str]) -> str | None:
    """For `seen.ann`, the name `seen.*` if that is among these."""
    return next((map for start, _ in cuts(name) if (map := f"{start}.{ANY_KEY}") in names), None)


def same_key_in(other: str, name: str, map: str) -> str:
    """For `seen.ann` in the map `seen.*`, and the other map `met.*`, the name `met.ann`."""
    return other.removesuffix(ANY_KEY) + name.removeprefix(map.removesuffix(ANY_KEY))
