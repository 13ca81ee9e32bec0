"""The engine for clusters. It gathers tasks into Spark jobs, which run one after another."""

import pickle
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from itertools import count, groupby
from pathlib import Path

from keyfold.engines.spark import archives, locality
from keyfold.engines.spark.cached import OnTheCluster
from keyfold.engines.spark.descriptions import DriverEnvironment, JobDescription
from keyfold.engines.spark.serializing import TaskSerializer
from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shuffles import ShufflePartition, Shuffles
from keyfold.engines.spark.small_tasks import run_if_small
from keyfold.options import MB, RunOptions
from keyfold.runtime.blocks import Block, BlockStore, groups_by_size
from keyfold.runtime.cached import CachedBlocks
from keyfold.runtime.context import Outcome
from keyfold.runtime.engine import Engine, Report
from keyfold.runtime.scan import SpanSplit
from keyfold.runtime.stage import HasPartitions
from keyfold.runtime.task import Task, rare_collections
from keyfold.storage.versions import NeedsChecksum

_SMALLEST_SPLIT, _USUAL_SPLIT, _LARGEST_SPLIT = 4 * MB, 128 * MB, 1024 * MB
_ENOUGH_ROUNDS = 16
"""More tasks for a core even out no more load, and each costs the driver and the reducers."""
_GROWTH = 8
"""A scan's first job has so many full splits for each core, and each job so many times more."""
_TO_THE_DRIVER, _FROM_ONE_TASK = 16 * MB, 1 * MB
"""The most bytes of blocks that come back with a job's outcomes."""


class SparkEngine(Engine):
    """Spark is started by the first task, so `--explain` needs none as a rule."""

    distributed = True

    def __init__(self, options: RunOptions, scratch: Path) -> None:
        super().__init__(options, scratch)
        self._jobs, self._fed_by = count(), dict[HasPartitions, int]()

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
        share = input_size // self.parallelism
        rounds = max(min(share // _USUAL_SPLIT + 1, _ENOUGH_ROUNDS), share // _LARGEST_SPLIT + 1)
        return max(share // rounds + 1, _SMALLEST_SPLIT)

    def groups_by_size(self, blocks: list[Block], size: int) -> list[list[Block]]:
        """Blocks of several partitions must move to meet, which only small ones are worth."""
        groups: list[list[Block]] = []
        small: list[Block] = []
        for partition, run in groupby(blocks, lambda block: getattr(block, "partition", None)):
            own = list(run)
            if partition and sum(block.size for block in own) > size // 16:
                groups += [*groups_by_size(small, size), own]
                small = []
            else:
                small += own
        groups += groups_by_size(small, size)
        size = max(size, self.memory_budget, sum(b.size for b in blocks) // self.parallelism)
        return [part for group in groups for part in groups_by_size(group, size)]

    def run(self, tasks: Iterable[Task], report: Report) -> Generator[Outcome]:
        """A scan's early jobs are short, so that a bad record or `--limit` ends it soon."""
        tasks, size = iter(tasks), _USUAL_SPLIT * self.parallelism
        while taken := list(_taken(tasks, size := size * _GROWTH)):
            if not taken[1:] and (outcome := run_if_small(taken[0], self.scratch)):
                yield outcome
            else:
                with rare_collections():
                    outcomes = deque(self._run_checking_copies(taken, report))
                while outcomes:
                    yield outcomes.popleft()

    def keep(self, blocks: Iterable[Block]) -> CachedBlocks:
        groups = self.groups_by_size(list(blocks), _SMALLEST_SPLIT)
        return OnTheCluster(groups, self._session, self._shuffles)

    def reopen(self, cached: CachedBlocks) -> list[Block]:
        if isinstance(cached, OnTheCluster):
            return cached.in_a_run(self._shuffles)
        store = BlockStore(self.scratch)  # whose files are sent to the executors
        return [store.put(block.frame()) for block in cached.here(self.scratch)]

    def close(self) -> None:
        if "_session" in vars(self):
            self._session.close(self._shuffles.rdds)

    def _run_checking_copies(self, tasks: list[Task], report: Report) -> list[Outcome]:
        """Tasks that find a copy of a local input run again, with the driver's checksum of it."""
        outcomes = dict(enumerate(self._run_job(tasks, report)))
        if again := [n for n, own in outcomes.items() if isinstance(own.failure, NeedsChecksum)]:
            self._serializer.with_checksums = True
            outcomes |= zip(again, self._run_job([tasks[n] for n in again], report), strict=True)
        return list(outcomes.values())

    def _run_job(self, tasks: list[Task], report: Report) -> Iterator[Outcome]:
        session, shuffles = self._session, self._shuffles
        common, serialized = self._serializer.serialize(tasks)
        inputs, groups = locality.assign(serialized, session, shuffles)
        partitioning = tasks[0].partitioning
        if partitioning and partitioning not in self._fed_by:
            self._fed_by[partitioning] = shuffles.new()
        job = JobDescription(
            number=next(self._jobs),
            shuffle=self._fed_by[partitioning] if partitioning else shuffles.new(),
            common=common,
            tasks=[{task.number: task.pickled for task in group} for group in groups],
            partitions=partitioning.count if partitioning else len(groups),
            most_returned=min(_TO_THE_DRIVER // len(tasks), _FROM_ONE_TASK),
            environment=self._environment,
        )
        records = session.tasks(inputs, session.broadcast(job), self._serializer.tables)
        shuffled = shuffles.add(job.shuffle, records, job.partitions + 1)

        reported = 0

        def report_all(share: float) -> None:
            """Spark tells only how many tasks are done, so the first ones stand for them."""
            nonlocal reported
            for task in tasks[reported : (reported := max(reported, int(share * len(tasks))))]:
                report(task, task.split.size)

        results = session.collect(shuffled, job.partitions, report_all)
        outputs = {number: output for output, group in enumerate(job.tasks) for number in group}
        for number, checksum, pickled in sorted(result for _, result in results):
            outcome: Outcome = pickle.loads(pickled)
            partition = ShufflePartition(job.shuffle, outputs[number] % job.partitions)
            positions = count()
            for blocks in outcome.blocks, outcome.skipped.blocks:
                for index, (block, position) in enumerate(zip(blocks, positions, strict=False)):
                    if block.is_remote:
                        id = job.number, number, position, checksum
                        blocks[index] = shuffles.located(block, partition, id)
            yield outcome

    @cached_property
    def _session(self) -> Session:
        return Session(self.options)

    @cached_property
    def _shuffles(self) -> Shuffles:
        return Shuffles(self._session, self.scratch)

    @cached_property
    def _serializer(self) -> TaskSerializer:
        return TaskSerializer(self._session, self.scratch)

    @cached_property
    def _environment(self) -> DriverEnvironment:
        user, modules = self._session.context.sparkUser(), archives.own_modules()
        archive = self._session.ship(modules) if modules else None
        return DriverEnvironment(self.scratch.name, tuple(sys.argv), user, archive)


def _taken(tasks: Iterator[Task], size: int) -> Iterator[Task]:
    """Tasks on blocks go in one job, since they find no bad records that a scan could have."""
    for task in tasks:
        yield task
        if isinstance(task.split, SpanSplit) and (size := size - task.split.size) <= 0:
            return
