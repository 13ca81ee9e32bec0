"""A flow in words: the four answers for each of its stages."""

from dataclasses import dataclass, field

from keyfold.errors import printable
from keyfold.options import RunOptions
from keyfold.runtime.stage import Answers, Barrier, Flow, Outline, Stage, Step, Stored

_MAP_ONLY = Answers(mapper="", emits="each record that is left, with no key")


@dataclass
class _Section:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)


def explain(flow: Flow, options: RunOptions) -> str:
    sections: list[_Section] = []
    origin, steps = _describe(flow, sections, options)
    if sections:
        sections[-1].lines += _doings("then", steps) + _compiled(steps)
    else:
        sections.append(_section("map only", [(origin, steps)], _MAP_ONLY))
    return "\n".join(
        f"Stage {number}: {section.name}\n"
        + "".join(f"  {label:<14}{printable(text)}\n" for label, text in section.lines)
        for number, section in enumerate(sections, 1)
    )


def _describe(flow: Flow, sections: list[_Section], options: RunOptions) -> tuple[str, list[Step]]:
    """Add the stages that a flow depends on. Returns where its tasks read, and what they do."""
    steps = [step for step in flow.steps if step.does or step.compiled]
    match flow.source:
        case Stage(name, mappers, combiner, _, _, answers):
            inputs = [_describe(mapper, sections, options) for mapper in mappers]
            combines = combiner.does if combiner and options.combine else "none"
            sections.append(_section(name, inputs, answers, combines))
            return f"the output of stage {len(sections)}", steps
        case Barrier(outline=Outline(name, mappers, answers)):
            inputs = [_describe(mapper, sections, options) for mapper in mappers]
            sections.append(_section(name, inputs, answers))
            return f"the output of stage {len(sections)}", steps
        case Barrier((before,)):
            origin, earlier = _describe(before, sections, options)
            return origin, earlier + steps
        case Barrier() | Stored():
            raise AssertionError("only the runner makes these")
        case scan:
            return "\n".join([printable(scan.description), *map(printable, scan.inferred())]), steps


def _section(
    name: str, inputs: list[tuple[str, list[Step]]], answers: Answers, combiner: str = ""
) -> _Section:
    section = _Section(name, [("why", answers.why)] * bool(answers.why))
    for origin, steps in inputs:
        source, *inferred = origin.split("\n")
        section.lines += [("input", source), *(("inferred", fact) for fact in inferred)]
        section.lines += _doings("mapper", steps)
    if answers.mapper or not any(step.does for _, steps in inputs for step in steps):
        section.lines.append(("mapper", answers.mapper or "passes each record on"))
    section.lines.append(("mapper emits", answers.emits))
    section.lines += [("combiner", combiner)] * bool(combiner)
    section.lines += [("reducer", answers.reducer), ("reducer emits", answers.output)]
    section.lines += _compiled([step for _, steps in inputs for step in steps])
    return section


def _doings(label: str, steps: list[Step]) -> list[tuple[str, str]]:
    return [(label, step.does) for step in steps if step.does]


def _compiled(steps: list[Step]) -> list[tuple[str, str]]:
    return [("compiler", fact) for step in steps for fact in step.compiled]
