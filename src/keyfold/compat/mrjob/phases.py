"""A job's steps as one chain of mappers, combiners and reducers."""

import shlex
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from keyfold.compat.commands import Command
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.protocol import JSONProtocol
from keyfold.compat.mrjob.step import MRStep, roles_in
from keyfold.compat.mrjob.tools import cmd_line
from keyfold.errors import KeyfoldError

_LOOPS = {
    "execute",
    "run_mapper",
    "run_combiner",
    "run_reducer",
    "map_pairs",
    "combine_pairs",
    "reduce_pairs",
}


@dataclass(frozen=True)
class Phase:
    step: int
    role: str
    hooks: frozenset[str]
    command: Command | None
    pre_filter: Command | None
    loops_itself: bool
    """The job has replaced mrjob's loop or writes to its streams, so it gets nothing but lines."""
    takes_pairs: bool = False
    """Instead of lines, since both sides of the boundary speak plain JSON."""

    @property
    def is_sorted(self) -> bool:
        return self.role != "mapper"

    def __str__(self) -> str:
        return f"{self.role} of step {self.step + 1}"


def of(job: MRJob) -> list[Phase]:
    if not (steps := list(job.steps() or ())):
        raise KeyfoldError(f"{type(job).__name__} has no mapper, reducer or steps().")
    if not all(isinstance(step, MRStep) for step in steps):
        raise KeyfoldError("steps() must return a list of MRStep.")
    if any(step["mapper_raw"] for step in steps[1:]):
        raise KeyfoldError("Only the first step can have a mapper_raw.")
    loops_itself, phases = _loops_itself(type(job)), list[Phase]()
    for number, role in roles_in(steps):
        step = steps[number]
        command, pre_filter = step[f"{role}_cmd"], step[f"{role}_pre_filter"]
        phase = Phase(
            number,
            role,
            frozenset(step.hooks_of(role)),
            command and Command(role, shlex.split(_as_text(command))),
            # In mrjob it is the head of a pipeline, so a grep that finds nothing is no failure.
            pre_filter and Command("pre-filter", ["sh", "-c", _as_text(pre_filter)], may_fail=True),
            loops_itself,
        )
        takes_pairs = bool(phases) and _needs_no_lines(job, phases[-1], phase)
        phases.append(replace(phase, takes_pairs=takes_pairs))
    return phases


def belongs_to(method: Any, protocol: type) -> bool:
    """Whether it is the `read` or `write` of that very protocol."""
    return type(getattr(method, "__self__", None)) is protocol


def _needs_no_lines(job: MRJob, giver: Phase, taker: Phase) -> bool:
    if giver.command or taker.command or taker.pre_filter or taker.loops_itself:
        return False
    if taker.is_sorted and job.sort_values():
        return False
    write, read = (
        job.pick_protocols(giver.step, giver.role)[1],
        job.pick_protocols(taker.step, taker.role)[0],
    )
    return belongs_to(write, JSONProtocol) and belongs_to(read, JSONProtocol)


def _as_text(command: Any) -> str:
    return command if isinstance(command, str) else cmd_line(command)


def _loops_itself(kind: type) -> bool:
    own = {
        n: member for base in kind.__mro__ if base is not MRJob for n, member in vars(base).items()
    }
    codes = (getattr(member, "__code__", None) for member in own.values())
    names = {name for code in codes if isinstance(code, CodeType) for name in code.co_names}
    return bool(_LOOPS & own.keys() or {"stdin", "stdout"} & names)
