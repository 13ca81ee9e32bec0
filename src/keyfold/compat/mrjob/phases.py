"""A job's steps as one chain of mappers, combiners and reducers."""

import shlex
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any

from keyfold.compat.commands import Command
from keyfold.compat.mrjob.definition import JobDefinition
from keyfold.compat.mrjob.protocol import JSONProtocol, PickleProtocol, ReprProtocol
from keyfold.compat.mrjob.step import ROLES, MRStep, roles_in
from keyfold.compat.mrjob.tools import cmd_line
from keyfold.errors import KeyfoldError
from keyfold.udf.job import name_of

_LOOPS = {"execute", "map_pairs", "combine_pairs", "reduce_pairs", *(f"run_{r}" for r in ROLES)}


@dataclass(frozen=True)
class Phase:
    step: int
    role: str
    hooks: frozenset[str]
    command: Command | None
    pre_filter: Command | None
    has_own_loop: bool
    """The job has replaced mrjob's loop or writes to its streams, so it gets nothing but lines."""
    does: str
    """For `--explain`."""
    takes_pairs: bool = False
    """Instead of lines, since both sides of the boundary speak plain JSON."""
    takes_packed: bool = False
    """Instead of lines, since both sides of the shuffle speak pickles, or both `repr`."""
    sorts_values: bool = False
    is_shuffled: bool = False
    """Its pairs are grouped by key next."""
    may_derive: bool = False
    """It is a bare reducer after the first mapper, so a combiner may be derived from it."""

    @property
    def is_sorted(self) -> bool:
        return self.role != "mapper"

    @property
    def prefers_one_task(self) -> bool:
        """It is a reducer that can tell which keys share a task, so by default it gets only one."""
        is_around = self.hooks & {"reducer_init", "reducer_final"}
        return self.role == "reducer" and bool(self.command or self.has_own_loop or is_around)

    def __str__(self) -> str:
        return f"{self.role} of step {self.step + 1}"


def of(job: JobDefinition) -> list[Phase]:
    if not (steps := list(job.steps() or ())):
        raise KeyfoldError(f"{type(job).__name__} has no mapper, reducer or steps().")
    if not all(isinstance(step, MRStep) for step in steps):
        raise KeyfoldError("steps() must return a list of MRStep.")
    if any(step["mapper_raw"] for step in steps[1:]):
        raise KeyfoldError("Only the first step can have a mapper_raw.")
    has_own_loop, phases = _has_own_loop(type(job)), list[Phase]()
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
            has_own_loop,
            _described(step, role, number),
        )
        protocol = _shared_protocol(job, phases[-1], phase) if phases else None
        takes_pairs, sorts = protocol is JSONProtocol, phase.is_sorted and bool(job.sort_values())
        packs = protocol in (PickleProtocol, ReprProtocol) and phase.is_sorted and not sorts
        phase = replace(phase, takes_pairs=takes_pairs, takes_packed=packs, sorts_values=sorts)
        is_second = len(phases) == 1 and "mapper_final" not in phases[0].hooks
        may_derive = takes_pairs and is_second and phase.hooks == {"reducer"} and not sorts
        if phases and phase.is_sorted:
            phases[-1] = replace(phases[-1], is_shuffled=True)
        phases.append(replace(phase, may_derive=may_derive))
    return phases


def protocol_of(method: Any) -> type:
    """The class of the protocol whose `read` or `write` this is."""
    return type(getattr(method, "__self__", None))


def belongs_to(method: Any, protocol: type) -> bool:
    """A subclass doesn't count, since it may encode in its own way."""
    return protocol_of(method) is protocol


def own_classes(kind: type) -> list[type]:
    """The job's class, and those of its bases that aren't keyfold's."""
    return [base for base in kind.__mro__ if not base.__module__.startswith(f"{__package__}.")]


def _shared_protocol(job: JobDefinition, writer: Phase, reader: Phase) -> type | None:
    """The class that one writes and the other reads with, if nothing else sees the lines."""
    if writer.command or reader.command or reader.pre_filter or reader.has_own_loop:
        return None
    _, write = job.pick_protocols(writer.step, writer.role)
    read, _ = job.pick_protocols(reader.step, reader.role)
    protocol = protocol_of(write)
    return protocol if belongs_to(read, protocol) else None


def _described(step: MRStep, role: str, number: int) -> str:
    each = "pair" if number else "line"
    takes = {"mapper": each, "combiner": "key of a map task", "reducer": "key and its values"}
    wordings = {
        "_cmd": "pipes its lines through `{}`",
        "_pre_filter": "pipes its lines through `{}`",
        "_init": "calls {}",
        "": f"calls {{}} on each {takes[role]}",
        "_raw": "calls {} on each file",
        "_final": "calls {}",
    }
    given = (
        (w, step[role + end]) for end, w in wordings.items() if role + end in step.hooks_of(role)
    )
    return ", then ".join(w.format(name_of(h) if callable(h) else _as_text(h)) for w, h in given)


def _as_text(command: Any) -> str:
    return command if isinstance(command, str) else cmd_line(command)


def _has_own_loop(kind: type) -> bool:
    own = {name: member for base in own_classes(kind) for name, member in vars(base).items()}
    codes = (getattr(member, "__code__", None) for member in own.values())
    names = {name for code in codes if isinstance(code, CodeType) for name in code.co_names}
    return bool(_LOOPS & own.keys() or {"stdin", "stdout"} & names)
