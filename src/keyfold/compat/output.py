"""Output as Hadoop lays it out: a file for each of the last tasks, and an empty `_SUCCESS`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import polars as pl

from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.parts import PartWriter
from keyfold.runtime.stage import Flow, Step
from keyfold.storage.commit import JobCommitter
from keyfold.storage.compression import Compression


def write_parts(
    driver: Driver,
    flow: Flow[bytes],
    committer: JobCommitter,
    numbers: Sequence[int] = (),
    compression: Compression | None = None,
    lazy: bool = False,
) -> None:
    """Parts are numbered in the tasks' order, or else by `numbers`. A `lazy` one is never empty."""
    if driver.options.checkpoint:  # it stores the last tasks' output, which must be frames
        flow = driver.before_writing(flow.then(Step(_to_frames))).then(Step(_to_bytes))
    step = Step(partial(PartWriter(committer.staging).lines, compression=compression), writes=True)
    suffix = compression.suffixes[0] if compression else ""
    for task, part in enumerate(driver.write(flow.then(step))):
        if part.records or not lazy:
            committer.accepted[f"part-{numbers[task] if numbers else task:05}{suffix}"] = (
                part.attempt
            )


def _to_frames(batches: Iterator[bytes], context: Context) -> Iterator[pl.DataFrame]:
    """At least one, or else the task's part would be left out."""
    return (pl.DataFrame({"data": [data]}) for data in chain([b""], batches))


def _to_bytes(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[bytes]:
    return (frame.item() for frame in frames)
