"""From a job to a flow that gives the bytes of its output."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.shipping import ShippedJob
from keyfold.compat.mrjob.tasks import Task
from keyfold.compat.scan import TextScan
from keyfold.compat.settings import REDUCES, Settings
from keyfold.compat.shipped import Shipped
from keyfold.compat.workplace import Surroundings
from keyfold.core.stage import Answers, Barrier, Flow, Stage, Step
from keyfold.jobs.columnar import KEY


@dataclass(frozen=True)
class Launch:
    """A job with all that it ships."""

    job: MRJob
    shipped: Shipped
    for_tasks: ShippedJob

    @classmethod
    def of(cls, job: MRJob, shipped: Shipped) -> "Launch":
        options = job.options
        for path in (*options.upload_files, *job.files(), *options.upload_dirs, *job.dirs()):
            shipped.add(path)
        for path in (*options.upload_archives, *job.archives()):
            shipped.add(path, unpack=True)
        py_files = list(map(shipped.add, options.py_files))
        arguments = list(_with_files_shipped(job, shipped))
        return cls(job, shipped, ShippedJob(type(job), arguments, py_files))

    def settings(self, step: int) -> Settings:
        layers = (
            self.job.jobconf(),
            dict(self.job.options.jobconf),
            self.job.steps()[step]["jobconf"],
        )
        return Settings(
            *(
                {n: _as_text(v) for n, v in layer.items() if v is not None}
                for layer in layers
                if layer
            )
        )

    def surroundings(self, step: int) -> Surroundings:
        variables = dict(self.job.options.cmdenv)
        return Surroundings(
            self.shipped.folder,
            self.settings(step),
            variables,
            as_hadoop=False,
            counter_prefix=f"{step},",
        )

    def flow(self, phases: Sequence[Phase], scan: TextScan, compiles: bool) -> Flow:
        flow, sorts_values = Flow(scan), bool(self.job.sort_values())
        for phase, following in zip(phases, [*phases[1:], None], strict=True):
            surroundings = self.surroundings(phase.step)
            task = Task(self.for_tasks, phase, following, surroundings, sorts_values, compiles)
            if phase.role == "reducer":
                flow = Flow(self._stage(flow, task))
            elif phase.role == "combiner":  # no option may leave it out, so it isn't the stage's
                flow = flow.then(Step(task.combine, python=True))
            elif phase.step == 0:
                flow = flow.then(Step(task.map_input, python=True))
            else:  # two phases can't be at work in one process at a time
                flow = Flow(Barrier((flow,), Flow)).then(Step(task.map_stored, python=True))
        return flow

    def _stage(self, mapper: Flow, task: Task) -> Stage:
        phase = task.phase
        sees_all = (
            phase.command or phase.loops_itself or phase.hooks & {"reducer_init", "reducer_final"}
        )
        return Stage(
            f"step {phase.step + 1}",
            mappers=(mapper,),
            combiner=None,
            key=(KEY,),
            reducer=Step(task.reduce, python=True),
            answers=Answers("calls the job's mapper", "its pairs, by encoded key"),
            partitions=self.settings(phase.step).number(REDUCES, 0) or (1 if sees_all else None),
        )


def _with_files_shipped(job: MRJob, shipped: Shipped) -> Iterator[str]:
    """The job's arguments. Those that name a file now give its name in the task's folder."""
    for dest in job._file_arg_dests:
        default = job.arg_parser.get_default(dest)
        if isinstance(default, str) and getattr(job.options, dest) == default:
            shipped.link(default)
    values = (getattr(job.options, dest, None) for dest in job._file_arg_dests)
    paths = {path for value in values for path in (value if isinstance(value, list) else [value])}
    for word in job._cl_args:
        flag, sign, path = word.partition("=") if word.startswith("-") else ("", "", word)
        if path and path in paths:
            word = flag + sign + shipped.add(os.path.expanduser(path), may_rename=True)
        yield word


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
