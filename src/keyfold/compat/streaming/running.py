"""Runs a Streaming job, from finding its input to committing its output."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from keyfold.compat import scan
from keyfold.compat.commands import Command
from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.environment import JobEnvironment
from keyfold.compat.output import write_parts
from keyfold.compat.settings import OUTPUT_FOLDER, REDUCES, JobConf
from keyfold.compat.streaming.job import StreamingJob
from keyfold.compat.streaming.stage import StreamingTasks
from keyfold.errors import KeyfoldError, NoSuchInput
from keyfold.options import MB, RunOptions
from keyfold.patterns.lowering import SelfLowering, lower
from keyfold.running import explaining, running
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Flow
from keyfold.storage import listing
from keyfold.storage.files import InputFile
from keyfold.storage.names import located
from keyfold.warning import warn
from keyfold.wording import printable

_BLOCK_SIZE = 32 * MB
"""The block size of Hadoop's local file system. Splits must match Hadoop's, since a script may
take the first line of its split for a header.
"""
_NO_OFFSETS = "Without a mapper, Hadoop would put its offset before each line. keyfold doesn't."


class OutputExists(KeyfoldError):
    pass


class StreamingNode(SelfLowering):
    """Tasks get only `tasks`, so a checkpoint files each under its own split, and not under all."""

    lines: scan.TextScan
    tasks: StreamingTasks

    def lower(self, driver: Driver, *inputs: Flow[Any]) -> Flow[bytes]:
        return self.tasks.flow(Flow(self.lines))


@dataclass(frozen=True)
class StreamingRun:
    job: StreamingJob
    inputs: Sequence[str]
    output: str
    settings: JobConf
    variables: Mapping[str, str]
    files: Sequence[str]
    archives: Sequence[str]

    def run(self, options: RunOptions) -> Counter[str]:
        job, output = self.job, scan.without_scheme(self.output)
        if located(output).resolve().exists():
            raise OutputExists(f"The output {printable(output)} exists already. Remove it first.")
        with running(options) as driver:
            driver.outputs.require_writable(os.path.join(output, ""), False, as_hadoop=True)
            lines = self._input(driver)
            flow = self._flow(lines, driver)
            splits = [] if job.partitions else lines.input_splits()
            numbers = [split.number for split in splits]
            with driver.outputs.new_folder(output, overwrite=False, as_hadoop=True) as committer:
                write_parts(driver, flow, committer, numbers, job.compression, job.lazy)
        return driver.stats.counters

    def explain(self, options: RunOptions) -> str:
        from keyfold.report.explain import explain
        from keyfold.report.walkthrough import follow

        with explaining(options) as driver:
            flow = self._flow(self._input(driver).for_a_sample(), driver)
            return explain(flow, driver.options) + follow(flow, driver)

    def _input(self, driver: Driver) -> scan.TextScan:
        least = self.settings.number("mapreduce.input.fileinputformat.split.minsize", 0)
        usual = max(least, self.settings.number("fs.local.block.size", _BLOCK_SIZE, least=1))
        found = list(_found(self.inputs, driver, self.settings.ignores_subfolders))
        return scan.TextScan(found, as_hadoop=True, split_size=driver.options.split_size or usual)

    def _flow(self, lines: scan.TextScan, driver: Driver) -> Flow[bytes]:
        if self.job.commands.keys() <= {"combiner"}:
            warn(_NO_OFFSETS)
        cache, output = DistributedCache(driver.spool("shipped")), scan.without_scheme(self.output)
        job = replace(
            self.job, commands=dict(self._shipped_commands(cache, driver.options.explain))
        )
        uri = output if ":/" in output else f"file:{os.path.abspath(output)}"
        settings = self.settings | {REDUCES: str(job.partitions), OUTPUT_FOLDER: uri}
        environment = JobEnvironment(cache, settings, self.variables, as_hadoop=True)
        return lower(StreamingNode((), lines, StreamingTasks(job, environment)), driver)

    def _shipped_commands(
        self, cache: DistributedCache, on_a_sample: bool
    ) -> Iterator[tuple[str, Command]]:
        """A program that was named by its path here is named as a task sees it."""
        names = {os.path.abspath(file): cache.add(file) for file in self.files}
        for archive in self.archives:
            cache.add(archive, unpack=True)
        for role, command in self.job.commands.items():
            program, *arguments = command.words
            words = [names.get(os.path.abspath(program), program), *arguments]
            for word in words:
                cache.link(word)
            shipped = replace(command, words=words)
            yield role, shipped.for_a_sample() if on_a_sample else shipped


def _found(inputs: Sequence[str], driver: Driver, flat: bool) -> Iterator[InputFile]:
    """Hadoop's inputs have commas between names, and choices in braces, of which one must exist."""
    for name in (name for given in inputs for name in _names_in(given)):
        choices, errors = list(dict.fromkeys(_choices(name))), []
        for choice in choices:
            try:
                yield from scan.find(
                    _without_subfolders(choice) if flat else [choice], driver.spool, driver.in_tasks
                )
            except NoSuchInput as error:
                errors.append(error)
        if len(errors) == len(choices):
            raise errors[0]


def _without_subfolders(name: str) -> list[str]:
    """The files that a name or glob stands for, and those right inside its folders."""
    name = scan.without_scheme(name)
    depth = len(PurePath(str(located(name))).parts) + 1
    return [file for file in map(str, listing.expand(name)) if len(PurePath(file).parts) <= depth]


def _names_in(given: str) -> list[str]:
    """A comma inside braces parts choices, not names."""
    names, depth = [""], 0
    for character in given:
        depth = max(depth + (character == "{") - (character == "}"), 0)
        if character == "," and not depth:
            names.append("")
        else:
            names[-1] += character
    return list(filter(None, names))


def _choices(name: str) -> Iterator[str]:
    """The innermost braces go first, so a choice may come twice."""
    if braces := re.search(r"\{([^{}]*)\}", name):
        for choice in braces[1].split(","):
            yield from _choices(name.replace(braces[0], choice, 1))
    else:
        yield name
