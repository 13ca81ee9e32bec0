"""Takes a flow, and all that it depends on, through an engine."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl

from keyfold.errors import WrongCombiner
from keyfold.options import MB
from keyfold.runtime import samples, shuffle
from keyfold.runtime.blocks import Block, tie_to_file
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.checkpoint import SPLIT_SIZE, Checkpoint
from keyfold.runtime.early_output import Ahead
from keyfold.runtime.engine import Engine
from keyfold.runtime.guesses import NO_GUESSES
from keyfold.runtime.partitioner import Cuts
from keyfold.runtime.progress import Progress
from keyfold.runtime.rejects import Rejects
from keyfold.runtime.side_files import SideFiles
from keyfold.runtime.stage import Barrier, Flow, Scan, Split, Stage, Step, Stored, StoredSplit
from keyfold.runtime.stats import Pass, StageStats, Stats, tally
from keyfold.runtime.task import Context, Observer, Outcome, Settings, Task
from keyfold.runtime.verify import Verifier, Work

_WORTH_SHARING = 4 * MB
"""Less shuffled data than this is reduced faster by one thread than it is partitioned."""
_ROUNDS_OF_DEALING = 8
"""More of them take less memory, but leave more blocks, which a cluster can't afford."""


class Runner:
    def __init__(
        self, engine: Engine, progress: Progress, observer: Observer | None = None
    ) -> None:
        self.options, self.stats = engine.options, Stats()
        self.side_files = SideFiles(self.options.files)
        self.rejects = Rejects()
        self._engine, self._progress, self._observer = engine, progress, observer
        self._room, self.distributed = engine.room, engine.distributed
        self._written: list[Any] = []
        self._checkpoint = Checkpoint(self.options.checkpoint) if self.options.checkpoint else None
        self.explaining = False
        self.trials: list[str] = []
        """What the combiners were tried on."""
        self._sampling = False
        self._spools: dict[str, Path] = {}
        self._behind_barriers: WeakKeyDictionary[Flow, Stored] = WeakKeyDictionary()

    def spool(self, name: str) -> Path:
        """Where this run keeps its copy of a pipe."""
        return self._spools.setdefault(name, self._engine.scratch / f"input-{len(self._spools)}")

    def broadcast(self, frame: pl.DataFrame) -> Broadcast:
        return Broadcast(frame, self._engine.scratch)

    def stream(self, flow: Flow, ahead: Ahead | None = None) -> Generator[Block]:
        """The flow's output, in order. Blocks that might be taken back wait, or go to `ahead`."""
        with closing(self._run(flow, ahead=ahead)) as outcomes:
            for outcome in outcomes:
                yield from outcome.blocks

    def store(self, flow: Flow) -> Stored:
        return Stored([outcome.blocks for outcome in self._run(flow)])

    def write(self, flow: Flow) -> list[Any]:
        """Run a flow whose tasks write files. Gives their notes, of accepted outcomes only."""
        self._written = []  # an index's mappers write too
        deque(self._run(flow), maxlen=0)
        return self._written

    def before_writing(self, flow: Flow) -> Flow:
        """A task that writes output is never reused, so a checkpoint keeps what leads up to it."""
        return Flow(Barrier((flow,), Flow)) if self._checkpoint else flow

    def survey(self, flow: Flow) -> list[Block]:
        """Run a flow for the sake of planning. Its records count for nothing."""
        splits, steps, _ = self._resolve(flow)
        verifier = Verifier(splits)
        outcomes = self._pass("survey", verifier, self._number_rows(verifier, steps))
        return [block for outcome in outcomes for block in outcome.blocks]

    def sample(self, flow: Flow) -> list[Block]:
        with self.sampling():
            return self.survey(flow)

    @contextmanager
    def sampling(self) -> Iterator[None]:
        """Flows run with all that they depend on, but on the start of each input only."""
        earlier, self._sampling = self._sampling, True
        try:
            yield
        finally:
            self._sampling = earlier
            self._behind_barriers.clear()

    def _run(
        self,
        flow: Flow,
        stage: StageStats | None = None,
        key: tuple[str, ...] = (),
        ahead: Ahead | None = None,
    ) -> Generator[Outcome]:
        """Run one task for each split. If they map for a stage, `stage` gets their figures."""
        self.rejects.begin()
        splits, steps, origin = self._resolve(flow)
        if not stage and splits and not isinstance(splits[0], StoredSplit | shuffle.Partition):
            stage = StageStats("map")
        tasks = self.stats.begin(Pass(origin, stage, [split.size for split in splits]))
        verifier, started = Verifier(splits), time.perf_counter()
        steps = self._number_rows(verifier, steps)
        self._settle_types(verifier, steps)
        if self.options.check and self.options.combine:
            self._try_combiner(verifier, steps)
        verifier.ahead = ahead
        with closing(self._pass(tasks.label, verifier, steps, key)) as outcomes:
            for outcome in outcomes:
                elapsed = time.perf_counter() - started
                started += elapsed
                self.stats.add(outcome, elapsed, tasks)
                self.rejects.add(outcome)
                self._written += outcome.written
                yield outcome

    def _resolve(self, flow: Flow) -> tuple[list[Split], tuple[Step, ...], StageStats | str]:
        """Run all that a flow waits for. Gives its splits, its steps, and where it reads from."""
        match flow.source:
            case Stage() as stage:
                stats, steps = StageStats(stage.name), (stage.reducer, tally("records_reduced"))
                return self._map_and_shuffle(stage, stats), (*steps, *flow.steps), stats
            case Barrier(inputs, plan):
                return self._resolve(plan(*map(self._stored, inputs)).then(*flow.steps))
            case Stored() as stored:
                return stored.splits(), (tally("records_kept"), *flow.steps), "earlier output"
            case scan:
                return *self._scan(scan, flow.steps), scan.description

    def _scan(self, scan: Scan, steps: tuple[Step, ...]) -> tuple[list[Split], tuple[Step, ...]]:
        if self._sampling:
            return [samples.first_split(scan)], (Step(samples.first_rows), *steps)
        size = self._engine.split_size(scan.size, any(step.python for step in steps))
        size = self.options.split_size or (SPLIT_SIZE if self._checkpoint else size)
        return list(scan.splits(size, shared=not self._checkpoint)), steps

    def _stored(self, flow: Flow) -> Stored:
        if flow not in self._behind_barriers:
            self._behind_barriers[flow] = self.store(flow)
        return self._behind_barriers[flow]

    def _number_rows(self, verifier: Verifier, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        """A step that needs its rows' numbers gets them from a pass that counts."""
        ready: tuple[Step, ...] = ()
        for step in steps:
            if step.numbered:
                counts = []
                if len(verifier.splits) > 1:
                    counting = (*ready, tally("rows"), Step(_discard))
                    self._settle_types(verifier, counting)
                    counts = [o.tallies["rows"] for o in self._pass("count", verifier, counting)]
                step = replace(step, run=partial(step.run, before=[0, *accumulate(counts)]))
            ready += (step,)
        return ready

    def _settle_types(self, verifier: Verifier, steps: tuple[Step, ...]) -> None:
        """The user's code must not run on a guess, so the steps before it get their own pass."""
        before = tuple(takewhile(lambda step: not step.python, steps))
        if before != steps and any(step.guesses for step in before):
            # The first outcome comes when the types are settled, which may take a single split.
            with closing(self._pass("find types", verifier, (*before, Step(_discard)))) as outcomes:
                next(outcomes)

    def _try_combiner(self, verifier: Verifier, steps: tuple[Step, ...]) -> None:
        """Any other failure is for the job itself to find, and to report with its place."""
        for position, step in enumerate(steps):
            if step.trial:
                self._progress.begin("try the combiner", 0)
                trying = (*steps[:position], step.trial)
                work = (
                    (0, split, verifier.guesses) for split in samples.for_trials(verifier.splits)
                )
                for outcome in list(self._execute(trying, (), work)):
                    if isinstance(outcome.failure, WrongCombiner):
                        raise outcome.failure
                    self.trials += [block.data().decode() for block in outcome.blocks]

    def _map_and_shuffle(self, stage: Stage, stats: StageStats) -> list[Split]:
        combine = [stage.combiner] if stage.combiner and self.options.combine else []
        ending = (tally("records_mapped", stage.readable_key), *combine, tally("records_shuffled"))
        sides = []
        for mapper in stage.mappers:
            outcomes = self._run(mapper.then(*ending), stats, stage.key)
            sides.append([block for outcome in outcomes for block in outcome.blocks])
        stats.bytes_shuffled = shuffle.size_of(sides)
        count = stage.partitions or self._partition_count(stage, stats)
        if count == 1 or not (stage.prepartitioned or shuffle.has_rows(sides)):
            return [shuffle.Partition(sides, stage.key)]
        if stage.prepartitioned:
            by, cuts = stage.key[:1], Cuts.between_numbers(count)
        else:
            by, cuts = stage.key, shuffle.cuts_for(sides, stage.key, count)
        if not stage.spread:
            cuts = replace(cuts, alone=cuts.alone.clear())
        deal = Step(partial(shuffle.deal, key=by, cuts=cuts), ranges=cuts.count)
        self._progress.begin(f"{stage.name}: shuffle", stats.bytes_shuffled)
        dealt = self._deal(sides, deal)
        partitions: list[Split] = []
        hot, share = cuts.of_one_key, max(stats.bytes_shuffled // count, 1)
        for number, part in enumerate(shuffle.gather(dealt, cuts.count)):
            if stage.spread and number in hot:
                partitions += [shuffle.Partition(some, ()) for some in stage.spread(part, share)]
            elif stage.prepartitioned or shuffle.has_rows(part):
                partitions.append(shuffle.Partition(part, stage.key))
        return partitions

    def _partition_count(self, stage: Stage, stats: StageStats) -> int:
        if not stage.key:
            return 1
        if self.options.partitions:
            return self.options.partitions
        # Even few keys may keep a Python reducer busy, and its workers are running already.
        share = (
            stats.map_tasks > 1 if stage.reducer.python else stats.bytes_shuffled > _WORTH_SHARING
        )
        for_memory = 2 * stats.bytes_shuffled // max(self._room, MB) + 1
        if not share:
            return for_memory
        cores = self._engine.parallelism
        # While they are few, smaller partitions cost no time, and their reducers take less memory.
        rounds = 0 if self.distributed else min(stats.bytes_shuffled // (cores * 10 * MB), 16)
        return cores * max(2, rounds, -(-for_memory // cores))

    def _deal(self, sides: list[list[Block]], deal: Step) -> list[list[list[Block]]]:
        """Partition the blocks, letting go of each as soon as it is dealt out."""
        waiting, origins = deque[list[Block]](), list[int]()
        for side, blocks in enumerate(sides):
            rounds = 1 if self.distributed else _ROUNDS_OF_DEALING
            share = sum(block.size for block in blocks) // (rounds * self._engine.parallelism)
            waiting += self._engine.bundles(blocks, min(self._room, max(share, MB)))
            origins += [side] * (len(waiting) - len(origins))
            blocks.clear()
        work = ((n, StoredSplit(waiting.popleft()), NO_GUESSES) for n in range(len(waiting)))
        dealt: list[list[list[Block]]] = [[] for _ in sides]
        for side, outcome in zip(origins, self._execute((deal,), (), work), strict=True):
            if outcome.failure:
                raise outcome.failure
            dealt[side].append(outcome.blocks)
        return dealt

    def _pass(
        self, label: str, verifier: Verifier, steps: tuple[Step, ...], key: tuple[str, ...] = ()
    ) -> Generator[Outcome]:
        self._progress.begin(label, sum(split.size for split in verifier.splits))
        return verifier.outcomes(partial(self._execute, steps, key))

    def _execute(
        self, steps: tuple[Step, ...], key: tuple[str, ...], work: Work
    ) -> Generator[Outcome]:
        started, label = deque[Task](), self._progress.label
        settings = Settings(self._room, self.side_files, self.rejects.policy, self._observer)
        kept = self._checkpoint.keeping(steps, settings, key) if self._checkpoint else lambda t: t

        def tasks() -> Iterator[Task]:
            for number, split, guesses in work:
                started.append(kept(Task(split, steps, settings, guesses, number, key)))
                yield started[-1]

        with closing(self._engine.run(tasks(), self._progress.report)) as outcomes:
            for outcome in outcomes:
                self._progress.finish(started.popleft())
                if self._observer and not outcome.reused:
                    self.stats.timeline.append((label, *outcome.span))
                if outcome.spill_file:
                    tie_to_file(outcome.blocks + outcome.skipped.blocks, outcome.spill_file)
                yield outcome


def _discard(batches: Iterator[Any], context: Context) -> Iterator[Any]:
    deque(batches, maxlen=0)
    yield from ()
