"""The names of a table's columns, and what is known of their types before any is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Literal

from keyfold.errors import KeyfoldError, NoSuchColumn, printable
from keyfold.types.views import Form, View


def folded(name: str) -> str:
    return name.strip().casefold()


def matching(name: str, names: Collection[str]) -> list[str]:
    """An exact name wins. Otherwise letter case and surrounding spaces don't matter."""
    return [name] if name in names else [known for known in names if folded(known) == folded(name)]


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    nested: tuple[str, ...] = ()
    """Fields such as `user.city`, which can be named but aren't columns of their own."""
    text: frozenset[str] = frozenset()
    """Those that the user declared to be text."""

    def match(self, name: str) -> list[str]:
        return matching(name, self.names) or matching(name, self.nested)

    def find(self, name: str) -> str:
        found = self.match(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise KeyfoldError(f"{name!r} could be {' or '.join(map(repr, found))}. Spell one out.")
        if not self.names:  # a file without a header or a record has no rows of any column
            return name
        known = printable(", ".join(self.names + self.nested))
        raise NoSuchColumn(f"There is no column {name!r}. The columns are: {known}")

    def views(self, form: Form) -> list[View]:
        return [View(name, form) for name in self.names]


@dataclass(frozen=True)
class Typing:
    """What is known about the columns of text before any is read."""

    untyped: frozenset[str] = frozenset()
    declared: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None
    floats: frozenset[str] = frozenset()
    """Those that the scan may have parsed as floats already."""


Shape = Literal["row", "line", "pair"]


def unused_name(name: str, taken: Collection[str]) -> str:
    """A clashing name gets `_right`, then `_right2`."""
    spellings = chain([name, f"{name}_right"], (f"{name}_right{n}" for n in count(2)))
    return next(spelling for spelling in spellings if spelling not in taken)
