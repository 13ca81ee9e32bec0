"""`keyfold check` for mrjob's jobs: a sample goes through all phases, and tries each combiner."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from keyfold.compat import scan
from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.mrjob import script
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.explaining import sample_of
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.plan import SubmittedJob
from keyfold.compat.mrjob.shipping import NewJob
from keyfold.compat.mrjob.tasks import executed
from keyfold.errors import KeyfoldError
from keyfold.options import KB, MB, RunOptions
from keyfold.pickling import JOB_MODULE
from keyfold.running import running
from keyfold.storage.files import STANDARD_STREAM, InputFile
from keyfold.udf import trial
from keyfold.udf.failures import Records
from keyfold.udf.job import Job
from keyfold.wording import printable

_NOT_TRIED = "The combiner wasn't tried: that takes a combiner and a reducer in Python."


def run(name: str, arguments: Sequence[str]) -> str:
    classes = (
        k for k in script.run(name, arguments, {}, JOB_MODULE).values() if isinstance(k, type)
    )
    kinds = [k for k in classes if issubclass(k, JobDefinition) and k.__module__ == JOB_MODULE]
    if not kinds:
        raise KeyfoldError(f"{printable(name)} defines no MRJob.")
    with running(RunOptions.of({})) as driver:
        job = kinds[-1]()
        submission = SubmittedJob(job, DistributedCache(driver.spool("shipped")))
        find = scan.find_as_they_are if "mapper_raw" in submission.phases[0].hooks else scan.find
        found = find(job.options.args or [STANDARD_STREAM], driver.spool)
        verdicts = "".join(_verdicts(submission, *sample_of(found, 256 * KB)))
    return verdicts or "There is no combiner to check.\n"


def _verdicts(submission: SubmittedJob, file: InputFile, data: bytes) -> Iterator[str]:
    for phase, following in pairwise(submission.phases):
        lines, sorts_values = data.splitlines(keepends=True), submission.job.sort_values()
        if phase.is_sorted:
            lines.sort(key=None if sorts_values else lambda line: line.partition(b"\t")[0])
        with submission.sample_task(phase, file) as (task, new_job):
            verdict = phase.role == "combiner" and _tried(new_job, phase, following, lines)
            if command := phase.command or phase.pre_filter:
                lines = list(command.run(lines, task, MB))
            if not phase.command:
                inputs = [str(file.path)] * 2 * ("mapper_raw" in phase.hooks)
                lines = list(executed(new_job(phase, *inputs), lines, task.folder))
        data = b"".join(lines)
        if verdict:
            yield f"Step {phase.step + 1}: {verdict}\n"
    if (last := submission.phases[-1]).role == "combiner":
        yield f"Step {last.step + 1}: {_NOT_TRIED}\n"


def _tried(new_job: NewJob, combiner: Phase, reducer: Phase, lines: list[bytes]) -> str:
    if reducer.role != "reducer" or combiner.command or reducer.command:
        return _NOT_TRIED
    read, write = new_job(combiner).pick_protocols(combiner.step, "combiner")
    kept = {
        phase.role: new_job(phase) for phase in (combiner, reducer) if phase.hooks == {phase.role}
    }
    originals: dict[Any, Any] = {}

    def job_for(phase: Phase) -> JobDefinition:
        """Making one is slow, and needed only where an init or a final keeps state."""
        return kept.get(phase.role) or new_job(phase)

    def mapper(line: bytes) -> Iterator[tuple[Any, Any]]:
        key, value = read(line.rstrip(b"\r\n"))
        originals[hashable := _hashable(key)] = key
        yield hashable, value

    def combine(key: Any, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        pairs = ((originals[key], value) for value in values)
        for pair in job_for(combiner).combine_pairs(pairs, combiner.step):
            yield from mapper(write(*pair))

    def reduce(key: Any, values: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
        job = job_for(reducer)
        if job.sort_values():
            values = iter(sorted(values, key=lambda value: write(originals[key], value)))
        yield from job.reduce_pairs(((originals[key], value) for value in values), reducer.step)

    return trial.run(Job(mapper, combine, reduce), [Records(lines)])


def _hashable(key: Any) -> Any:
    if isinstance(key, dict):
        return _hashable(list(key.items()))
    return tuple(map(_hashable, key)) if isinstance(key, list | tuple) else key
