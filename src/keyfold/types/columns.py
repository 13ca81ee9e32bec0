"""The names of a table's columns, and what is known of their types before any is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import TYPE_CHECKING, Literal, NamedTuple

from keyfold.errors import KeyfoldError, NoSuchColumn, no_such_column
from keyfold.options import BadRecordPolicy
from keyfold.types.dotted import map_holding
from keyfold.types.numerals import Notation
from keyfold.types.views import Form, View

if TYPE_CHECKING:
    from keyfold.types.json_types import JsonType


def folded(name: str) -> str:
    return name.strip().casefold()


def matching(name: str, names: Collection[str]) -> list[str]:
    """An exact name wins. Otherwise letter case and surrounding spaces don't matter."""
    return [name] if name in names else [known for known in names if folded(known) == folded(name)]


class InRecord(NamedTuple):
    """Where a column is in the records of JSON Lines. No step has changed it."""

    keys: tuple[str, ...]
    """As each file spells it."""
    type: "JsonType"
    width: int | None
    """How many columns the records make, or None once the user has selected some."""
    has_markers: bool
    """`--null` may name some of its values."""
    side: tuple[int, ...] = ()
    """Tells apart the records that joins and `explode` have put in one row."""


class Parsing(NamedTuple):
    """How a column is to be read. This goes with the column through every step."""

    type: str | None = None
    date_format: str | None = None
    bad_records: BadRecordPolicy | None = None
    """That of its input. Without one, the task's holds."""
    may_be_dirty: bool = False
    """It may owe its type to records that some step will skip as bad."""
    is_untyped: bool = False
    """Its text may spell values of another type, as in CSV."""
    in_record: InRecord | None = None
    notation: Notation = Notation.PLAIN
    """How its input spells numbers."""
    null: tuple[str, ...] = ()
    """The markers of missing values, if some are numbers, which have more than one spelling."""

    def on_side(self, number: int) -> "Parsing":
        """That of the column once it has come through one input of a join."""
        place = self.in_record
        return (
            self._replace(in_record=place._replace(side=(number, *place.side))) if place else self
        )

    def selected(self) -> "Parsing":
        return self._replace(in_record=self.in_record and self.in_record._replace(width=None))


Shape = Literal["row", "line", "pair", "record"]
"""What a Python function gets for a record: a dict, a str, a (key, value) tuple, or whatever the
function of a `map` before it returned."""


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    nested: tuple[str, ...] = ()
    """Fields such as `user.city`, which can be named but aren't columns of their own."""
    parsing: Mapping[str, Parsing] = field(default_factory=dict)
    default: Parsing = field(default_factory=Parsing)
    """For the other columns, and for those that are computed later."""
    are_sampled: bool = False
    """Later records may have more, so only an exact name is sure to mean one of these."""

    def parsing_of(self, name: str) -> Parsing:
        return self.parsing.get(name, self.default)

    @cached_property
    def text(self) -> frozenset[str]:
        """Those that the user declared to be text."""
        return frozenset(name for name, own in self.parsing.items() if own.type == "text")

    @cached_property
    def has_records(self) -> bool:
        """Whether some of them are fields of JSON Lines."""
        return any(self.parsing_of(name).in_record for name in self.names)

    @cached_property
    def _named(self) -> dict[str, None]:
        return dict.fromkeys(self.names)

    def __fingerprint__(self) -> object:
        return self.names, self.nested, self.parsing, self.default

    def match(self, name: str) -> list[str]:
        found = matching(name, self._named) or matching(name, self.nested)
        if self.are_sampled and found not in ([], [name]):
            raise NoSuchColumn(f"The first records have no field {name!r}.")
        return found or [name] * bool(not self.are_sampled and map_holding(name, self.nested))

    def find(self, name: str) -> str:
        found = self.match(name)
        if len(found) == 1:
            return found[0]
        if found:
            raise KeyfoldError(f"{name!r} could be {' or '.join(map(repr, found))}. Spell one out.")
        if not self.names:  # a file without a header or a record has no rows of any column
            return name
        raise NoSuchColumn(no_such_column(name, self.names + self.nested))

    def views(self, form: Form) -> list[View]:
        return [View(name, form) for name in self.names]

    def record_views(self, shape: Shape) -> tuple[View, ...]:
        """Those that a Python function's records are made of."""
        return tuple(self.views(Form.VALUE if shape == "row" else Form.WRITTEN))


def unused_name(name: str, taken: Collection[str]) -> str:
    """A clashing name gets `_right`, then `_right2`."""
    spellings = chain([name, f"{name}_right"], (f"{name}_right{n}" for n in count(2)))
    return next(spelling for spelling in spellings if spelling not in taken)
