"""Resolving a plan: opening its inputs, and checking each node's names against their columns."""

from collections import Counter

from keyfold.errors import warning_once
from keyfold.patterns import inputs
from keyfold.plan import nodes
from keyfold.plan.named_fields import first_steps
from keyfold.plan.node import Node, readers, rewrite, walk
from keyfold.runtime.driver import Driver


@warning_once()
def resolve(
    plan: Node, driver: Driver, *, for_python: bool = False, may_restart: bool = False
) -> Node:
    """It is `for_python` if its rows are wanted as a Python function gets them.

    If the caller `may_restart`, running the result may raise `NeedsSurvey`.
    """
    ordered, before_an_overview = list(walk(plan)), set[Node]()
    for node in reversed(ordered):
        if node in before_an_overview or (isinstance(node, nodes.Summarize) and not node.named):
            before_an_overview.update(node.inputs)
    if before_an_overview:
        from keyfold.patterns import overview

    counts, uses = readers(plan), Counter[Node]()
    steps = first_steps(ordered, counts, for_python, may_restart and not before_an_overview)

    def resolved(old: Node, sources: tuple[Node, ...]) -> Node:
        match node := old.with_inputs(sources):
            case nodes.Read():
                return nodes.Scan((), inputs.open_files(node, driver, steps.get(old))).resolved()
            case nodes.Summarize() if not node.named:
                return overview.resolved(node, driver, uses)
            case nodes.Distinct() if sources[0].columns.has_records:
                from keyfold.patterns import json_distinct

                return json_distinct.resolved(node)
            case nodes.MapReduce():
                from keyfold.patterns import map_reduce

                driver.side_files.add(node.files)
                job = map_reduce.resolved(node, driver)
                runs_ahead = old in before_an_overview and overview.stands_alone(job, uses)
                return overview.Finished.of(job, driver) if runs_ahead else job
        return node.resolved()

    def noting_uses(old: Node, sources: tuple[Node, ...]) -> Node:
        uses[new := resolved(old, sources)] = counts[old]
        return new

    return rewrite(plan, noting_uses)
