"""Output as Hadoop lays it out: a file for each of the last tasks, and an empty `_SUCCESS`."""

import bz2
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Flow, Step
from keyfold.storage.commit import JobCommitter, StagingFolder

_COMPRESSORS: dict[str, Callable[[], Any]] = {
    ".bz2": bz2.BZ2Compressor,
    ".deflate": zlib.compressobj,
    ".gz": partial(zlib.compressobj, wbits=31),
}


@dataclass(frozen=True)
class Parts:
    suffix: str = ""
    """That of the compression."""
    lazy: bool = False
    """A task without output leaves no file."""

    def write(
        self,
        driver: Driver,
        flow: Flow[bytes],
        committer: JobCommitter,
        numbers: Sequence[int] = (),
    ) -> None:
        """The flow gives bytes. Its tasks are numbered in their order, or else by `numbers`."""
        step = Step(partial(self._attempt, staging=committer.staging), writes=True)
        for task, (attempt, size) in enumerate(driver.write(flow.then(step))):
            if size or not self.lazy:
                number = numbers[task] if numbers else task
                committer.accepted[f"part-{number:05}{self.suffix}"] = attempt

    def _attempt(
        self, batches: Iterator[bytes], context: Context, *, staging: StagingFolder
    ) -> Iterator[bytes]:
        compressor, size = _COMPRESSORS[self.suffix]() if self.suffix else None, 0
        with staging.attempt() as (name, file):
            for data in batches:
                file.write(compressor.compress(data) if compressor else data)
                context.outcome.metrics["records_written"] += data.count(b"\n")
                size += len(data)
            file.write(compressor.flush() if compressor else b"")
        context.outcome.written.append((name, size))
        yield from ()
