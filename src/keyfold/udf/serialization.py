"""How pairs travel from one function to the next: how values are copied, and keys encoded."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from keyfold.compiler import layout
from keyfold.udf import keys
from keyfold.udf.columnar import Pairs, has_negative_zero
from keyfold.udf.pairs import IMMUTABLE, Pair, as_pair, snapshot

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
    """Any two items are a pair, tuples arrive as lists, and equal keys are written alike."""
    unchanged: ClassVar[frozenset[type]] = IMMUTABLE
    """The types that `copy` would give back as they are."""

    copy, dict_key = staticmethod(snapshot), staticmethod(keys.admit)
    encode_all, encode_column = staticmethod(keys.encode_all), staticmethod(keys.encode_column)

    def groups_in(self, collected: dict[Any, list[Any]]) -> Iterable[tuple[Any, list[Any]]]:
        """With the keys that `dict_key` was given."""
        return collected.items()

    def for_a_combiner(self, groups: Iterable[Group]) -> Iterable[Group]:
        return groups

    def for_a_reducer(self, in_order: Iterator[Group]) -> Iterable[Group]:
        return in_order

    def columns(self, pairs: Pairs) -> Pairs | None:
        """Compiled pairs as they would arrive, unless Python must group them.

        Polars wouldn't keep the first spelling of a zero.
        """
        has_zero = any(map(has_negative_zero, layout.leaves(pairs.keys)))
        return None if self.order_by or has_zero else pairs

    def listed(self, emitted: Iterable[Any]) -> list[Pair]:
        pairs, unchanged, copy = [], self.unchanged, self.copy
        for pair in emitted:
            try:
                key, value = pair if type(pair) is tuple or self.is_json else as_pair(pair)
            except (TypeError, ValueError):
                key, value = as_pair(pair)  # which says what is wrong
            plain = type(key) in unchanged and type(value) in unchanged
            pairs.append((key, value) if plain else (copy(key), copy(value)))
        return pairs


AS_OBJECTS = Serialization()
