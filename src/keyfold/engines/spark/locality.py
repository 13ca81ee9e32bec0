"""Which Spark task runs which of keyfold's: where it can, the one that has its input."""

from collections import Counter, defaultdict
from typing import Any

from keyfold.engines.spark.serializing import SerializedTask
from keyfold.engines.spark.session import Session
from keyfold.engines.spark.shuffles import ShufflePartition, Shuffles
from keyfold.options import MB
from keyfold.runtime.blocks import groups_by_size

_WORTH_A_TASK = 16 * MB
"""Spark takes tens of milliseconds for a task, so smaller ones may share one."""


def assign(
    tasks: list[SerializedTask], session: Session, shuffles: Shuffles
) -> tuple[Any, list[list[SerializedTask]]]:
    """An RDD with the tasks' blocks, and the tasks to run on each of its partitions."""
    assigned, loads, others = defaultdict(list), Counter[ShufflePartition](), []
    for task in tasks:
        own = {block.partition for block in task.blocks}
        only = own.pop() if len(own) == 1 else None
        # The shares of a hot key lie in one partition, but mustn't all run there.
        if only and (only not in assigned or loads[only] + task.size <= _WORTH_A_TASK):
            assigned[only].append(task)
            loads[only] += task.size
        else:
            others.append(task)
    share = sum(task.size for task in others) // (2 * session.context.defaultParallelism)
    groups = groups_by_size(others, min(share, _WORTH_A_TASK))
    if not any(task.blocks for task in tasks):
        return session.empty(len(groups)), groups
    if groups:
        shuffle = shuffles.repartition([{b for t in group for b in t.blocks} for group in groups])
        assigned |= {ShufflePartition(shuffle, n): group for n, group in enumerate(groups)}
    partitions = sorted(assigned)
    return shuffles.only(partitions), [assigned[partition] for partition in partitions]
