"""Which Spark task runs which of keyfold's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from keyfold.engines.spark.packing import Parcel
from keyfold.engines.spark.shelves import Slot
from keyfold.engines.spark.work import Name
from keyfold.options import MB
from keyfold.runtime.blocks import groups_by_size

_WORTH_A_TASK = 16 * MB
"""Spark takes tens of milliseconds for a task, so smaller ones may share one."""


@dataclass(frozen=True)
class Assignment:
    at_home: dict[Slot, list[Parcel]]
    """Those that run on the one slot with all their input, so that nothing moves."""
    away: list[list[Parcel]]
    """Groups whose input, if it is in any slots, is first moved to a new one."""

    @classmethod
    def of(cls, parcels: Sequence[Parcel], parallelism: int) -> "Assignment":
        at_home, loads, others = defaultdict(list), defaultdict[Slot, int](int), []
        for parcel in parcels:
            slots = {block.slot for block in parcel.needs}
            slot = slots.pop() if len(slots) == 1 else None
            # The shares of a hot key lie in one slot, but mustn't all run there.
            if slot and (slot not in at_home or loads[slot] + parcel.size <= _WORTH_A_TASK):
                at_home[slot].append(parcel)
                loads[slot] += parcel.size
            else:
                others.append(parcel)
        share = sum(parcel.size for parcel in others) // (2 * parallelism)
        return cls(dict(at_home), groups_by_size(others, min(share, _WORTH_A_TASK)))

    def routes(self) -> tuple[list[int], dict[Name, list[int]]]:
        """The shelves that blocks move from, and the new slots of each block."""
        shelves, routes = set[int](), defaultdict(list)
        for number, group in enumerate(self.away):
            for block in {block for parcel in group for block in parcel.needs}:
                shelves.add(block.slot.shelf)
                routes[block.name].append(number)
        return sorted(shelves), dict(routes)
