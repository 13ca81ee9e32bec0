"""Runs a Streaming job, from finding its input to committing its output."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from keyfold.compat import scan
from keyfold.compat.distributed_cache import DistributedCache
from keyfold.compat.environment import JobEnvironment
from keyfold.compat.output import write_parts
from keyfold.compat.settings import OUTPUT_FOLDER, REDUCES, JobConf
from keyfold.compat.streaming.job import Job
from keyfold.compat.streaming.steps import Steps
from keyfold.errors import KeyfoldError, KeyfoldWarning, NoSuchInput, printable
from keyfold.options import MB, RunOptions
from keyfold.running import running
from keyfold.runtime.driver import Driver
from keyfold.storage.files import InputFile
from keyfold.storage.names import located

_BLOCK = 32 * MB
"""That of Hadoop's local file system. A script may well skip the first line of what it gets."""


class OutputExists(KeyfoldError):
    pass


@dataclass(frozen=True)
class Request:
    inputs: Sequence[str]
    output: str
    settings: JobConf
    variables: Mapping[str, str]
    files: Sequence[str]
    archives: Sequence[str]


def run(job: Job, request: Request, options: RunOptions) -> Counter[str]:
    output = scan.without_scheme(request.output)
    if located(output).resolve().exists():
        raise OutputExists(f"The output {printable(output)} exists already. Remove it first.")
    if not (job.mapper or job.reducer):
        message = "Without a mapper, Hadoop would put its offset before each line. keyfold doesn't."
        warnings.warn(message, KeyfoldWarning, stacklevel=1)
    with running(replace(options, checkpoint=None)) as driver:
        found = list(_found(request.inputs, driver))
        size = options.split_size or _split_size(request.settings)
        shipped = DistributedCache(driver.spool("shipped"))
        job = _with_files(job, request, shipped)
        settings = request.settings | {
            REDUCES: str(job.partitions),
            OUTPUT_FOLDER: output if ":/" in output else f"file:{os.path.abspath(output)}",
        }
        surroundings = JobEnvironment(shipped, settings, request.variables, as_hadoop=True)
        flow = Steps(job, surroundings).flow(scan.TextScan(found, as_hadoop=True, split_size=size))
        numbers = (
            [] if job.partitions else [piece.number for piece in scan.input_splits(found, size)]
        )
        with driver.outputs.new_folder(output, overwrite=False, as_hadoop=True) as committer:
            write_parts(driver, flow, committer, numbers, job.compression, job.lazy)
    return driver.stats.counters


def _found(inputs: Sequence[str], driver: Driver) -> Iterator[InputFile]:
    """Hadoop's inputs have commas between names, and choices in braces, of which one must exist."""
    for name in (name for given in inputs for name in re.findall(r"(?:\{[^}]*\}|[^,])+", given)):
        choices, errors = list(_choices(name)), []
        for choice in choices:
            try:
                yield from scan.find([choice], driver.spool)
            except NoSuchInput as error:
                errors.append(error)
        if len(errors) == len(choices):
            raise errors[0]


def _choices(name: str) -> Iterator[str]:
    if braces := re.search(r"\{([^}]*)\}", name):
        for choice in braces[1].split(","):
            yield from _choices(name.replace(braces[0], choice, 1))
    else:
        yield name


def _split_size(settings: JobConf) -> int:
    least = settings.number("mapreduce.input.fileinputformat.split.minsize", 0)
    return max(least, settings.number("fs.local.block.size", _BLOCK, least=1))


def _with_files(job: Job, request: Request, shipped: DistributedCache) -> Job:
    """Ship them. A program that was named by its path here is then named as a task sees it."""
    names = {os.path.abspath(file): shipped.add(file) for file in request.files}
    for archive in request.archives:
        shipped.add(archive, unpack=True)
    commands = {}
    for command in job.commands:
        program, *arguments = command.words
        words = [names.get(os.path.abspath(program), program), *arguments]
        for word in words:
            shipped.link(word)
        commands[command.role] = replace(command, words=words)
    return replace(job, **commands)  # type: ignore[arg-type]
