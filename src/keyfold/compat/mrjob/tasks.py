"""The steps that run one phase: in a workplace, and on a job object of its own."""

import io
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from keyfold.compat import text
from keyfold.compat.environment import JobEnvironment, TaskEnvironment
from keyfold.compat.mrjob import compiled, handover
from keyfold.compat.mrjob.hooks import Hooks, blaming
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.pairs import JsonColumns, JsonGroups, in_a_frame, out_of
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.shipping import Maker, ShippedJob
from keyfold.compat.text import LINES, InputSplit, LineBatch
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange, Partition
from keyfold.storage.files import InputFile
from keyfold.udf import folding
from keyfold.udf.columnar import KEY, Pairs, Runs


@dataclass(frozen=True)
class Task:
    job: ShippedJob
    phase: Phase
    following: Phase | None
    """The last phase gives bytes."""
    surroundings: JobEnvironment
    sorts_values: bool
    compiles: bool
    watched: bool
    """It raises `SharedState` if the job needs all its tasks in one process."""

    def map_input(self, texts: Iterator[LineBatch], context: Context) -> Iterator[Any]:
        yield from self._run(texts, context, next(texts).split)
        deque(texts, maxlen=0)  # the next task starts where this one's lines end

    def map_stored(self, frames: Iterator[pl.DataFrame], context: Context) -> Iterator[Any]:
        batches = out_of(frames)
        return self._run(batches if self.phase.takes_pairs else map(LineBatch, batches), context)

    def combine(self, batches: Iterator[Any], context: Context) -> Iterator[Any]:
        """It sees all of its mapper's output at once, which is sorted on disk if need be."""
        only, blocks = next(batches), []
        for batch in filter(len, batches):
            blocks.append(context.store.put(_frame(only)))
            only = batch
        if self.phase.takes_pairs and not blocks:
            yield from self._run(only.content if isinstance(only, JsonColumns) else only, context)
        else:
            blocks, only = [*blocks, context.store.put(_frame(only))], None
            yield from self.reduce(Partition([blocks], (KEY,)).read(context), context)

    def reduce(self, ranges: Iterator[KeyRange], context: Context) -> Iterator[Any]:
        if self.phase.takes_pairs:
            return self._run(ranges, context)
        by = (KEY, LINES) if self.sorts_values else (KEY,)
        frames = chain.from_iterable(keys.sorted_frames(by) for keys in ranges)
        return self._run(
            (LineBatch(data) for f in frames for data in text.as_bytes(f[LINES])), context
        )

    def _run(self, given: Any, context: Context, piece: InputSplit | None = None) -> Iterator[Any]:
        phase, counters = self.phase, context.outcome.counters
        with self.surroundings.for_task(
            not phase.is_sorted, context.number, piece, counters, context.store.path.parent
        ) as place:
            if command := phase.command or phase.pre_filter:
                data = command.run((each.data for each in given), place, text.batch_size(context))
                if phase.command:
                    yield from self._from_lines(data)
                    return
                given = map(LineBatch, data)
            inputs = self._raw(piece.file, place) if piece and "mapper_raw" in phase.hooks else ()
            with (
                self.job.at_work(place, self.watched) as make,
                blaming("job", lambda: f"the {phase}"),
            ):
                job = make(phase, *inputs)
                if phase.loops_itself:
                    output = executed(job, (each.data for each in given), place.folder)
                    yield from self._from_lines(output)
                else:
                    yield from self._through_hooks(job, make, given, context)

    def _through_hooks(
        self, job: MRJob, make: Maker, given: Any, context: Context
    ) -> Iterator[Any]:
        phase, following = self.phase, self.following
        read, write = job.pick_protocols(phase.step, phase.role)
        sources = self.job.sources if self.compiles else None
        hooks = Hooks(phase, job.steps()[phase.step], read, sources, context)
        stretches: Iterable[handover.Stretch]
        if "mapper_raw" in phase.hooks:
            stretches = [hooks.called("mapper_raw", *job.options.args)]
        elif not phase.takes_pairs:
            stretches = hooks.on_lines(given)
        elif not phase.is_sorted:
            stretches = hooks.on_pairs(given)
        elif isinstance(given, JsonGroups | Pairs):
            stretches = hooks.on_a_batch(given, bool(following and following.is_sorted))
        else:
            stretches = hooks.on_keys(given)
        stretches = hooks.around(stretches)
        if not (following and following.takes_pairs):
            return self._from_lines(handover.as_lines(stretches, write, context))
        if not following.is_sorted:
            return map(in_a_frame, handover.as_pairs(stretches))
        batches: Iterator[Any] = handover.as_groups(stretches, context)
        if self._may_derive_a_combiner():
            reducer = make(following).steps()[following.step]["reducer"]
            batches = folding.deriving(
                batches, compiled.folds(reducer, self.job.sources, False), context
            )
        return (JsonColumns(b) if isinstance(b, Pairs | Runs) else b for b in batches)

    def _may_derive_a_combiner(self) -> bool:
        is_plain = (self.phase.step, self.phase.role) == (
            0,
            "mapper",
        ) and "mapper_final" not in self.phase.hooks
        return (
            self.compiles
            and is_plain
            and bool(self.following and self.following.hooks == {"reducer"})
        )

    def _from_lines(self, lines: Iterable[bytes]) -> Iterator[Any]:
        if not self.following:
            return iter(lines)
        lines = chain([b""], filter(None, lines))  # even a task without output leaves a block
        if self.following.is_sorted:
            return (handover.as_rows(data, self.sorts_values) for data in lines)
        return map(in_a_frame, lines)

    def _raw(self, file: InputFile, place: TaskEnvironment) -> tuple[str, str]:
        """A path at which `mapper_raw` finds the file unpacked, and its URI."""
        if file.path.local and not file.compression:
            return str(file.path), str(file.path)
        name = Path(file.name).stem if file.compression else Path(file.name).name
        copy = Path(tempfile.mkdtemp(dir=place.folder), name)
        with file.open() as original, copy.open("wb") as target:
            shutil.copyfileobj(original, target)
        return str(copy), str(file.path)


def executed(job: MRJob, lines: Iterable[bytes], folder: Path) -> Iterator[bytes]:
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


def _frame(batch: Any) -> pl.DataFrame:
    return batch if isinstance(batch, pl.DataFrame) else batch.to_frame()
