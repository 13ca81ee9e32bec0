"""How many partitions a shuffle gets, and with which keys, from its size and samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from keyfold.options import KB, MB
from keyfold.runtime.engine import Engine
from keyfold.runtime.map_side import HotKeyShares, Partitioning
from keyfold.runtime.partitioner import RangePartitioner
from keyfold.runtime.stage import Placement, Stage

_WORTH_SHARING = 12 * MB
"""Less shuffled data than this is reduced faster by one thread than it is partitioned."""
_SMALLEST_PIECE = 32 * KB
"""What a reducer takes from one block. Smaller pieces cost more than cutting a partition again."""
_ENOUGH_TASKS = 16


class InputSample(NamedTuple):
    """Of one input of a stage."""

    keys: pl.DataFrame
    """Pooled. Their weights add up to all of the input's map output."""
    spans: Sequence[tuple[float, float]]
    """Between which fractions of the input each of the pooled samples was taken."""


def partition_count(stage: Stage[Any], size: int, map_tasks: int, engine: Engine) -> int:
    if asked := stage.partitions or (engine.options.partitions if stage.key else 1):
        return asked
    cores, budget = engine.parallelism, max(engine.memory_budget, MB)
    for_memory = min(3 * size // (2 * budget) + 1, budget // _SMALLEST_PIECE)
    # Even few keys may keep a Python reducer busy, and its workers are running already.
    if not (map_tasks > 1 if stage.reducer.calls_python else size > _WORTH_SHARING):
        return for_memory
    # While they are few, smaller partitions cost no time, and their reducers take less memory.
    rounds = 0 if engine.distributed else min(size // (cores * 10 * MB), 16)
    return cores * max(2, rounds, -(-for_memory // cores))


def is_clustered(sample: InputSample, tasks: int, count: int) -> bool:
    """Whether many of `count` ranges have keys from few of the sampled tasks, as in sorted input.

    Such a sample says little about the splits between those tasks.
    """
    keys = sample.keys
    ranges = RangePartitioner.choose(keys, count).numbers(keys["key"]).alias("range")
    by_chance = tasks * (1 - pl.lit(1 - 1 / tasks).pow(pl.len()))
    found = keys.group_by(ranges).agg(
        pl.col("weight").sum(),
        are_few=pl.col("sample").n_unique() < (0.6 * by_chance).clip(upper_bound=_ENOUGH_TASKS),
    )
    return bool(found.filter("are_few")["weight"].sum() > found["weight"].sum() / 10)


def partitioning(
    stage: Stage[Any], samples: Sequence[InputSample | None], size: int, count: int, engine: Engine
) -> Partitioning:
    """An input without rows has no sample."""
    # A worker would get its blocks through files anyway, and of a large shuffle few would stay.
    spills = stage.reducer.placement >= Placement.PYTHON or size > 2 * engine.options.memory
    if stage.prepartitioned:
        return Partitioning(stage.key[:1], RangePartitioner.between_numbers(count), spills=spills)
    pools = [sample.keys for sample in samples if sample]
    pool = pl.concat(pools, how="vertical_relaxed").sort("key") if pools[1:] else pools[0]
    ranges = RangePartitioner.choose(pool, count)
    if stage.spread:
        by_input = [_shares(own, ranges, size // count + 1) if own else {} for own in samples]
        shares = {
            n: [own.get(n, HotKeyShares()) for own in by_input] for n in sorted(ranges.of_one_key)
        }
        spread = {n: all for n, all in shares.items() if any(own.partitions > 1 for own in all)}
        return Partitioning(stage.key, ranges, spread, spills)
    # A hot key's own range streams to its reducer. With neighbours, it would be cut out first.
    if size <= engine.memory_budget or stage.partitions or engine.options.partitions:
        ranges = replace(ranges, alone=ranges.alone.clear())
    return Partitioning(stage.key, ranges, spills=spills)


def _shares(sample: InputSample, ranges: RangePartitioner, size: int) -> dict[int, HotKeyShares]:
    """By range, were it cut into shares of about a size."""
    totals = sample.keys.group_by(ranges.numbers(sample.keys["key"]).alias("range")).agg(
        pl.col("weight").sum(), first=pl.col("sample").min(), last=pl.col("sample").max()
    )
    return {
        number: HotKeyShares(
            int(own) // size + 1, int(own), sample.spans[first][0], sample.spans[last][1]
        )
        for number, own, first, last in totals.iter_rows()
    }
