"""One mapper, combiner or reducer of a job, as a plain loop from lines to lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from keyfold.compat.mrjob.protocol import RawValueProtocol
from keyfold.compat.mrjob.step import MRStep, roles_in
from keyfold.storage import compression

if TYPE_CHECKING:
    from keyfold.compat.mrjob.job import MRJob

KeysAndValues = Iterable[tuple[Any, Any]]


def protocols(job: MRJob, number: int, role: str) -> tuple[Any, Any]:
    """Commands have none. The first Python reads the input's, and the last writes the output's."""
    steps = job.steps()
    in_python = [(n, r) for n, r in roles_in(steps) if r != "combiner" and not steps[n][f"{r}_cmd"]]
    if role == "combiner":
        has_python = (number, "mapper") in in_python
        mapped = protocols(job, number, "mapper")[1] if has_python else RawValueProtocol()
        return mapped, mapped
    if (number, role) not in in_python:
        raise ValueError(f"Step {number} has no {role} that is written in Python")
    return (
        job.input_protocol() if (number, role) == in_python[0] else job.internal_protocol(),
        job.output_protocol() if (number, role) == in_python[-1] else job.internal_protocol(),
    )


def run(job: MRJob, number: int, role: str, process: Callable[..., KeysAndValues]) -> None:
    read, write = job.pick_protocols(number, role)
    for key, value in process((read(line.rstrip(b"\r\n")) for line in _lines(job)), number):
        job.stdout.write(write(key, value) + b"\n")


def processed(
    job: MRJob, number: int, role: str, pairs: KeysAndValues
) -> Iterator[tuple[Any, Any]]:
    step = _step(job, number, role)
    hook, init, final = step[role], step[f"{role}_init"], step[f"{role}_final"]
    if role != "mapper":
        pairs = by_key(pairs)
    elif step["mapper_raw"]:
        path, uri = job.options.args
        hook, pairs = step["mapper_raw"], [(path, uri)]
    yield from (init and init()) or ()
    for first, second in pairs:
        yield from hook(first, second) or ()
    yield from (final and final()) or ()


def by_key(pairs: KeysAndValues) -> Iterator[tuple[Any, Iterator[Any]]]:
    return ((key, map(itemgetter(1), same)) for key, same in groupby(pairs, itemgetter(0)))


def _step(job: MRJob, number: int, role: str) -> MRStep:
    steps = job.steps()
    if not (0 <= number < len(steps) and steps[number][role]):
        raise ValueError(f"The job has no step {number} with a {role}")
    return steps[number]


def _lines(job: MRJob) -> Iterator[bytes]:
    for name in job.options.args or ["-"]:
        with nullcontext(job.stdin) if name == "-" else open(name, "rb") as file:
            codec = compression.by_name(name)
            yield from codec.open(file) if codec else file
