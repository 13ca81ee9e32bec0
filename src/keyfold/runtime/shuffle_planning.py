"""One stage's shuffle, as the driver sees it: from its map tasks to the splits of its reduce tasks.

A large stage first runs a few map tasks from all over its input. Their keys decide the partitions,
and the other map tasks partition their own output, which is thus written once. Output that isn't
partitioned by the end gets tasks of its own for that. They take all of it if the stage is small,
if its input is sorted by the key, or if a checkpoint keeps the map tasks.
"""

from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate, chain, islice, pairwise
from random import Random
from typing import Any, NamedTuple

import polars as pl

from keyfold.options import MB
from keyfold.runtime import shuffle_sizing
from keyfold.runtime.blocks import Block
from keyfold.runtime.context import Outcome
from keyfold.runtime.guesses import NO_GUESSES, Guess, Guesses, agree
from keyfold.runtime.key_samples import (
    FEW_KEYS,
    KeySampler,
    most_keys,
    pooled,
    sample_keys,
)
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.map_output import IndexedBlock, MapOutputs
from keyfold.runtime.map_side import Partitioning
from keyfold.runtime.shuffle import ReduceSplit, has_rows, without_rows
from keyfold.runtime.shuffle_sizing import InputSample, is_clustered
from keyfold.runtime.stage import Split, Stage, Steps, StoredSplit
from keyfold.runtime.stats import StageStats
from keyfold.runtime.verify import Execute, Verifier, Work

_KEYS_FOR_A_RANGE, _MOST_KEYS = 1000, 200_000
"""With a sample of so many, the size of a range is off by some 3%."""
_TASKS_FOR_A_WORKER = 8
"""More partitioning tasks take less memory, but leave smaller pieces for the reducers."""


class MapInput(NamedTuple):
    """One input of the stage."""

    input: Verifier
    steps: Steps


class _MapResult(NamedTuple):
    blocks: list[Block]
    shuffle_sample: pl.DataFrame | None

    @classmethod
    def of(cls, outcome: Outcome) -> "_MapResult":
        return cls(outcome.blocks, outcome.shuffle_sample)

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)


class ShufflePlanner:
    def __init__(
        self, stage: Stage[Any], mappers: Sequence[MapInput], stats: StageStats, launcher: Launcher
    ) -> None:
        self._stage, self._mappers, self._stats = stage, mappers, stats
        self._launcher, self._engine = launcher, launcher.engine
        self._sampled: list[dict[int, Outcome]] = [{} for _ in mappers]
        self._guesses: list[dict[Hashable, Guess]] = [{} for _ in mappers]
        """The highest of each input's sample."""
        self._early: Partitioning | None = None
        self._results: list[list[_MapResult]] = []
        self._columns: list[Block] = []
        """An empty block of each input."""

    def sample(self) -> None:
        """Run a few map tasks ahead of the others, if that is likely to pay."""
        tasks = [len(mapper.input.splits) for mapper in self._mappers]
        count = _tasks_to_sample(sum(tasks), self._engine.parallelism)
        # A task that a checkpoint keeps must not depend on the other tasks' input.
        if (
            not (count and self._stage.key)
            or self._stage.partitions == 1
            or self._launcher.checkpoint
        ):
            return
        for side, mapper in enumerate(self._mappers):
            own = min(max(count * tasks[side] // sum(tasks), 4), tasks[side])
            numbers = _spread_over(tasks[side], own)
            work = [(n, mapper.input.splits[n], mapper.input.guesses) for n in numbers]
            self._launcher.progress.begin(self._stats.label, sum(w[1].size for w in work))
            outcomes = self._launch(side, mapper.steps, own, work)
            self._sampled[side].update(zip(numbers, outcomes, strict=True))
            for outcome in self._sampled[side].values():
                for slot, guess in () if outcome.failure else outcome.guesses.items():
                    self._guesses[side][slot] = max(guess, self._guesses[side].get(slot, guess))
        self._early = self._from_the_sample()

    def map_tasks(self, side: int) -> Execute:
        """Runs the map tasks of one input, except those that the sample has run."""
        steps, tasks = self._mappers[side].steps, len(self._mappers[side].input.splits)
        if self._early:
            steps += (self._early.step(side, range(tasks + 1), self._guesses[side]),)
        launch = partial(self._launch, side, steps, tasks)
        sampled = self._sampled[side]
        return partial(self._with_the_sample, sampled, launch) if sampled else launch

    def add(self, accepted: Iterable[Outcome]) -> None:
        """The outcomes of the next input's map tasks."""
        self._results.append(list(map(_MapResult.of, accepted)))

    def reduce_splits(self) -> list[ReduceSplit]:
        stage, sides = self._stage, [_blocks_of(results) for results in self._results]
        size = self._stats.bytes_shuffled = sum(block.size for block in chain(*sides))
        is_partitioned = any(isinstance(block, IndexedBlock) for block in chain(*sides))
        count = shuffle_sizing.partition_count(stage, size, self._stats.map_tasks, self._engine)
        if not is_partitioned and (count == 1 or not (stage.prepartitioned or has_rows(sides))):
            return [ReduceSplit(sides, stage.key)]
        self._columns = [without_rows(b[0]) if b else Block.of(pl.DataFrame()) for b in sides]
        partitioning = self._early if is_partitioned else None
        partitioning = partitioning or self._from_all_output(size, count)
        origin = self._origin(sides, partitioning)
        del sides
        self._launcher.progress.begin(f"{stage.name}: shuffle", size)
        outputs = [
            MapOutputs(self._partitioned(side, partitioning), self._engine.scratch)
            for side in range(len(self._results))
        ]
        return list(self._splits(outputs, partitioning, origin))

    def _launch(self, side: int, steps: Steps, tasks: int, work: Work) -> Generator[Outcome]:
        sampler = KeySampler.for_tasks(self._stage.key, tasks, self._engine.memory_budget)
        return self._launcher.launch(steps, work, sampler, self._mappers[side].input.first_serial)

    def _with_the_sample(
        self, sampled: dict[int, Outcome], launch: Execute, work: Work
    ) -> Generator[Outcome]:
        """The outcomes of the work, in its order.

        One of the sample is taken out as it is given, so a task that must run again really does.
        """
        waiting = deque[tuple[int, int]]()

        def others() -> Iterator[tuple[int, Split[Any], Guesses]]:
            for number, split, guesses in work:
                waiting.append((number, split.size))
                if number not in sampled:
                    yield number, split, guesses

        def due() -> Iterator[Outcome]:
            while waiting and waiting[0][0] in sampled:
                number, size = waiting.popleft()
                self._launcher.progress.add(size)
                yield sampled.pop(number)

        rest = others()
        first = list(islice(rest, 1))
        yield from due()  # before any launch, so that a bad first split ends the job at once
        with closing(launch(chain(first, rest))) as outcomes:
            for outcome in outcomes:
                yield from due()
                waiting.popleft()
                yield outcome
        yield from due()

    def _from_the_sample(self) -> Partitioning | None:
        """A task that failed may only have started in mid-record, so it just doesn't count."""
        results, scales, size = list[dict[int, _MapResult]](), list[float](), 0
        for side, (input, _) in enumerate(self._mappers):
            results.append({})
            for number, outcome in self._sampled[side].items():
                if not outcome.failure and agree(outcome.guesses, self._guesses[side]):
                    results[-1][number] = _MapResult.of(outcome)
            read = sum(input.splits[number].size + 1 for number in results[-1])
            scales.append(sum(split.size + 1 for split in input.splits) / max(read, 1))
            size += int(scales[-1] * sum(result.size for result in results[-1].values()))
        tasks = sum(len(input.splits) for input, _ in self._mappers)
        count = shuffle_sizing.partition_count(self._stage, size, tasks, self._engine)
        key_types = {
            tuple(block.schema[name] for name in self._stage.key)
            for own in results
            for block in _blocks_of(own.values())
            if block.schema and block.rows
        }
        if count == 1 or len(key_types) != 1:
            return None
        samples = []
        for (input, _), own, scale in zip(self._mappers, results, scales, strict=True):
            spans = list(pairwise([*(number / len(input.splits) for number in own), 1]))
            samples.append(sample := self._pooled(list(own.values()), spans, count, scale))
            if sample and len(own) < len(input.splits) and is_clustered(sample, len(own), count):
                return None
        return shuffle_sizing.partitioning(self._stage, samples, size, count, self._engine)

    def _from_all_output(self, size: int, count: int) -> Partitioning:
        samples = []
        for results in [] if self._stage.prepartitioned else self._results:
            starts = [0, *accumulate(result.size + 1 for result in results)]
            spans = list(pairwise(start / max(starts[-1], 1) for start in starts))
            samples.append(self._pooled(results, spans, count))
        return shuffle_sizing.partitioning(self._stage, samples, size, count, self._engine)

    def _pooled(
        self,
        results: Sequence[_MapResult],
        spans: Sequence[tuple[float, float]],
        count: int,
        scale: float = 1,
    ) -> InputSample | None:
        """Blocks that stayed in memory are sampled only now that there is a need."""
        most = min(_MOST_KEYS, most_keys(self._engine.memory_budget))
        share = min(_KEYS_FOR_A_RANGE * count, most) / sum((r.size for r in results), 1)
        samples, places = [], []
        for result, span in zip(results, spans, strict=True):
            own = [
                sample_keys(b.frame(), self._stage.key, b.size, max(int(b.size * share), FEW_KEYS))
                for b in result.blocks
                if b.rows and not b.is_sampled
            ]
            own += [] if result.shuffle_sample is None else [result.shuffle_sample]
            if own:
                samples.append(pl.concat(own, how="vertical_relaxed") if own[1:] else own[0])
                places.append(span)
        if not samples:
            return None
        return InputSample(pooled(samples).with_columns(pl.col("weight") * scale), places)

    def _origin(self, sides: list[list[Block]], partitioning: Partitioning) -> str | None:
        """For a checkpoint: a name for all that decides what a partition holds."""
        if not self._launcher.checkpoint:
            return None
        from keyfold.runtime.fingerprint import fingerprint

        groups = [list(map(len, self._groups(blocks))) for blocks in sides if partitioning.shares]
        return fingerprint(
            sides, partitioning.key, partitioning.ranges, partitioning.shares, groups
        )

    def _groups(self, blocks: list[Block]) -> list[list[Block]]:
        """Each is for one partitioning task."""
        engine, blocks = self._engine, [block for block in blocks if block.rows]
        tasks = engine.parallelism * (1 if engine.distributed else _TASKS_FOR_A_WORKER)
        share = sum(block.size for block in blocks) // tasks
        return engine.groups_by_size(blocks, min(engine.memory_budget, max(share, MB)))

    def _partitioned(self, side: int, partitioning: Partitioning) -> list[IndexedBlock]:
        """All of one input's output, in order. Each old block is let go of once it is cut up."""
        results, self._results[side] = self._results[side], []
        if partitioning is self._early:
            starts: Sequence[int] = range(len(results) + 1)
            groups = deque([block for block in r.blocks if block.rows] for r in results)
        else:
            groups = deque(self._groups(_blocks_of(results)))
            starts = [0, *accumulate(sum(block.size + 1 for block in own) for own in groups)]
        for result in results:
            result.blocks.clear()
        done, numbers = dict[int, list[Block]](), list[int]()

        def work() -> Work:
            for number in range(len(groups)):
                if all(isinstance(block, IndexedBlock) for block in groups[0]):
                    done[number] = groups.popleft()
                else:
                    numbers.append(number)
                    yield number, StoredSplit(groups.popleft()), NO_GUESSES

        steps = (partitioning.step(side, starts),)
        for position, outcome in enumerate(self._launcher.launch(steps, work())):
            if outcome.failure:
                raise outcome.failure
            done[numbers[position]] = outcome.blocks
        blocks = [block for number in sorted(done) for block in done[number]]
        indexed = [block for block in blocks if isinstance(block, IndexedBlock)]
        assert len(indexed) == len(blocks)
        return indexed

    def _splits(
        self, outputs: Sequence[MapOutputs], partitioning: Partitioning, origin: str | None
    ) -> Iterator[ReduceSplit]:
        stage, alone = self._stage, partitioning.ranges.of_one_key
        usual = [
            sum(b.size for b in own.blocks) // sum(map(own.has_rows, range(partitioning.count)), 1)
            for own in outputs
        ]

        def references(number: int, side: int) -> list[Block]:
            own, shares = outputs[side], partitioning.shares.get(number)
            size = shares[side].size // shares[side].partitions if shares else usual[side]
            found: list[Block] = []
            for partition in filter(own.has_rows, partitioning.partitions_of(number, side)):
                found.append(own.reference(partition, size + 1))
                found[-1].origin = origin and f"{origin} {side} {partition}"
            return found or [self._columns[side]]

        for number in range(partitioning.ranges.count):
            sides = [references(number, side) for side in range(len(outputs))]
            if stage.spread and number in partitioning.shares and has_rows(sides):
                yield from (ReduceSplit(share, ()) for share in stage.spread(sides, sum(usual)))
            elif stage.prepartitioned or has_rows(sides):
                yield ReduceSplit(sides, () if number in alone else stage.key)


def _tasks_to_sample(tasks: int, cores: int) -> int:
    """Whole rounds of tasks, and at most a third of all: what they give is written twice."""
    count = -(-min(max(tasks // 16, 4), 64) // cores) * cores
    return count if 3 * count <= tasks else 0


def _spread_over(tasks: int, count: int) -> list[int]:
    """The first, and one from each further stretch. At even steps, all might start a file."""
    borders, random = [n * tasks // count for n in range(1, count + 1)], Random(0)
    return [0, *(random.randrange(start, stop) for start, stop in pairwise(borders))][:count]


def _blocks_of(results: Iterable[_MapResult]) -> list[Block]:
    return [block for result in results for block in result.blocks]
