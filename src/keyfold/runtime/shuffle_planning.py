"""Planning a shuffle from what the mappers emitted: how many partitions, and with which keys."""

from collections import deque
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from keyfold.options import MB
from keyfold.runtime import shuffle
from keyfold.runtime.blocks import Block
from keyfold.runtime.engine import Engine
from keyfold.runtime.guesses import NO_GUESSES
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.partitioner import RangePartitioner
from keyfold.runtime.shuffle import Partition
from keyfold.runtime.stage import Stage, Step, StoredSplit
from keyfold.runtime.stats import StageStats

_WORTH_SHARING = 12 * MB
"""Less shuffled data than this is reduced faster by one thread than it is partitioned."""
_TASKS_FOR_A_WORKER = 8
"""More partitioning tasks take less memory, but leave more blocks, which a cluster can't afford."""


def partitions(
    stage: Stage[Any], sides: list[list[Block]], stats: StageStats, launcher: Launcher
) -> list[Partition]:
    """The reduce tasks' input. It empties `sides`, which has the blocks of each of the mappers."""
    size = stats.bytes_shuffled = shuffle.size_of(sides)
    count = stage.partitions or _partition_count(stage, stats, launcher.engine)
    if count == 1 or not (stage.prepartitioned or shuffle.has_rows(sides)):
        return [Partition(sides, stage.key)]
    if stage.prepartitioned:
        key, partitioner = stage.key[:1], RangePartitioner.between_numbers(count)
    else:
        key, partitioner = stage.key, shuffle.partitioner_for(sides, stage.key, count)
    if not stage.spread:
        partitioner = replace(partitioner, alone=partitioner.alone.clear())
    cut = partial(shuffle.partition, key=key, partitioner=partitioner)
    launcher.progress.begin(f"{stage.name}: shuffle", size)
    partitioned = _partitioned(sides, Step(cut, partitions=partitioner.count), launcher)
    found, hot = [], partitioner.of_one_key
    for number, part in enumerate(shuffle.gather(partitioned, partitioner.count)):
        if stage.spread and number in hot and shuffle.has_rows(part):
            found += [Partition(share, ()) for share in stage.spread(part, max(size // count, 1))]
        elif stage.prepartitioned or shuffle.has_rows(part):
            found.append(Partition(part, stage.key))
    return found


def _partition_count(stage: Stage[Any], stats: StageStats, engine: Engine) -> int:
    if not stage.key:
        return 1
    if engine.options.partitions:
        return engine.options.partitions
    size, cores = stats.bytes_shuffled, engine.parallelism
    for_memory = 2 * size // max(engine.memory_budget, MB) + 1
    # Even few keys may keep a Python reducer busy, and its workers are running already.
    if not (stats.map_tasks > 1 if stage.reducer.calls_python else size > _WORTH_SHARING):
        return for_memory
    # While they are few, smaller partitions cost no time, and their reducers take less memory.
    rounds = 0 if engine.distributed else min(size // (cores * 10 * MB), 16)
    return cores * max(2, rounds, -(-for_memory // cores))


def _partitioned(
    sides: list[list[Block]], step: Step[pl.DataFrame, pl.DataFrame], launcher: Launcher
) -> list[list[list[Block]]]:
    """Blocks by side, task and partition. Each old one is let go of as soon as it is cut up."""
    engine, waiting, side_of_task = launcher.engine, deque[list[Block]](), list[int]()
    tasks = engine.parallelism * (1 if engine.distributed else _TASKS_FOR_A_WORKER)
    for side, blocks in enumerate(sides):
        share = sum(block.size for block in blocks) // tasks
        waiting += engine.groups_by_size(blocks, min(engine.memory_budget, max(share, MB)))
        side_of_task += [side] * (len(waiting) - len(side_of_task))
        blocks.clear()
    work = ((n, StoredSplit(waiting.popleft()), NO_GUESSES) for n in range(len(waiting)))
    partitioned: list[list[list[Block]]] = [[] for _ in sides]
    for side, outcome in zip(side_of_task, launcher.launch((step,), work), strict=True):
        if outcome.failure:
            raise outcome.failure
        partitioned[side].append(outcome.blocks)
    return partitioned
