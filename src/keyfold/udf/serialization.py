"""How pairs travel from one function to the next: how values are copied, and keys encoded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from keyfold import kernel
from keyfold.compiler import layout
from keyfold.udf import keys
from keyfold.udf.columnar import Pairs, Runs, has_union, may_be_spelled_unalike
from keyfold.udf.pairs import Pair, as_pair, snapshot

Group = tuple[Any, Iterable[Any]]
"""A key and its values."""


@dataclass(frozen=True)
class Serialization:
    """keyfold's own: a pair arrives unchanged, and keys sort in Python's documented order.

    mrjob's is the only other. Its pairs arrive as JSON gives them back, sorted by that text.
    """

    order_by: Callable[[Any], Any] | None = None
    """Gives a value's place among those of its key."""

    is_json: ClassVar[bool] = False
    """Tuples arrive as lists."""

    as_pair = staticmethod(as_pair)
    copy, dict_key = staticmethod(snapshot), staticmethod(keys.admit)
    encode_all, encode_column = staticmethod(keys.encode_all), staticmethod(keys.encode_column)

    def groups_in(self, collected: dict[Any, list[Any]]) -> Iterable[tuple[Any, list[Any]]]:
        """With the keys that `dict_key` was given."""
        return collected.items()

    def for_a_combiner(self, groups: Iterable[Group]) -> Iterable[Group]:
        return groups

    def runs_for_a_combiner(self, runs: Runs) -> Runs:
        return runs

    def for_a_reducer(self, in_order: Iterator[Group]) -> Iterable[Group]:
        return in_order

    def as_received(self, groups: Iterable[Group]) -> Iterable[Group]:
        """For a report: with what a reduce task does to them before its reducer sees them."""
        return groups

    def columns(self, pairs: Pairs) -> Pairs | None:
        """Compiled pairs as they would arrive, unless Python must copy them."""
        return pairs

    def for_grouping(self, given: Pairs) -> Pairs | None:
        """The same, with keys that are equal just if their leaves are."""
        if self.order_by or not (pairs := self.columns(given)):
            return None
        if not (self.is_json or layout.is_hashable(pairs.keys.dtype)):
            return None
        if may_be_spelled_unalike(pairs.keys):
            return None
        if not has_union(pairs.keys):
            return pairs
        # A union can hold one value in several ways, such as None as a null of any type.
        encoded = self.encode_column(pairs.keys).to_frame("key").with_row_index()
        first = encoded.select(pl.col("index").first().over("key")).to_series()
        return Pairs.of(pairs.keys.gather(first), pairs.values)

    def listed(self, emitted: Iterable[Any]) -> list[Pair]:
        """Each pair as it is at the moment that it is yielded."""
        return self.lister()(self, emitted)

    @staticmethod
    def lister() -> Callable[["Serialization", Iterable[Any]], list[Pair]]:
        """For a caller that lists the pairs of each record."""
        if not kernel.is_on():
            return _listed
        from keyfold._kernel import list_pairs

        return list_pairs


def _listed(how: Serialization, emitted: Iterable[Any]) -> list[Pair]:
    return [(how.copy(key), how.copy(value)) for key, value in map(how.as_pair, emitted)]


AS_OBJECTS = Serialization()
