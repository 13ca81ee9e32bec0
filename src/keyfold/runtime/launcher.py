"""Making tasks of splits, and handing them to the engine."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from keyfold.runtime.accounting import Accounting
from keyfold.runtime.blocks import tie_to_file
from keyfold.runtime.budget import largest_task_share
from keyfold.runtime.context import Meter, Outcome, TaskSettings
from keyfold.runtime.engine import Engine
from keyfold.runtime.key_samples import NO_SAMPLE, KeySampler
from keyfold.runtime.progress import Progress
from keyfold.runtime.side_files import SideFiles
from keyfold.runtime.stage import Steps
from keyfold.runtime.task import Task
from keyfold.runtime.verify import Work

if TYPE_CHECKING:
    from keyfold.runtime.checkpoint import Checkpoint


class Launcher(NamedTuple):
    engine: Engine
    progress: Progress
    side_files: SideFiles
    accounting: Accounting
    checkpoint: "Checkpoint | None"
    meter: Meter | None

    def launch(
        self, steps: Steps, work: Work, sampler: KeySampler = NO_SAMPLE, first_serial: int = 0
    ) -> Generator[Outcome]:
        """The outcomes, in the order of the work."""
        started, label = deque[Task](), self.progress.label
        policy, budget = self.accounting.rejects.policy, self.engine.memory_budget
        run, largest_key = str(self.engine.scratch), largest_task_share(self.engine.options)
        settings = TaskSettings(
            budget, self.side_files, policy, self.meter, first_serial, run, largest_key
        )
        # Partitioning again takes no longer than saving the same rows a second time would.
        checkpoint = None if steps and steps[-1].partitioning else self.checkpoint
        kept = checkpoint.keeping(steps, settings, sampler.key) if checkpoint else lambda t: t

        def tasks() -> Iterator[Task]:
            for number, split, guesses in work:
                started.append(kept(Task(split, steps, settings, guesses, number, sampler)))
                yield started[-1]

        with closing(self.engine.run(tasks(), self.progress.report)) as outcomes:
            for outcome in outcomes:
                self.progress.finish(started.popleft())
                if checkpoint:
                    checkpoint.note(outcome)
                if self.meter and not outcome.reused:
                    self.accounting.stats.timeline.append((label, *outcome.span))
                if outcome.spill_file:
                    tie_to_file(outcome.blocks + outcome.skipped.blocks, outcome.spill_file)
                yield outcome
        self.side_files.require_unchanged()
