"""Runs a Streaming job, from finding its input to committing its output."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from keyfold.compat import scan
from keyfold.compat.settings import Settings
from keyfold.compat.shipped import Shipped
from keyfold.compat.streaming.job import Job
from keyfold.compat.streaming.steps import Steps
from keyfold.compat.workplace import Surroundings
from keyfold.errors import KeyfoldError, printable
from keyfold.formats import commit
from keyfold.formats.remote import located
from keyfold.options import MB, RunOptions
from keyfold.running import running

_BLOCK = 32 * MB
"""That of Hadoop's local file system. A script may well skip the first line of what it gets."""


class NoInput(KeyfoldError):
    pass


class OutputExists(KeyfoldError):
    pass


@dataclass(frozen=True)
class Launch:
    inputs: Sequence[str]
    output: str
    settings: Settings
    variables: Mapping[str, str]
    files: Sequence[str]
    archives: Sequence[str]


def run(job: Job, launch: Launch, options: RunOptions) -> Counter[str]:
    output = scan.without_scheme(launch.output)
    if located(output).exists():
        raise OutputExists(f"The output {printable(output)} exists already. Remove it first.")
    with running(replace(options, checkpoint=None)) as runner:
        try:
            found = scan.find([n for given in launch.inputs for n in _names(given)], runner)
        except KeyfoldError as error:
            raise NoInput(*error.args) from None
        lines = scan.TextScan(found, as_hadoop=True)
        size = options.split_size or _split_size(lines.size, launch.settings)
        shipped = Shipped(runner.spool("shipped"))
        job = _with_files(job, launch, shipped)
        surroundings = Surroundings(shipped.folder, launch.settings, launch.variables, "file:")
        flow = Steps(job, surroundings).flow(replace(lines, split_size=size))
        numbers = [] if job.partitions else [piece.number for piece in scan.pieces(found, size)]
        with commit.new_hadoop_folder(output, overwrite=False) as draft:
            job.parts.write(runner, flow, draft, numbers)
    return runner.stats.counters


def _names(given: str) -> Iterator[str]:
    """Hadoop's inputs have commas between names, and choices in braces."""
    for name in re.findall(r"(?:\{[^}]*\}|[^,])+", given):
        if choice := re.search(r"\{([^}]*)\}", name):
            for each in choice[1].split(","):
                yield from _names(name.replace(choice[0], each, 1))
        else:
            yield name


def _split_size(total: int, settings: Settings) -> int:
    share = total // max(settings.number("mapreduce.job.maps", 1), 1)
    least = settings.number("mapreduce.input.fileinputformat.split.minsize", 1)
    return max(least, min(share, _BLOCK), 1)


def _with_files(job: Job, launch: Launch, shipped: Shipped) -> Job:
    """Ship them. A program that was named by its path here is then named as a task sees it."""
    names = {os.path.abspath(file): shipped.add(file) for file in launch.files}
    for archive in launch.archives:
        shipped.add(archive, unpack=True)
    commands = {}
    for command in job.commands:
        program, *arguments = command.words
        words = [names.get(os.path.abspath(program), program), *arguments]
        for word in words:
            shipped.link(word)
        commands[command.role] = replace(command, words=words)
    return replace(job, **commands)  # type: ignore[arg-type]
