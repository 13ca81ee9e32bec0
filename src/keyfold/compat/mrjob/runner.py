"""What `make_runner` gives: it launches a job, and holds its output and counters."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

from keyfold.compat import scan
from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.mrjob import arguments, checkpoints, imports, phases, plan, python2, tools
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.plan import SubmittedJob
from keyfold.compat.mrjob.state import SharedState, never_reuse, raise_shared_state
from keyfold.compat.mrjob.step import StepFailedException
from keyfold.compat.output import write_parts
from keyfold.compat.scan import TextScan
from keyfold.engines.processes import SMALL_INPUT
from keyfold.errors import BadRecord, KeyfoldError, RecordError
from keyfold.options import MB, RunOptions
from keyfold.patterns.lowering import lower
from keyfold.running import private_folder, running
from keyfold.runtime import context
from keyfold.runtime.driver import Driver
from keyfold.runtime.fingerprint import fingerprint
from keyfold.runtime.stage import Flow
from keyfold.storage import listing
from keyfold.storage.files import STANDARD_STREAM
from keyfold.storage.names import located
from keyfold.warning import warn
from keyfold.wording import printable

_WHOLE_FILES = 2**62


class _FileAccess:
    def ls(self, name: str) -> Iterator[str]:
        return map(str, listing.expand(name))

    def exists(self, name: str) -> bool:
        return located(name).exists()

    def cat(self, name: str) -> Iterator[bytes]:
        for each in self.ls(name):
            with located(each).open("rb") as file:
                while data := file.read(MB):
                    yield data


class MRJobRunner:
    fs = _FileAccess()

    def __init__(self, job: JobDefinition) -> None:
        self._job, self._phases = job, phases.of(job)
        self._script = imports.installed() or imports.ScriptRun(type(job), history=None)
        self._counters: list[dict[str, dict[str, int]]] = []
        self._output: str | None = None
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup()

    def run(self) -> None:
        if self._output:
            raise ValueError("This runner has run its job already")
        if context.running.get(None):
            raise KeyfoldError("A task can't launch a job. Add `if __name__ == '__main__':`.")
        _warn_of_what_is_ignored(self._job)
        options = self._options()
        with private_folder(options.tmp_dir) as scratch:
            job = SubmittedJob(self._job, DistributedCache(Path(scratch, "shipped")))
            lines = self._input(Path(scratch))
            if self._script.explains:
                from keyfold.compat.mrjob.explaining import explained

                print(explained(job, lines, replace(options, engine="inline")), end="")
                sys.exit(0)  # the rest of the script would need the job's output
            if not (options.checkpoint and checkpoints.identify(job, lines.found, self._script)):
                options = replace(options, checkpoint=None)
            if self._job.options.runner or options.engine != "local":
                self._attempt(job, lines, options)
            else:
                self._run_with_default_runner(job, lines, options)

    def _run_with_default_runner(
        self, job: SubmittedJob, lines: TextScan, options: RunOptions
    ) -> None:
        """mrjob's default is one process. Workers are used only if the job can't tell."""
        if lines.size > SMALL_INPUT or options.split_size:
            try:
                if why := job.shipped.needs_one_process:
                    raise SharedState(why)
                return self._attempt(job, lines, options, watched=True)
            except SharedState as why:
                warn(f"The job runs in one process, since {why}. For every core, add -r local.")
        whole = options.split_size or _WHOLE_FILES
        return self._attempt(job, lines, replace(options, engine="inline", split_size=whole))

    def _attempt(
        self, job: SubmittedJob, lines: TextScan, options: RunOptions, watched: bool = False
    ) -> None:
        watcher = never_reuse if options.checkpoint and options.engine == "inline" else None
        steps = job.steps(options.compile, raise_shared_state if watched else watcher)
        if options.compile and options.engine == "local":
            job.mark_pure(steps)
        with running(options) as driver:
            if driver.distributed:
                driver.side_files.add_copies(job.cache.folder.parent.iterdir())
            if lines.size > SMALL_INPUT and not all(
                s.pure or s.phase.prefers_one_task for s in steps
            ):
                driver.expect(lines.size // SMALL_INPUT + 1)
            try:
                self._output = self._write(driver, lower(plan.of(steps, lines, {}), driver))
            except SharedState:
                raise
            except KeyfoldError as error:
                raise _failed(error) from None
        self._counters = _by_step(driver.stats.counters, self._phases[-1].step + 1)

    def get_output_dir(self) -> str | None:
        return self._output

    def cat_output(self) -> Iterator[bytes]:
        if not self._output:
            raise ValueError("The job has no output before run()")
        return self.fs.cat(self._output)

    def stream_output(self) -> Iterator[bytes]:
        return tools.to_lines(self.cat_output())

    def counters(self) -> list[dict[str, dict[str, int]]]:
        """For each step, by group and name."""
        return self._counters

    def report(self) -> str:
        return "".join(
            f"Step {number}, {printable(group)}, {printable(name)}: {amount:,}\n"
            for number, groups in enumerate(self._counters, 1)
            for group, counters in groups.items()
            for name, amount in counters.items()
        )

    def cleanup(self, mode: object = None) -> None:
        if self._temporary:
            self._temporary.cleanup()

    def _options(self) -> RunOptions:
        given = self._job.options
        own = {
            "engine": given.runner,
            "master": given.spark_master if given.runner == "spark" else None,
            "workers": given.num_cores,
            "tmp_dir": given.local_tmp_dir,
            "quiet": given.quiet,
        }
        options = RunOptions.of(self._script.options | {name: v for name, v in own.items() if v})
        settings = self._job.jobconf() | dict(given.jobconf)
        for_spark = ((name, str(v)) for name, v in settings.items() if name.startswith("spark."))
        self._script.jobs += 1
        if options.report and self._script.jobs > 1:
            stem, suffix = os.path.splitext(options.report)
            options = replace(options, report=f"{stem}-{self._script.jobs}{suffix}")
        return replace(options, spark_conf=(*options.spark_conf, *for_spark))

    def _input(self, scratch: Path) -> TextScan:
        def spool(name: str) -> Path:
            return scratch / f"input-{fingerprint(name)}"

        names = self._job.options.args or [STANDARD_STREAM]
        if STANDARD_STREAM in names and self._job._stdin is not None:  # from `sandbox`
            with spool(STANDARD_STREAM).open("wb") as copy:
                copy.writelines(
                    line + b"\n" * (not line.endswith(b"\n")) for line in self._job.stdin
                )
        if "mapper_raw" in self._phases[0].hooks:
            found = scan.find_as_they_are(names, spool)
            return TextScan(found, as_hadoop=False, split_size=_WHOLE_FILES, reads=False)
        return TextScan(scan.find(names, spool), as_hadoop=False)

    def _write(self, driver: Driver, flow: Flow[bytes]) -> str:
        if name := scan.without_scheme(self._job.options.output_dir or ""):
            with driver.outputs.new_folder(name, overwrite=True, as_hadoop=True) as committer:
                write_parts(driver, flow, committer)
            return name
        # Only this machine has the temporary folder, so no task can write there.
        self._temporary = private_folder(driver.options.tmp_dir)
        folder = os.path.join(self._temporary.name, "output")
        with driver.outputs.new_file(os.path.join(folder, "part-00000"), overwrite=False) as part:
            part.writelines(block.data() for block in driver.stream(flow))
        return folder


def _by_step(counters: Mapping[str, int], steps: int) -> list[dict[str, dict[str, int]]]:
    """A name is `step,group,counter`. One from `keyfold.increment` goes under the last step."""
    by_step: list[dict[str, dict[str, int]]] = [{} for _ in range(steps)]
    numbers = set(map(str, range(steps)))
    for name, amount in sorted(counters.items()):
        match name.split(",", 2):
            case [step, group, counter] if step in numbers:
                by_step[int(step)].setdefault(group, {})[counter] = amount
            case _:
                by_step[-1].setdefault("keyfold", {})[name] = amount
    return by_step


def _failed(error: KeyfoldError) -> StepFailedException:
    """Without the advice to skip records, for which mrjob has no flag."""
    message = str(RecordError(*error.args) if isinstance(error, BadRecord) else error)
    in_traceback = set(re.findall(r'File "(.*)", line', message))
    if "values to unpack" in message and not in_traceback:
        message += "\nA hook yields pairs, as in `yield key, value`, and a line of JSON has a tab."
    if in_traceback == {json.encoder.__file__}:  # so it wasn't the job that called `json.dumps`
        message += (
            "\nPairs are written as JSON. Yield a list for a set, and text for other objects."
        )
    return StepFailedException(python2.with_hint(message))


def _warn_of_what_is_ignored(job: JobDefinition) -> None:
    usual = os.environ.get("MRJOB_CONF", ""), os.path.expanduser("~/.mrjob.conf"), "/etc/mrjob.conf"
    named = job.options.conf_paths
    for name in filter(os.path.isfile, usual) if named is None else named:
        warn(f"{printable(name)} is ignored: keyfold reads no mrjob.conf.")
    flags = [flag for flag in arguments.IGNORED if getattr(job.options, flag)]
    classes = job.hadoop_input_format(), job.hadoop_output_format(), job.partitioner()
    for name in filter(None, [*flags, *classes]):
        warn(f"{printable(name)} is ignored.")
