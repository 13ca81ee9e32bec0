"""Which rows a join gives. Every strategy ends here, so all give the same."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum

import polars as pl

from keyfold.options import MB
from keyfold.patterns.join.keys import (
    common_type,
    common_types,
    comparable,
    converted,
    rounded,
    text_column,
)
from keyfold.patterns.join.lookup import Lookup, lookup_of
from keyfold.plan.join import FILTERING
from keyfold.runtime.blocks import footprint
from keyfold.runtime.context import TypeMismatch

_SAMPLE = 1000


class Side(IntEnum):
    LEFT = 0
    RIGHT = 1

    @property
    def other(self) -> "Side":
        return Side(1 - self)


@dataclass(frozen=True)
class JoinType:
    """A join of two sides. Its frames are a side again, so further inputs join left to right."""

    how: str
    key_columns: Mapping[str, int]
    """Every column of a frame that shows the key, and which part of the key it shows."""

    @property
    def only_filters(self) -> bool:
        return self.how in FILTERING

    def keeps_unmatched(self, side: Side) -> bool:
        return self.how in (("right", "full") if side else ("left", "full", "anti"))

    def waits_for_matches(self, side: Side) -> bool:
        """Whether some of a side's rows are given only once all its matches are known."""
        return self.keeps_unmatched(side) or (self.how == "semi" and side == Side.LEFT)

    def lookup(self, keys: pl.DataFrame, side: Side) -> Lookup:
        return lookup_of(keys, first_only=self.only_filters and side == Side.RIGHT)

    def join(
        self, lefts: Iterable[pl.DataFrame], right: pl.DataFrame, size: int
    ) -> Iterator[pl.DataFrame]:
        """One or more frames on the left, with a whole right side."""
        lookup, matched = None, no_matches(right)
        for left in lefts:
            types = common_types([left.schema, right.schema])
            lookup = lookup or self.lookup(comparable(right, types), Side.RIGHT)
            yield from self.probe(left, Side.LEFT, right, lookup, matched, size)
        yield self.remainder(right, Side.RIGHT, matched, left)

    def probe(
        self,
        frame: pl.DataFrame,
        side: Side,
        held: pl.DataFrame,
        lookup: Lookup,
        held_matched: pl.Series,
        size: int,
    ) -> Iterator[pl.DataFrame]:
        """All that comes of one frame's rows, in frames of up to about `size` bytes.

        The rows of `held` that they match are marked.
        """
        step = max(size, MB) // (_row_size(frame) + _row_size(held)) + 1
        matched = no_matches(frame)
        keys = comparable(frame, common_types([frame.schema, held.schema]))
        for rows, held_rows in lookup.matches(keys):
            if self.waits_for_matches(side):
                matched.scatter(rows, True)
            if self.waits_for_matches(side.other):
                held_matched.scatter(held_rows, True)
            for start in () if self.only_filters else range(0, len(rows) or 1, step):
                own, other = rows.slice(start, step), held_rows.slice(start, step)
                yield self._beside(
                    self._take(frame, side, own), side, self._take(held, side.other, other)
                )
        if self.waits_for_matches(side) or self.only_filters:
            yield self.remainder(frame, side, matched, held)

    def remainder(
        self, frame: pl.DataFrame, side: Side, matched: pl.Series, other: pl.DataFrame
    ) -> pl.DataFrame:
        """The rows that are given without a partner. Of `other`, only the columns matter."""
        wanted = matched if self.how == "semi" else ~matched
        rows = frame.filter(wanted) if self.waits_for_matches(side) else frame.clear()
        return self._beside(rows, side, other.clear(rows.height))

    def _take(self, frame: pl.DataFrame, side: Side, rows: pl.Series) -> pl.DataFrame:
        """Gathering is most of a join's time, so it is spared where it would change nothing."""
        if self.how != "full" and (side == Side.RIGHT) != (self.how == "right"):
            frame = frame.drop(self.key_columns, strict=False)
        if not frame.width:
            return pl.DataFrame(height=len(rows))
        first, stop = (rows[0], rows[-1] + 1) if len(rows) else (0, 0)
        if stop - first == len(rows) and rows.equals(
            pl.int_range(first, stop, dtype=pl.UInt32, eager=True)
        ):
            return frame if len(rows) == frame.height else frame.slice(first, len(rows))
        return frame[rows]

    def _beside(self, frame: pl.DataFrame, side: Side, other: pl.DataFrame) -> pl.DataFrame:
        left, right = (other, frame) if side == Side.RIGHT else (frame, other)
        columns = right.to_dict() | left.to_dict()
        for name, index in self.key_columns.items():
            if name in left.columns and name in right.columns:
                columns[name] = self._key(name, text_column(index), left, right)
        return pl.DataFrame(dict(sorted(columns.items())))

    def _key(self, name: str, text: str, left: pl.DataFrame, right: pl.DataFrame) -> pl.Series:
        if self.how != "full":
            return (right if self.how == "right" else left)[name]
        dtype = common_type([left[name].dtype, right[name].dtype])
        ours, theirs = (converted(side[name], dtype, side[text]) for side in (left, right))
        for side, new in (left, ours), (right, theirs):
            if len(lost := rounded(side[name], new)):
                raise TypeMismatch(
                    f"The key {side[text][lost[0]]} would lose digits among the other input's.",
                    advice="To compare and keep keys as written, use --type COLUMN=text.",
                )
        return ours.fill_null(theirs)


def _row_size(frame: pl.DataFrame) -> int:
    return footprint(some := frame.head(_SAMPLE)) // max(some.height, 1) + 1


def no_matches(frame: pl.DataFrame) -> pl.Series:
    return pl.repeat(False, frame.height, eager=True)
