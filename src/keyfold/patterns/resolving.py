"""Resolving a plan: opening its inputs, and checking each node's names against their columns."""

from collections import Counter, deque
from collections.abc import Callable
from threading import RLock

from keyfold.patterns import inputs
from keyfold.plan import nodes
from keyfold.plan.cache import Cache
from keyfold.plan.first_filters import first_filters
from keyfold.plan.named_fields import first_steps
from keyfold.plan.node import Node, readers, rewrite, walk
from keyfold.plan.python_nodes import MapReduce, Tabulate
from keyfold.runtime.driver import Driver
from keyfold.warning import warning_once

_FILLING = RLock()


@warning_once()
def resolve(
    plan: Node,
    driver: Driver,
    *,
    for_python: bool = False,
    may_restart: bool = False,
    on_a_sample: bool = False,
) -> Node:
    """It is `for_python` if its rows are wanted as a Python function gets them.

    If the caller `may_restart`, running the result may raise `NeedsSurvey`. If that will be run
    only `on_a_sample`, so are the functions whose columns must be learnt first.
    """
    if not on_a_sample:
        _fill_caches(plan, driver)
    ordered = list(walk(plan))
    before_an_overview = _before(ordered, lambda n: isinstance(n, nodes.Summarize) and not n.named)
    before_a_table = _before(ordered, lambda node: isinstance(node, Tabulate))
    if looks_ahead := bool(before_an_overview or before_a_table):
        from keyfold.patterns import overview

    counts, uses = readers(plan), Counter[Node]()
    only_reader = {each: node for node in ordered for each in node.inputs if counts[each] == 1}
    steps = first_steps(ordered, only_reader, for_python, may_restart and not looks_ahead)
    filters = first_filters(ordered, only_reader)

    def resolved(old: Node, sources: tuple[Node, ...]) -> Node:
        match node := old.with_inputs(sources):
            case nodes.Read():
                source = inputs.open_files(node, driver, steps.get(old), filters[old])
                return nodes.Scan((), source).resolved()
            case Cache(records=records) if records:
                driver.rejects.resume(records.policies)
            case nodes.Summarize() if not node.named:
                return overview.resolved(node, driver, uses)
            case nodes.Distinct() if sources[0].columns.has_records:
                from keyfold.patterns import json_distinct

                return json_distinct.resolved(node)
            case MapReduce():
                from keyfold.patterns import map_reduce

                driver.side_files.add(node.files)
                job = map_reduce.resolved(node, driver)
                runs_ahead = old in before_an_overview and overview.stands_alone(job, uses)
                if old in before_a_table and counts[old] > 1 and not on_a_sample:
                    runs_ahead = overview.may_run_ahead(job, uses)
                return overview.Finished.of(job, driver) if runs_ahead else job
            case Tabulate():
                from keyfold.patterns import tabulate

                return tabulate.resolved(node, driver, uses, on_a_sample)
        return node.resolved()

    def noting_uses(old: Node, sources: tuple[Node, ...]) -> Node:
        uses[new := resolved(old, sources)] = counts[old]
        return new

    return rewrite(plan, noting_uses)


def _fill_caches(plan: Node, driver: Driver) -> None:
    """Inputs first. Nothing here refers to one that is done, so it is freed after the next."""
    waiting = deque(node for node in walk(plan) if isinstance(node, Cache) and node.inputs)
    while waiting:
        from keyfold.patterns import cache

        node = waiting.popleft()
        with _FILLING:
            if node.inputs:  # unless another thread has filled it meanwhile
                cache.fill(node, resolve(node.inputs[0], driver, for_python=True), driver)


def _before(ordered: list[Node], is_wanted: Callable[[Node], bool]) -> set[Node]:
    """The nodes that lead to one that is wanted."""
    found = set[Node]()
    for node in reversed(ordered):
        if node in found or is_wanted(node):
            found.update(node.inputs)
    return found
