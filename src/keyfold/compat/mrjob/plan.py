"""From a job to a flow that gives the bytes of its output."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.environment import JobEnvironment
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.shipping import ShippedJob
from keyfold.compat.mrjob.tasks import Task
from keyfold.compat.scan import TextScan
from keyfold.compat.settings import REDUCES, JobConf
from keyfold.runtime.stage import Description, Flow, Placement, Stage, Step, stored_first
from keyfold.udf.columnar import KEY


@dataclass(frozen=True)
class Launch:
    """A job with all that it ships."""

    job: MRJob
    shipped: DistributedCache
    for_tasks: ShippedJob

    @classmethod
    def of(cls, job: MRJob, shipped: DistributedCache) -> "Launch":
        options = job.options
        for path in (*options.upload_files, *job.files(), *options.upload_dirs, *job.dirs()):
            shipped.add(path)
        for path in (*options.upload_archives, *job.archives()):
            shipped.add(path, unpack=True)
        py_files = list(map(shipped.add, options.py_files))
        files = {
            path: shipped.add(os.path.expanduser(path), may_rename=True)
            for path in _file_arguments(job)
        }
        return cls(job, shipped, ShippedJob(job, files, py_files))

    def settings(self, step: int) -> JobConf:
        layers = (
            self.job.jobconf(),
            dict(self.job.options.jobconf),
            self.job.steps()[step]["jobconf"],
        )
        return JobConf(
            *(
                {n: _as_text(v) for n, v in layer.items() if v is not None}
                for layer in layers
                if layer
            )
        )

    def surroundings(self, step: int) -> JobEnvironment:
        variables = dict(self.job.options.cmdenv)
        return JobEnvironment(
            self.shipped,
            self.settings(step),
            variables,
            as_hadoop=False,
            counter_prefix=f"{step},",
        )

    def flow(
        self, phases: Sequence[Phase], scan: TextScan, compiles: bool, watched: bool
    ) -> Flow[Any]:
        flow, sorts_values = Flow[Any](scan), bool(self.job.sort_values())
        for phase, following in zip(phases, [*phases[1:], None], strict=True):
            surroundings = self.surroundings(phase.step)
            task = Task(
                self.for_tasks, phase, following, surroundings, sorts_values, compiles, watched
            )
            if phase.role == "reducer":
                flow = Flow(self._stage(flow, task))
            elif phase.role == "combiner":  # no option may leave it out, so it isn't the stage's
                flow = flow.then(_step(task.combine))
            elif phase.step == 0:
                flow = flow.then(_step(task.map_input))
            else:  # two phases can't be at work in one process at a time
                flow = stored_first(flow).then(_step(task.map_stored))
        return flow

    def _stage(self, mapper: Flow[Any], task: Task) -> Stage[Any]:
        phase = task.phase
        sees_all = (
            phase.command or phase.loops_itself or phase.hooks & {"reducer_init", "reducer_final"}
        )
        return Stage(
            f"step {phase.step + 1}",
            mappers=(mapper,),
            combiner=None,
            key=(KEY,),
            reducer=_step(task.reduce),
            description=Description("calls the job's mapper", "its pairs, by encoded key"),
            partitions=self.settings(phase.step).number(REDUCES, 0) or (1 if sees_all else None),
        )


def _step(run: Callable[..., Iterator[Any]]) -> Step[Any, Any]:
    return Step(run, placement=Placement.WORKER_PROCESS)


def _file_arguments(job: MRJob) -> Iterator[str]:
    for dest in job._file_arg_dests:
        given, default = getattr(job.options, dest, None), job.arg_parser.get_default(dest)
        for path in filter(None, given if isinstance(given, list) else [given]):
            if given != default or os.path.exists(path):
                yield path


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
