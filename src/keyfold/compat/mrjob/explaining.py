"""`--explain` for mrjob's jobs."""

from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.compat.mrjob import plan
from keyfold.compat.mrjob.hooks import PAIRS, Hooks
from keyfold.compat.mrjob.input_lines import as_frame, stripped
from keyfold.compat.mrjob.phases import Phase
from keyfold.compat.mrjob.plan import SubmittedJob
from keyfold.compat.mrjob.serialization import AS_JSON
from keyfold.compat.mrjob.tasks import PhaseSteps
from keyfold.compat.scan import TextScan
from keyfold.compat.text import LineBatch
from keyfold.compiler.refusals import Refusal
from keyfold.errors import KeyfoldError
from keyfold.options import KB, RunOptions
from keyfold.patterns.lowering import lower
from keyfold.report.explain import explain
from keyfold.report.walkthrough import follow
from keyfold.running import explaining
from keyfold.storage.files import InputFile
from keyfold.udf import mapping
from keyfold.udf.columnar import Pairs
from keyfold.udf.reducing import how_it_runs


def explained(submission: SubmittedJob, scan: TextScan, options: RunOptions) -> str:
    steps, compiled = submission.steps(options.compile), defaultdict[int, list[str]](list)
    with suppress(KeyfoldError):  # following the records shows what fails
        _note_what_compiles(submission, steps, scan.found, compiled)
    with explaining(options) as driver:
        flow = lower(
            plan.of(list(map(_for_a_sample, steps)), scan.for_a_sample(), compiled), driver
        )
        unread = "\nNo record is followed, since mapper_raw() would read a whole file.\n"
        return explain(flow, driver.options) + (follow(flow, driver) if scan.reads else unread)


def _for_a_sample(steps: PhaseSteps) -> PhaseSteps:
    if not (command := steps.phase.command):
        return steps
    return replace(steps, phase=replace(steps.phase, command=command.for_a_sample()))


def sample_of(files: Sequence[InputFile], size: int) -> tuple[InputFile, bytes]:
    """The first file that is large enough, and so many bytes of whole lines from its start."""
    file = max(files, key=lambda file: min(file.size, size))
    with file.open() as stream:
        return file, stream.read(size) + stream.readline()


def _note_what_compiles(
    submission: SubmittedJob,
    steps: Sequence[PhaseSteps],
    files: Sequence[InputFile],
    facts: dict[int, list[str]],
) -> None:
    """That depends on what each init sets up, and on the types that the phase before emits."""
    file, sample = sample_of(files, 64 * KB)
    lines = LineBatch(sample.removesuffix(b"\n") + b"\n")
    pair_type = None
    for each in steps:
        phase, taken, pair_type = each.phase, _as_json(pair_type), None
        if phase.command:
            continue
        with submission.sample_task(phase, file) as (_, new_job):
            hooks = Hooks(new_job(phase), phase, each.sources)
            deque(hooks.init.pairs, maxlen=0)
            try:
                if phase.has_own_loop:
                    raise Refusal("the job has its own loop, or uses its streams")
                if phase.is_sorted and not phase.takes_pairs:
                    raise Refusal("its pairs come through a command, or a protocol other than JSON")
                if phase.is_sorted:
                    found, pair_type = hooks.reduce_runner().described(taken, phase.may_derive)
                else:
                    fact, pair_type = _mapper_described(hooks, phase, lines, taken)
                    found = [fact]
            except Refusal as refusal:
                found = [how_it_runs(str(phase), refusal)]
        facts[phase.step] += found


def _mapper_described(hooks: Hooks, phase: Phase, lines: LineBatch, taken: Any) -> tuple[str, Any]:
    mapper, format, first = hooks.pure_mapper(), hooks.mapper_format(), None
    if phase.takes_pairs:
        first = taken and PAIRS.slice_of(pl.Series(dtype=taken))
    elif phase.step == 0 and format is not PAIRS:
        first = as_frame(lines)
    elif phase.step == 0 and isinstance(pairs := hooks.pairs_in(stripped(lines)), Pairs):
        first = PAIRS.slice_of(pairs.column)
    return mapping.described(str(phase), mapper, first, format, hooks.use)


def _as_json(pair_type: Any) -> Any:
    arrived = pair_type and AS_JSON.columns(Pairs(pl.Series(dtype=pair_type)))
    return None if arrived is None else arrived.dtype
