"""What a run has done. Only accepted outcomes count, so a task that runs twice counts once."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager

from keyfold.errors import RecordError
from keyfold.runtime.context import Outcome, PartFile
from keyfold.runtime.lookalikes import Lookalikes
from keyfold.runtime.origins import Origins
from keyfold.runtime.rejects import Rejects
from keyfold.runtime.stats import Stats, TaskSet
from keyfold.warning import Warnings


class Accounting:
    def __init__(self, rejects: Rejects, origins: Origins) -> None:
        self.stats, self.rejects, self.origins = Stats(), rejects, origins
        self.trials: list[str] = []
        """What the combiners were tried on."""
        self.written: list[PartFile] = []
        self.warnings, self.lookalikes = Warnings(), Lookalikes()

    @contextmanager
    def preparing(self, tasks: TaskSet) -> Iterator[None]:
        """For the passes that come before the tasks' own."""
        started = time.perf_counter()
        with self._tracing():
            yield
        tasks.add_time(time.perf_counter() - started)

    def counted(self, tasks: TaskSet, outcomes: Iterator[Outcome]) -> Generator[Outcome]:
        self.stats.begin(tasks)
        started, warnings = time.perf_counter(), Warnings()
        try:
            with self._tracing():
                for outcome in outcomes:
                    elapsed = time.perf_counter() - started
                    started += elapsed
                    self.stats.add(outcome, elapsed, tasks)
                    self.rejects.add(outcome, self.origins)
                    self.stats.metrics["bad_records"] = self.rejects.count
                    self.written += outcome.written
                    warnings.extend(outcome.warnings)
                    self.lookalikes.add(outcome.key_samples)
                    yield outcome
        finally:
            warnings.relocate(self.origins.traced)
            self.warnings.merge(warnings)

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        try:
            yield
        except RecordError as error:
            error.place = self.origins.traced(error.place)
            raise
