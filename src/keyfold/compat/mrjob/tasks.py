"""The steps that run one phase: in a task's folder, and on a job object of its own."""

import io
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from keyfold.compat import text
from keyfold.compat.environment import JobEnvironment, TaskEnvironment
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.hooks import Hooks
from keyfold.compat.mrjob.lines import EncodedPairs, sorted_lines
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.serialization import AS_JSON, AS_SORTED_JSON
from keyfold.compat.mrjob.shipping import ShippedJob
from keyfold.compat.text import InputSplit, LineBatch
from keyfold.compiler.source import Sources
from keyfold.errors import KeyfoldError
from keyfold.pickling import Unsent
from keyfold.runtime.context import Context, NeedsProcess
from keyfold.runtime.shuffle import KeyRange, ReduceInput
from keyfold.runtime.stage import Placement
from keyfold.storage.files import InputFile
from keyfold.udf.collector import collect, in_batches
from keyfold.udf.columnar import KEY
from keyfold.udf.failures import Records, reporting
from keyfold.udf.groups import Collected

JOB = "job"


@dataclass(frozen=True)
class PhaseSteps:
    job: ShippedJob
    phase: Phase
    following: Phase | None
    """None for the last phase, which gives the output's bytes."""
    environment: JobEnvironment
    sources: Sources | None
    """None if nothing is to be compiled."""
    on_shared_state: Callable[[Context], None] | None
    """Called if the task has changed a variable that later tasks of its process would see."""
    pure: Unsent = field(default_factory=Unsent)
    """If the phase only computes: under `JOB`, one object for all its tasks; and their programs."""

    @property
    def placement(self) -> Placement:
        return Placement.COMPILED if self.pure else Placement.WORKER_PROCESS

    def map_input(self, batches: Iterator[LineBatch], context: Context) -> Iterator[Any]:
        yield from self._run(batches, context, next(batches).split)
        deque(batches, maxlen=0)  # the next task starts where this one's lines end

    def map_stored(self, batches: Iterator[Records], context: Context) -> Iterator[Any]:
        lines = (LineBatch(data) for batch in batches for data in batch)
        return self._run(batches if self.phase.takes_pairs else lines, context)

    def combine(self, batches: Iterator[Any], context: Context) -> Iterator[Any]:
        """As in mrjob, it runs once on all of a map task's output, sorted on disk if need be."""
        only, blocks = next(batches), []
        for batch in filter(len, batches):
            blocks.append(context.store.put(only.to_frame()))
            only = batch
        if self.phase.takes_pairs and not (blocks or self.phase.sorts_values):
            yield from self._run(only, context)
        else:
            blocks, only = [*blocks, context.store.put(only.to_frame())], None
            yield from self.reduce(ReduceInput([blocks], (KEY,)).read(context), context)

    def derive(self, batches: Iterator[Collected], context: Context) -> Iterator[Collected]:
        """The reducer is fetched before the mapper starts, since each needs the process."""
        if self.pure:
            yield from self._pure_hooks().reduce_runner().derive(batches, context)
            return
        with (
            self._task_environment(context) as task,
            self.job.loaded(task) as new_job,
            reporting_on(self.phase),
        ):
            reducer = Hooks(new_job(self.phase), self.phase, self.sources).reduce_runner()
        yield from reducer.derive(batches, context)

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Any]:
        if self.phase.takes_pairs or self.phase.takes_packed:
            return self._run(ranges, context)
        lines = chain.from_iterable(sorted_lines(keys, self.phase.sorts_values) for keys in ranges)
        return self._run(map(LineBatch, lines), context)

    def _pure_hooks(self) -> Hooks:
        return Hooks(self.pure[JOB], self.phase, self.sources, self.pure)

    def _task_environment(
        self, context: Context, split: InputSplit | None = None
    ) -> AbstractContextManager[TaskEnvironment]:
        context.require_process()
        is_map, counters = not self.phase.is_sorted, context.outcome.counters
        scratch = context.store.path.parent
        return self.environment.for_task(is_map, context.number, split, counters, scratch)

    def _run(self, given: Any, context: Context, split: InputSplit | None = None) -> Iterator[Any]:
        if self.pure:
            with reporting_on(self.phase):
                yield from self._through(self._pure_hooks(), given, context)
            return
        phase, watcher = self.phase, self.on_shared_state and partial(self.on_shared_state, context)
        with self._task_environment(context, split) as task:
            if command := phase.command or phase.pre_filter:
                data = command.run((each.data for each in given), task, text.batch_size(context))
                if phase.command:
                    yield from self._from_lines(data)
                    return
                given = map(LineBatch, data)
            whole = split.file if split and "mapper_raw" in phase.hooks else None
            with (
                _as_a_path(whole, task) if whole else nullcontext(()) as inputs,
                self.job.loaded(task, watcher) as new_job,
                reporting_on(phase),
            ):
                job = new_job(phase, *inputs)
                if phase.has_own_loop:
                    lines = executed(job, (each.data for each in given), task.folder)
                    yield from self._from_lines(lines)
                else:
                    yield from self._through(Hooks(job, phase, self.sources), given, context)

    def _through(self, hooks: Hooks, given: Any, context: Context) -> Iterator[Any]:
        following, streams = self.following, hooks.streams(given, context)
        if following and following.takes_packed:
            return hooks.packed(streams, context)
        if not (following and following.takes_pairs):
            return self._from_lines(hooks.written(streams, context))
        how = AS_SORTED_JSON if following.sorts_values else AS_JSON
        return (collect if following.is_sorted else in_batches)(streams, how, context)

    def _from_lines(self, lines: Iterable[bytes]) -> Iterator[Any]:
        if not (self.following and self.phase.is_shuffled):
            return iter(lines)
        lines = chain([b""], filter(None, lines))  # even a task without output leaves a block
        return (EncodedPairs(data, self.following.sorts_values) for data in lines)


def reporting_on(phase: Phase) -> AbstractContextManager[None]:
    """For what fails outside any one call of a hook."""
    return reporting(str(phase), lambda: "its input", but=(KeyfoldError, NeedsProcess))


@contextmanager
def _as_a_path(file: InputFile, task: TaskEnvironment) -> Iterator[tuple[str, ...]]:
    """Where `mapper_raw` finds the file on this machine, and its URI."""
    if not (path := file.path.local):
        path = Path(tempfile.mkdtemp(dir=task.folder), file.path.name)
        with file.open() as original, path.open("wb") as copy:
            shutil.copyfileobj(original, copy)
    with file.watched():
        yield str(path), str(file.path)


def executed(job: JobDefinition, lines: Iterable[bytes], folder: Path) -> Iterator[bytes]:
    """The job's own loop, between two files."""
    with tempfile.TemporaryFile(dir=folder) as stdin, tempfile.TemporaryFile(dir=folder) as stdout:
        stdin.writelines(lines)
        stdin.seek(0)
        job._stdin, job._stdout = stdin, stdout
        text = io.TextIOWrapper(stdout, "utf-8", write_through=True)
        try:
            with redirect_stdout(text):
                job.execute()
        finally:
            text.detach()
        stdout.seek(0)
        while data := stdout.read(2**22) + stdout.readline():
            yield data + b"\n" * (not data.endswith(b"\n"))
