"""Runs tasks in waves, each of which is one Spark job."""

import pickle
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import count, groupby
from pathlib import Path
from typing import Any

from keyfold.engines.spark import archives
from keyfold.engines.spark.packing import Packer, Parcel
from keyfold.engines.spark.placement import Assignment
from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shelves import Shelved, Shelves, Slot
from keyfold.engines.spark.work import Surroundings, Work
from keyfold.options import MB, RunOptions
from keyfold.runtime.blocks import Block, groups_by_size
from keyfold.runtime.context import Outcome
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.task import Task

_SMALLEST_SPLIT, _LARGEST_SPLIT = 4 * MB, 128 * MB
_GROWTH = 8
"""A scan's first wave has so many full splits for each core, and each wave so many times more."""
_TO_THE_DRIVER, _FROM_ONE_TASK = 16 * MB, 1 * MB
"""The most bytes of blocks that come back with a wave's outcomes."""
_SAMPLED_KEYS = 100_000


class SparkEngine(Engine):
    """Spark is started by the first task, so `--explain` needs none as a rule."""

    distributed = True

    def __init__(self, options: RunOptions, scratch: Path) -> None:
        super().__init__(options, scratch)
        self._waves, self._broadcasts = count(), list[Any]()

    @property
    def parallelism(self) -> int:
        """It follows the executors that have joined."""
        return int(self._session.context.defaultParallelism)

    @property
    def memory_budget(self) -> int:
        """Each task has the whole budget, since it has a process to itself."""
        return self.options.memory // 8

    def split_size(self, input_size: int, python: bool) -> int:
        """Such that all cores get equally many."""
        rounds = input_size // (self.parallelism * _LARGEST_SPLIT) + 1
        return max(input_size // (rounds * self.parallelism) + 1, _SMALLEST_SPLIT)

    def groups_by_size(self, blocks: list[Block], size: int) -> list[list[Block]]:
        """Blocks of several slots must move to meet, which only small ones are worth."""
        groups: list[list[Block]] = []
        small: list[Block] = []
        for slot, run in groupby(blocks, lambda block: getattr(block, "slot", None)):
            own = list(run)
            if slot and sum(block.size for block in own) > size // 16:
                groups, small = groups + groups_by_size(small, size) + [own], []
            else:
                small += own
        groups += groups_by_size(small, size)
        return [
            part
            for group in groups
            for part in groups_by_size(group, max(size, self.memory_budget))
        ]

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        """A scan's early waves are short, so that a bad record or `--limit` ends it soon."""
        tasks, size = iter(tasks), _LARGEST_SPLIT * self.parallelism
        while wave := list(_taken(tasks, size := size * _GROWTH)):
            yield from self._run_wave(wave, report)

    def close(self) -> None:
        if "_session" in vars(self):
            with suppress(Exception):  # Spark may be gone, and all of this with it
                self._shelves.clear()
                for broadcast in self._broadcasts:
                    broadcast.destroy()
            self._session.close()

    def _run_wave(self, tasks: list[Task], report: Report) -> Iterator[Outcome]:
        inputs, groups = self._placed(self._packer.pack(tasks))
        wave, ranges = next(self._waves), tasks[0].partitions
        orders = {
            partition: (slot, [parcel.order for parcel in group])
            for slot, (partition, group) in enumerate(groups.items())
        }
        allowance = min(_TO_THE_DRIVER // len(tasks), _FROM_ONE_TASK)
        sample = max(_SAMPLED_KEYS // len(tasks), 4)
        work = Work(wave, orders, ranges or len(groups), allowance, sample, self._surroundings)
        pieces = self._session.tasks(inputs, self._broadcast(work), self._packer.tables)
        shelf = self._shelves.add(pieces, work.slots + 1)

        def report_all(share: float) -> None:
            for task in tasks if share else ():
                report(task, int(share * task.split.size))

        answers = self._session.collect(self._shelves[shelf], work.slots, report_all)
        slots = {order.number: slot for slot, group in orders.values() for order in group}
        for number, shape, pickled in sorted(answer for _, answer in answers):
            outcome: Outcome = pickle.loads(pickled)
            positions = count()
            for blocks in outcome.blocks, outcome.skipped.blocks:
                for index, (block, position) in enumerate(zip(blocks, positions, strict=False)):
                    if block.is_elsewhere:
                        slot = Slot(shelf, position if ranges else slots[number])
                        name = wave, number, position, shape
                        blocks[index] = Shelved(
                            **vars(block), shelves=self._shelves, slot=slot, name=name
                        )
            yield outcome

    def _placed(self, parcels: list[Parcel]) -> tuple[Any, dict[int, list[Parcel]]]:
        """An RDD of pieces, and the tasks to run on each of its partitions."""
        placement = Assignment.of(parcels, self.parallelism)
        (sources, routes), homes = placement.routes(), dict(placement.at_home)
        if not (homes or routes):
            return self._session.empty(len(placement.away)), dict(enumerate(placement.away))
        if placement.away:
            shelf = self._shelves.moved(sources, self._broadcast(routes), len(placement.away))
            homes |= {Slot(shelf, number): group for number, group in enumerate(placement.away)}
        inputs, starts = self._shelves.joined(sorted({slot.shelf for slot in homes}))
        return inputs, {starts[slot.shelf] + slot.number: group for slot, group in homes.items()}

    def _broadcast(self, value: Any) -> Any:
        self._broadcasts.append(self._session.context.broadcast(value))
        return self._broadcasts[-1]

    @cached_property
    def _session(self) -> Session:
        return Session(self.options)

    @cached_property
    def _shelves(self) -> Shelves:
        return Shelves(self._session, self.scratch)

    @cached_property
    def _packer(self) -> Packer:
        return Packer(self._session.context, self.scratch, self._broadcast)

    @cached_property
    def _surroundings(self) -> Surroundings:
        context, modules = self._session.context, archives.own_modules()
        archive = archives.ship(context, modules) if modules else None
        return Surroundings(self.scratch.name, tuple(sys.argv), context.sparkUser(), archive)


def _taken(tasks: Iterator[Task], size: int) -> Iterator[Task]:
    """Tasks on blocks go in one wave, since every wave is given all slots of their shelves."""
    for task in tasks:
        yield task
        if isinstance(task.split, SpanSplit) and (size := size - task.split.size) <= 0:
            return
