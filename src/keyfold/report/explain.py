"""A flow in words: what the mapper and the reducer of each stage do, and what they emit."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from keyfold.options import RunOptions
from keyfold.runtime.graph import inputs_first
from keyfold.runtime.stage import Barrier, Description, Flow, Outline, Stage, Step, Stored
from keyfold.wording import in_units, printable

_MAP_ONLY = Description(mapper="", emits="each record that is left, with no key")
_OUTPUT_OF = "the output of stage"

_Tasks = tuple[str, list[Step[Any, Any]]]
"""Where a flow's tasks read, and what they do."""


@dataclass
class _Section:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)


def explain(flow: Flow[Any], options: RunOptions) -> str:
    sections = _sections(flow, options)
    return "\n".join(
        f"Stage {number}: {section.name}\n"
        + "".join(f"  {label:<14}{printable(text)}\n" for label, text in section.lines)
        for number, section in enumerate(sections, 1)
    )


def _sections(last: Flow[Any], options: RunOptions) -> list[_Section]:
    sections: list[_Section] = []
    tasks: dict[Flow[Any], _Tasks] = {}
    flows = list(inputs_first(last, lambda flow: flow.inputs))
    readers = Counter(each for flow in flows for each in flow.inputs)
    for flow in flows:
        inputs, earlier = [tasks[each] for each in flow.inputs], list[Step[Any, Any]]()
        origin = f"{_OUTPUT_OF} {len(sections) + 1}"
        match flow.source:
            case Stage(name, _, combiner, _, _, description):
                combines = combiner.does if combiner and options.combine else "none"
                sections.append(_section(name, inputs, description, combines))
            case Barrier(outline=Outline(name, _, description)):
                sections.append(_section(name, inputs, description))
            case Stored(size=size):
                origin = f"a cache of {in_units(size)}"
            case Barrier():
                ((origin, earlier),) = inputs
            case scan:
                origin = "\n".join(map(printable, [scan.description, *scan.inferred()]))
        tasks[flow] = origin, earlier + [step for step in flow.steps if step.does or step.compiled]
        is_a_stages_output = origin.startswith(_OUTPUT_OF) and not tasks[flow][1]
        if readers[flow] > 1 and not is_a_stages_output:
            output = f"what the mapper emits, stored for the {readers[flow]} steps that read it"
            sections.append(_section("map only", [tasks[flow]], _MAP_ONLY._replace(output=output)))
            tasks[flow] = f"{_OUTPUT_OF} {len(sections)}", []
    origin, steps = tasks[last]
    if not sections:
        return [_section("map only", [(origin, steps)], _MAP_ONLY)]
    sections[-1].lines += _step_lines("then", steps) + _compiled(steps)
    return sections


def _section(
    name: str, inputs: list[_Tasks], description: Description, combiner: str = ""
) -> _Section:
    section = _Section(name, [("why", description.why)] * bool(description.why))
    for origin, steps in inputs:
        source, *inferred = origin.split("\n")
        section.lines += [("input", source), *(("inferred", fact) for fact in inferred)]
        section.lines += _step_lines("mapper", steps)
    if description.mapper or not any(step.does for _, steps in inputs for step in steps):
        section.lines.append(("mapper", description.mapper or "passes each record on"))
    section.lines.append(("mapper emits", description.emits))
    section.lines += [("combiner", combiner)] * bool(combiner)
    section.lines += [("reducer", description.reducer), ("reducer emits", description.output)]
    section.lines += _compiled([step for _, steps in inputs for step in steps])
    return section


def _step_lines(label: str, steps: list[Step[Any, Any]]) -> list[tuple[str, str]]:
    return [(label, step.does) for step in steps if step.does]


def _compiled(steps: list[Step[Any, Any]]) -> list[tuple[str, str]]:
    return [("compiler", fact) for step in steps for fact in step.compiled]
