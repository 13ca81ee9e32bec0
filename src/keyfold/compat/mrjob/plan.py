"""From a job to a plan, with a node for each of its steps."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby, zip_longest
from typing import Any

from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.environment import JobEnvironment, TaskEnvironment
from keyfold.compat.mrjob import phases, sharing
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.shipping import NewJob, ShippedJob
from keyfold.compat.mrjob.tasks import JOB, PhaseSteps, reporting_on
from keyfold.compat.scan import TextScan
from keyfold.compat.settings import REDUCES, JobConf
from keyfold.compat.text import InputSplit
from keyfold.patterns.lowering import SelfLowering
from keyfold.plan.node import Node
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Description, Flow, Stage, Step
from keyfold.storage.files import InputFile
from keyfold.udf import output
from keyfold.udf.columnar import KEY
from keyfold.udf.failures import Records
from keyfold.udf.trial import unobserved


class SubmittedJob:
    """A job with all that it ships."""

    def __init__(self, job: JobDefinition, cache: DistributedCache) -> None:
        options, self.job, self.cache, self.phases = job.options, job, cache, phases.of(job)
        for path in (*options.upload_files, *job.files(), *options.upload_dirs, *job.dirs()):
            cache.add(path)
        for path in (*options.upload_archives, *job.archives()):
            cache.add(path, unpack=True)
        py_files, paths = list(map(cache.add, options.py_files)), _file_arguments(job)
        files = {path: cache.add(os.path.expanduser(path), may_rename=True) for path in paths}
        self.shipped = ShippedJob(job, files, py_files)

    def steps(
        self, compiles: bool = True, on_shared_state: Callable[[Context], None] | None = None
    ) -> list[PhaseSteps]:
        sources = self.shipped.sources if compiles else None
        shared = sources, on_shared_state
        return [
            PhaseSteps(self.shipped, phase, following, self._environment(phase.step), *shared)
            for phase, following in zip_longest(self.phases, self.phases[1:])
        ]

    def mark_pure(self, steps: Sequence[PhaseSteps]) -> None:
        """Let the phases that only compute start on threads of this process."""
        kind, sources = type(self.job), self.shipped.sources
        for each in steps if sharing.only_declares(kind, sources) else ():
            job = self.shipped.new_job(kind, each.environment.counter_prefix, each.phase)
            if sharing.only_computes(job, each.phase, sources):
                each.pure[JOB] = job

    @contextmanager
    def sample_task(
        self, phase: Phase, file: InputFile
    ) -> Iterator[tuple[TaskEnvironment, NewJob]]:
        """A task's folder and environment, for a sample. Nothing is counted or printed."""
        split, scratch = InputSplit(file, 0, file.size), self.cache.folder.parent
        environment = self._environment(phase.step)
        with (
            environment.for_task(not phase.is_sorted, 0, split, Counter(), scratch) as task,
            self.shipped.loaded(task) as new_job,
            reporting_on(phase),
            unobserved(),
        ):
            yield task, new_job

    def _environment(self, step: int) -> JobEnvironment:
        job, variables = self.job, dict(self.job.options.cmdenv)
        layers = job.jobconf(), dict(job.options.jobconf), job.steps()[step]["jobconf"]
        texts = ({n: _as_text(v) for n, v in (x or {}).items() if v is not None} for x in layers)
        return JobEnvironment(
            self.cache, JobConf(*texts), variables, as_hadoop=False, counter_prefix=f"{step},"
        )


def of(steps: Sequence[PhaseSteps], scan: TextScan, compiled: Mapping[int, list[str]]) -> Node:
    """Its batches are the bytes of the output. `compiled` is for `--explain`, by step."""
    nodes: tuple[Node, ...] = ()
    for number, own in groupby(steps, lambda each: each.phase.step):
        by_role = {each.phase.role: each for each in own}
        nodes = (MRStepNode(nodes, by_role, scan, tuple(compiled.get(number, ()))),)
    return nodes[0]


class MRStepNode(SelfLowering):
    by_role: Mapping[str, PhaseSteps]
    scan: TextScan
    """What the first step reads."""
    compiled: tuple[str, ...]

    def lower(self, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]:
        mapper, combiner, reducer = map(self.by_role.get, ("mapper", "combiner", "reducer"))
        flow = inputs[0] if inputs else Flow[Any](self.scan)
        if mapper and inputs:  # two phases can't run in one process at a time
            flow = output.stored(flow.then(Step(_as_records)))
        if mapper:
            run = mapper.map_stored if inputs else mapper.map_input
            flow = flow.then(Step[Any, Any](run, mapper.phase.does, mapper.placement))
        if self.compiled:
            flow = flow.then(Step(lambda batches, context: batches, compiled=self.compiled))
        combine: Step[Any, Any] | None = None
        if combiner:
            combine = Step(combiner.combine, combiner.phase.does, combiner.placement)
        if not reducer:
            return flow.then(combine) if combine else flow
        if reducer.phase.may_derive and driver.options.compile:
            combine = Step(reducer.derive, "none of its own", reducer.placement)
        phase, last = reducer.phase, "the output" if not reducer.following else "the next step"
        by = "key and value" if phase.sorts_values else "key"
        description = Description(
            mapper="",
            emits=f"pairs, which are sorted by their encoded {by}",
            reducer=phase.does,
            output=f"pairs for {last}, in order of their reducer's key",
        )
        name, reduce = f"step {phase.step + 1}", Step(reducer.reduce, "", reducer.placement)
        asked = JobConf(reducer.environment.settings).number(REDUCES, 0)
        tasks = asked or (1 if phase.prefers_one_task else None)
        return Flow(Stage(name, (flow,), combine, (KEY,), reduce, description, partitions=tasks))


def _as_records(batches: Iterator[Records | bytes], context: Context) -> Iterator[Records]:
    return (Records([batch]) if isinstance(batch, bytes) else batch for batch in batches)


def _file_arguments(job: JobDefinition) -> Iterator[str]:
    for dest in job._file_arg_dests:
        given, default = getattr(job.options, dest, None), job.arg_parser.get_default(dest)
        for path in filter(None, given if isinstance(given, list) else [given]):
            if given != default or os.path.exists(path):
                yield path


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
