"""The driver: one run, as patterns and outputs see it."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Self, TypeVar

import polars as pl

from keyfold.runtime import calling
from keyfold.runtime.accounting import Accounting
from keyfold.runtime.blocks import Block
from keyfold.runtime.broadcast import Broadcast
from keyfold.runtime.budget import BudgetShares
from keyfold.runtime.cached import CachedBlocks
from keyfold.runtime.context import Meter, PartFile
from keyfold.runtime.early_output import EarlyOutput
from keyfold.runtime.engine import Engine
from keyfold.runtime.launcher import Launcher
from keyfold.runtime.observer import Observer
from keyfold.runtime.origins import Origins
from keyfold.runtime.progress import Progress
from keyfold.runtime.rejects import Rejects
from keyfold.runtime.samples import FirstRows
from keyfold.runtime.scheduler import Scheduler
from keyfold.runtime.side_files import SideFiles
from keyfold.runtime.stage import Flow, Frames, Storable, Stored, stored_first
from keyfold.storage.commit import Outputs

A = TypeVar("A")
B = TypeVar("B")


class Driver:
    def __init__(
        self, launcher: Launcher, observer: Observer, spools: dict[str, Path], outputs: Outputs
    ) -> None:
        self._launcher, self._observer, self._spools = launcher, observer, spools
        self._scheduler = Scheduler(launcher, observer)
        self.options, self.distributed = launcher.engine.options, launcher.engine.distributed
        self.scratch, self.side_files = launcher.engine.scratch, launcher.side_files
        self.accounting, self.outputs = launcher.accounting, outputs
        self.stats, self.rejects = self.accounting.stats, self.accounting.rejects

    @classmethod
    def of(cls, engine: Engine, progress: Progress, meter: Meter | None, outputs: Outputs) -> Self:
        options = engine.options
        accounting = Accounting(Rejects([], outputs), Origins(engine.scratch))
        checkpoint = None
        if options.checkpoint:
            from keyfold.runtime.checkpoint import Checkpoint

            checkpoint = Checkpoint(options.checkpoint, engine.distributed)
        launcher = Launcher(
            engine, progress, SideFiles(options.files), accounting, checkpoint, meter
        )
        return cls(launcher, Observer(), {}, outputs)

    def uncounted(self, observer: Observer | None = None, engine: Engine | None = None) -> "Driver":
        """A driver for looking at the data. What it runs is in no figures and no rejects file."""
        accounting = Accounting(Rejects(self.rejects.policies, None), self.accounting.origins)
        launcher = self._launcher._replace(accounting=accounting, meter=None)
        if engine:
            launcher = launcher._replace(engine=engine, progress=Progress(visible=False))
        other = Driver(launcher, observer or self._observer, self._spools, self.outputs)
        if not observer:  # it reads the same records, so it may start from what is stored
            other._scheduler.stored.update(self._scheduler.stored)
        return other

    def sampling(self) -> "Driver":
        """An uncounted driver that reads only the start of each input."""
        return self.uncounted(FirstRows())

    @property
    def has_worker_processes(self) -> bool:
        return self._launcher.engine.has_worker_processes

    @property
    def shares(self) -> BudgetShares:
        return self._launcher.engine.shares

    def expect(self, tasks: int) -> None:
        """So many tasks will call the user's Python, so their workers may start now."""
        self._launcher.engine.expect(tasks)

    def in_tasks(
        self, function: Callable[[Sequence[A]], Sequence[B]], items: Sequence[A]
    ) -> Generator[B]:
        return calling.in_tasks(self._launcher, function, items)

    def spool(self, name: str) -> Path:
        """Where this run keeps its copy of a pipe."""
        return self._spools.setdefault(name, self.scratch / f"input-{len(self._spools)}")

    def broadcast(self, frame: pl.DataFrame) -> Broadcast:
        return Broadcast(frame, self.scratch)

    def stream(self, flow: Flow[Storable], early: EarlyOutput | None = None) -> Generator[Block]:
        """The flow's output, in order. Blocks that might be taken back wait, or go to `early`."""
        with closing(self._scheduler.outcomes(flow, early)) as outcomes:
            for outcome in outcomes:
                yield from outcome.blocks

    def store(self, flow: Flow[Storable]) -> Stored:
        """The flow's whole output. For as long as the flow exists, barriers will start from it."""
        stored = self._scheduler.stored
        if flow not in stored:
            stored[flow] = Stored([outcome.blocks for outcome in self._scheduler.outcomes(flow)])
        return stored[flow]

    def keep(self, flow: Flow[Storable]) -> CachedBlocks:
        """The flow's whole output, for later runs."""
        return self._launcher.engine.keep(self.stream(flow))

    def reopen(self, cached: CachedBlocks) -> Stored:
        engine = self._launcher.engine
        blocks = engine.reopen(cached)
        size = self.options.split_size or engine.split_size(sum(b.size for b in blocks), False)
        return Stored(engine.groups_by_size(blocks, size))

    def write(self, flow: Flow[Storable]) -> list[PartFile]:
        """Run a flow whose tasks write files. Gives the files, with those of earlier stages."""
        self.accounting.written = []
        deque(self._scheduler.outcomes(flow), maxlen=0)
        return self.accounting.written

    def before_writing(self, flow: Frames) -> Frames:
        """A task that writes output is never reused, so a checkpoint keeps what leads up to it."""
        return stored_first(flow) if self._launcher.checkpoint else flow
