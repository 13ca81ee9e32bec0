"""The scheduler: runs the stages that a flow waits for, in order, and then the flow's own tasks."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from keyfold.errors import Place, WorkerDied, WrongCombiner
from keyfold.options import MB
from keyfold.runtime import limiting, samples, slow_items
from keyfold.runtime.blocks import groups_by_size
from keyfold.runtime.context import Context, Outcome
from keyfold.runtime.early_output import EarlyOutput
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.observer import Observer
from keyfold.runtime.shuffle import ReduceSplit
from keyfold.runtime.shuffle_planning import MapInput, ShufflePlanner
from keyfold.runtime.stage import (
    NUMBER,
    Barrier,
    Flow,
    InputFormat,
    InTurn,
    Placement,
    Stage,
    Step,
    Steps,
    Stored,
    StoredSplit,
)
from keyfold.runtime.stats import StageStats, TaskSet, count_records
from keyfold.runtime.verify import Execute, Verifier

_ROUNDS, _LARGE_SPLIT = 32, 128 * MB
_CHECKPOINT_SPLIT, _CHECKPOINT_SPLIT_ON_A_CLUSTER = 8 * MB, _LARGE_SPLIT
"""The usual size follows the input's and the machine's, and so would the tasks."""


class _Ready(NamedTuple):
    """A flow whose input exists."""

    input: Verifier
    steps: Steps
    origin: StageStats | str
    """The stage that it reduces, or else what it reads."""
    is_a_scan: bool = False
    is_timed: bool = False
    """Its one split is cut into many if its items prove slow."""
    limit: int | None = None
    own_steps: int = 0
    """Under a limit, how many of the steps are the flow's. Those before them give its records."""

    def tasks(self, mapping: StageStats | None) -> TaskSet:
        return TaskSet(self.origin, mapping, [split.size for split in self.input.splits])


class Scheduler:
    def __init__(self, launcher: Launcher, observer: Observer) -> None:
        self._launcher, self._observer = launcher, observer
        self._options, self._accounting = launcher.engine.options, launcher.accounting
        self.stored: WeakKeyDictionary[Flow[Any], Stored] = WeakKeyDictionary()
        """The output of the flows that barriers have waited for."""

    def outcomes(self, flow: Flow[Any], early: EarlyOutput | None = None) -> Generator[Outcome]:
        """The accepted outcome of each of the flow's tasks, in order."""
        self._accounting.rejects.begin()
        # A stack takes the place of recursion, since a program's loop may chain many stages.
        waiting, ready = [self._prepare(flow, is_last=True)], None
        while waiting:
            try:
                needed = waiting[-1].send(ready) if ready else next(waiting[-1])
                waiting.append(self._prepare(needed))
                ready = None
            except StopIteration as done:
                waiting.pop()
                ready = done.value
        assert ready
        yield from self._run(ready, early=early)

    def _prepare(
        self, flow: Flow[Any], is_last: bool = False
    ) -> Generator[Flow[Any], _Ready, _Ready]:
        """Run all that a flow waits for. It yields each of those flows, and gets it back ready."""
        while True:
            self._expect_python(flow)
            if not isinstance(barrier := flow.source, Barrier):
                break
            for each in barrier.inputs:
                if each not in self.stored:
                    ready = (yield each)._replace(limit=barrier.limit, own_steps=len(each.steps))
                    self.stored[each] = Stored([outcome.blocks for outcome in self._run(ready)])
            rest = barrier.plan(*(self.stored[each] for each in barrier.inputs))
            flow = Flow(rest.source, rest.steps + flow.steps)
        if isinstance(flow.source, Stored):
            steps: Steps = (count_records("records_kept"), *flow.steps)
            return _Ready(Verifier(flow.source.splits()), steps, "earlier output")
        if not isinstance(flow.source, Stage):
            assert not isinstance(flow.source, Barrier)
            return self._scan(flow.source, flow.steps, is_last)

        stage = self._observer.before_stage(flow.source)
        combine = [stage.combiner] if stage.combiner and self._options.combine else []
        mapped: Step[Any, Any] = count_records("records_mapped", stage.readable_key)
        mappers = []
        for mapper in stage.mappers:
            steps = (*mapper.steps, mapped, *combine, count_records("records_shuffled"))
            mappers.append((yield Flow(mapper.source, steps)))
        splits = self._shuffle(stage, mappers, stats := StageStats(stage.name))
        self._observer.after_shuffle(stage)
        steps = (stage.reducer, count_records("records_reduced"), *flow.steps)
        return _Ready(Verifier(splits), steps, stats)

    def _expect_python(self, flow: Flow[Any]) -> None:
        """Before the flows that it waits for have filled the memory with blocks."""
        reducer = [flow.source.reducer] if isinstance(flow.source, Stage) else []
        if any(step.calls_python for step in (*reducer, *flow.steps)):
            self._launcher.engine.expect_python()

    def _shuffle(
        self, stage: Stage[Any], inputs: Sequence[_Ready], stats: StageStats
    ) -> list[ReduceSplit]:
        """Run a stage's map tasks."""
        for ready in inputs:
            self._coalesce(ready)
        with self._accounting.preparing(inputs[0].tasks(stats)):
            mappers = [MapInput(ready.input, self._checked(ready)) for ready in inputs]
            planner = ShufflePlanner(stage, mappers, stats, self._launcher)
            planner.sample()
        for side, ready in enumerate(inputs):
            tasks = ready.tasks(stats)
            outcomes = self._accepted(
                tasks.label, ready.input, planner.map_tasks(side), ready.is_timed
            )
            planner.add(self._counted(ready, tasks, outcomes))
        return planner.reduce_splits()

    def _coalesce(self, ready: _Ready) -> None:
        """Give each task several splits, since one's output would fill little of a map output."""
        engine, splits = self._launcher.engine, ready.input.splits
        are_ours = not (self._options.partitions or any(step.calls_python for step in ready.steps))
        may_coalesce = are_ours and not (engine.distributed or self._launcher.checkpoint)
        if may_coalesce and isinstance(ready.origin, StageStats):
            size = sum(split.size for split in splits) // (_ROUNDS * engine.parallelism)
            groups = groups_by_size(splits, min(size, _LARGE_SPLIT))
            splits[:] = [InTurn(own) if own[1:] else own[0] for own in groups]

    def _scan(self, scan: InputFormat[Any], steps: Steps, is_last: bool) -> _Ready:
        engine, is_timed = self._launcher.engine, False
        if selection := self._observer.select(scan):
            splits, steps = selection[0], (selection[1], *steps)
        else:
            size, is_kept = self._options.split_size, bool(self._launcher.checkpoint)
            calls_python = any(step.calls_python for step in steps)
            usual = engine.split_size(scan.size, calls_python)
            # No output waits for a map task, and larger ones give reducers larger pieces.
            if not is_last:
                usual = max(usual, min(scan.size // (_ROUNDS * engine.parallelism), _LARGE_SPLIT))
            placement = max((step.placement for step in steps), default=Placement.ANY_THREAD)
            may_be_slow = placement == Placement.PYTHON and slow_items.are_items(scan)
            if may_be_slow and engine.parallelism > 1 and not (size or is_kept):
                if engine.runs_in_caller(scan.size):
                    is_timed = not any(step.numbered for step in steps)
                else:
                    tasks = slow_items.TASKS_FOR_A_WORKER * engine.parallelism
                    usual = min(usual, scan.size // tasks + 1)
            if is_kept:
                usual = _CHECKPOINT_SPLIT_ON_A_CLUSTER if engine.distributed else _CHECKPOINT_SPLIT
            splits = [*scan.splits(size or usual, not is_kept)]
        if any(getattr(split, "placement", None) == Placement.PYTHON for split in splits[:1]):
            engine.expect_python()
        input = self._accounting.origins.register(splits)
        return _Ready(input, steps, scan.description, True, is_timed)

    def _run(self, ready: _Ready, early: EarlyOutput | None = None) -> Generator[Outcome]:
        """Run one task for each split, of a flow that feeds no shuffle."""
        tasks = ready.tasks(StageStats("map") if ready.is_a_scan else None)
        if ready.limit is not None:
            return self._counted(ready, tasks, self._first(ready, tasks))
        with self._accounting.preparing(tasks):
            launch = self._launching(ready.input, self._checked(ready))
        ready.input.early = early
        return self._counted(
            ready, tasks, self._accepted(tasks.label, ready.input, launch, ready.is_timed)
        )

    def _counted(
        self, ready: _Ready, tasks: TaskSet, outcomes: Generator[Outcome]
    ) -> Generator[Outcome]:
        with closing(outcomes):
            yield from self._accounting.counted(tasks, outcomes)
        if not ready.is_a_scan:
            ready.input.splits.clear()  # which frees their blocks

    def _checked(self, ready: _Ready) -> Steps:
        """The flow's steps, after the passes that must come before them."""
        steps = self._with_row_numbers(ready.input, ready.steps)
        self._settle_types(ready.input, steps)
        if self._options.check and self._options.combine:
            self._try_combiners(ready.input, steps)
        return steps

    def _first(self, ready: _Ready, tasks: TaskSet) -> Generator[Outcome]:
        """Whole columns still decide their types, so guesses are settled in a pass of their own."""
        input, lenient = ready.input, (Step(limiting.ignore_bad_records), *ready.steps)
        steps = self._with_row_numbers(input, lenient)
        if guessing := max((n for n, step in enumerate(steps, 1) if step.guesses), default=0):
            typing: Steps = (*steps[:guessing], Step(limiting.discard_until_typed))
            self._settle_types(input, typing)
            with closing(self._pass("find types", input, typing)) as outcomes:
                next(outcomes, None)
        self._launcher.progress.begin(tasks.label, sum(tasks.splits))
        own = len(lenient) - ready.own_steps
        launch = partial(self._launcher.launch, first_serial=input.first_serial)
        reading, count = steps[1:own], ready.limit or 0
        yield from limiting.first_outcomes(input, reading, steps[own:], count, launch)

    def _with_row_numbers(self, input: Verifier, steps: Steps) -> Steps:
        """A step that needs its rows' numbers gets them from a pass that counts."""
        done: Steps = ()
        for step in steps:
            if step.numbered:
                counts = []
                stored = [split for split in input.splits if isinstance(split, StoredSplit)]
                if not done and len(stored) == len(input.splits):
                    counts = [sum(block.rows for block in split.blocks) for split in stored]
                elif len(input.splits) > 1:
                    counting: Steps = (*done, count_records("rows"), Step(_discard))
                    self._settle_types(input, counting)
                    counts = [o.metrics["rows"] for o in self._pass("count", input, counting)]
                done += (Step(partial(_number_rows, starts=[0, *accumulate(counts)])),)
            done += (step,)
        return done

    def _settle_types(self, input: Verifier, steps: Steps) -> None:
        """The user's code must not run on a guess, so the steps before it get their own pass."""
        before = tuple(takewhile(lambda step: not step.calls_python, steps))
        if before != steps and any(step.guesses for step in before):
            # The first outcome comes when the types are settled, which may take a single split.
            with closing(self._pass("find types", input, (*before, Step(_discard)))) as outcomes:
                next(outcomes)

    def _try_combiners(self, input: Verifier, steps: Steps) -> None:
        """Any other failure is for the job itself to find, and to report with its place."""
        for position, step in enumerate(steps):
            if not (trial := step.trial):
                continue
            self._launcher.progress.begin("try the combiner")
            highest = max(each.placement for each in (*steps[:position], trial))
            if trial.calls_python and highest >= Placement.PYTHON:  # it may leave state behind
                trial = replace(trial, placement=Placement.NEW_PROCESS)
                self._launcher.engine.expect(len(input.splits))
            work = ((0, split, input.guesses) for split in samples.for_trials(input.splits))
            for outcome in list(self._launcher.launch((*steps[:position], trial), work)):
                match outcome.failure:
                    # Only the job itself can tell a line's number in a later split.
                    case WrongCombiner() | WorkerDied(place=None | Place(after=0)) as failure:
                        raise failure
                self._accounting.trials += [block.data().decode() for block in outcome.blocks]

    def _launching(self, input: Verifier, steps: Steps) -> Execute:
        return partial(self._launcher.launch, steps, first_serial=input.first_serial)

    def _pass(self, label: str, input: Verifier, steps: Steps) -> Generator[Outcome]:
        return self._accepted(label, input, self._launching(input, steps))

    def _accepted(
        self, label: str, input: Verifier, launch: Execute, is_timed: bool = False
    ) -> Generator[Outcome]:
        self._launcher.progress.begin(label, sum(split.size for split in input.splits))
        if is_timed:
            launch = slow_items.splitting_if_slow(input, launch, self._launcher.engine)
        return input.outcomes(launch)


def _number_rows(
    frames: Iterator[pl.DataFrame], context: Context, *, starts: Sequence[int]
) -> Iterator[pl.DataFrame]:
    start = starts[context.number]
    for frame in frames:
        numbers = pl.int_range(start, start := start + frame.height, dtype=pl.UInt64, eager=True)
        yield frame.with_columns(numbers.alias(NUMBER))


def _discard(batches: Iterator[object], context: Context) -> Iterator[bytes]:
    deque(batches, maxlen=0)
    yield from ()
