"""`keyfold check` for mrjob's jobs: a sample goes through all phases, and tries each combiner."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from keyfold.compat import scan
from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.mrjob import phases, script
from keyfold.compat.mrjob.hooks import blaming
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.plan import Launch
from keyfold.compat.mrjob.shipping import Maker
from keyfold.compat.mrjob.tasks import executed
from keyfold.compat.text import InputSplit
from keyfold.errors import KeyfoldError, printable
from keyfold.options import KB, MB, RunOptions
from keyfold.pickling import JOB_MODULE
from keyfold.running import running
from keyfold.storage.files import STANDARD_STREAM, InputFile
from keyfold.udf import trial
from keyfold.udf.blame import Records
from keyfold.udf.job import Job

_SAMPLE = 256 * KB


def run(name: str, arguments: Sequence[str]) -> str:
    defined = script.run(name, arguments, JOB_MODULE).values()
    kinds = [
        k
        for k in defined
        if isinstance(k, type) and issubclass(k, MRJob) and k.__module__ == JOB_MODULE
    ]
    if not kinds:
        raise KeyfoldError(f"{printable(name)} defines no MRJob.")
    with running(RunOptions.of({})) as driver:
        job = kinds[-1]()
        found = scan.find(job.options.args or [STANDARD_STREAM], driver.spool)
        launch = Launch.of(job, DistributedCache(driver.spool("shipped")))
        verdicts = list(_verdicts(launch, max(found, key=lambda file: min(file.size, _SAMPLE))))
    return "".join(verdicts) or "There is no combiner to check.\n"


def _verdicts(launch: Launch, file: InputFile) -> Iterator[str]:
    with file.open() as stream:
        lines = (stream.read(_SAMPLE) + stream.readline()).splitlines(keepends=True)
    chain, piece, scratch = (
        phases.of(launch.job),
        InputSplit(file, 0, file.size),
        launch.shipped.folder.parent,
    )
    for phase, following in pairwise(chain):
        if phase.is_sorted:
            lines.sort(
                key=None if launch.job.sort_values() else lambda line: line.partition(b"\t")[0]
            )
        surroundings = launch.surroundings(phase.step)
        with (
            surroundings.for_task(not phase.is_sorted, 0, piece, Counter(), scratch) as place,
            launch.for_tasks.at_work(place) as make,
            blaming("job", lambda phase=phase: f"the {phase}"),  # type: ignore[misc]
            trial.unobserved(),
        ):
            verdict = phase.role == "combiner" and _tried(make, phase, following, lines)
            if command := phase.command or phase.pre_filter:
                lines = list(command.run(lines, place, MB))
            if not phase.command:
                inputs = [str(file.path)] * 2 * ("mapper_raw" in phase.hooks)
                lines = list(executed(make(phase, *inputs), lines, place.folder))
        lines = b"".join(lines).splitlines(keepends=True)
        if verdict:
            yield f"Step {phase.step + 1}: {verdict}\n"


def _tried(make: Maker, combiner: Phase, reducer: Phase, lines: list[bytes]) -> str:
    if reducer.role != "reducer" or combiner.command or reducer.command:
        return "The combiner wasn't tried: that takes a combiner and a reducer in Python."
    read, write = make(combiner).pick_protocols(combiner.step, "combiner")
    kept = {phase.role: make(phase) for phase in (combiner, reducer) if phase.hooks == {phase.role}}
    originals: dict[Any, Any] = {}

    def job_for(phase: Phase) -> MRJob:
        """Making one is slow, and needed only where an init or a final keeps state."""
        return kept.get(phase.role) or make(phase)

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
