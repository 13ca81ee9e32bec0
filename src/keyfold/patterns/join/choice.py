"""Choosing a strategy: from estimates at first, and from real sizes once a side has been read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from keyfold.errors import KeyfoldError
from keyfold.patterns.join import repartition, replicated, semi
from keyfold.patterns.join.rows import JoinType, Side
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Barrier, Flow, Frames, Outline, Stored
from keyfold.wording import in_units

_DESCRIPTION = {
    "replicated": replicated.DESCRIPTION,
    "repartition": repartition.DESCRIPTION,
    "semi": semi.DESCRIPTION,
}
_MUCH_LARGER = 4
"""A side this many times the other is worth cutting down before a shuffle."""


@dataclass(frozen=True)
class StrategyChooser:
    driver: Driver
    kind: JoinType
    asked: str

    @property
    def _broadcast_limit(self) -> int:
        """The processes themselves leave less of a small budget. What was asked for still runs."""
        third = self.driver.options.memory // 3
        return third if self.asked == "replicated" else min(third, max(self.driver.shares))

    def plan(self, sides: Sequence[Frames], sizes: Sequence[int]) -> Frames:
        strategy, why = self._choose(sizes)
        outline = Outline(
            f"join, {strategy}", tuple(sides), _DESCRIPTION[strategy]._replace(why=why)
        )
        if strategy == "repartition" and (self.asked != "auto" or len(sides) > 2):
            return Flow(
                Barrier((), partial(repartition.join, self.driver, self.kind, sides), outline)
            )
        joined = sides[0]
        for number in range(1, len(sides)):
            left_size = sum(sizes[:number])
            side = Side.LEFT if left_size >= sizes[number] else Side.RIGHT
            large, small = (joined, sides[number]) if side == Side.LEFT else (sides[number], joined)
            joined = Flow(Barrier((small,), partial(self._with_small_side, strategy, large, side)))
        return Flow(Barrier((), lambda: joined, outline))

    def _choose(self, sizes: Sequence[int]) -> tuple[str, str]:
        large, small = max(sizes), sum(sizes) - max(sizes)
        is_a_third = self._broadcast_limit == self.driver.options.memory // 3
        facts = (
            f"decoded, the inputs are about {' and '.join(map(in_units, sizes))}, "
            f"and a copy may take {in_units(self._broadcast_limit)}"
            + ", a third of --memory"
            * is_a_third
        )
        if self.asked != "auto":
            return self.asked, f"it was asked for; {facts}"
        if small <= self._broadcast_limit:
            return "replicated", f"all but the largest input fit in memory: {facts}"
        if len(sizes) == 2 and large >= _MUCH_LARGER * small:
            return "semi", f"neither input fits in memory, but one is much smaller: {facts}"
        return "repartition", f"the inputs are too large to copy: {facts}"

    def _with_small_side(self, strategy: str, large: Frames, side: Side, small: Stored) -> Frames:
        if small.size <= self._broadcast_limit and self.asked != "semi":
            return replicated.join(self.driver, self.kind, large, side, small)
        with_both = partial(self._with_both_sides, side, small)
        if strategy == "semi":
            return semi.join(self.driver, self.kind, large, side, small, with_both)
        return Flow(Barrier((large,), with_both))

    def _with_both_sides(self, side: Side, small: Stored, large: Stored) -> Frames:
        if large.size < small.size:  # it was cut down, or the estimates were wrong
            side, small, large = side.other, large, small
        if small.size <= self._broadcast_limit:
            return replicated.join(self.driver, self.kind, large.frames(), side, small)
        if self.asked == "replicated":
            raise KeyfoldError(
                f"A replicated join doesn't fit: the smaller side takes {in_units(small.size)}, "
                f"and a copy may take {in_units(self._broadcast_limit)}, a third of --memory.\n"
                "Use --strategy repartition, which works at any size, or give more --memory."
            )
        both = (large, small) if side == Side.LEFT else (small, large)
        return repartition.of_stored(self.driver, self.kind, *both)
