"""An overview: a summary of the columns that turn out to hold numbers.

Its own columns must be known before the plan is lowered, so a first pass, which counts nothing,
looks at its input. What shouldn't run twice is run to its end before that, and stored.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.patterns import aggregates
from keyfold.patterns.lowering import SelfLowering, lower
from keyfold.plan import nodes
from keyfold.plan.aggregate import Aggregate
from keyfold.plan.arranging import Sort
from keyfold.plan.computations import computes_in_python
from keyfold.plan.grouping import keys_of
from keyfold.plan.node import Node, derived, readers, walk
from keyfold.plan.python_nodes import MapReduce, Tabulate
from keyfold.plan.secondary_sort import Trace
from keyfold.plan.views import is_a_demand
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Flow, Step
from keyfold.types.views import CARRIED, Form, View

_KEEP_THEIR_COLUMNS = nodes.Filter | nodes.Distinct | nodes.Sample | Trace | nodes.Select | Sort


def resolved(summary: nodes.Summarize, driver: Driver, uses: Counter[Node]) -> Node:
    """`uses` tells how many nodes of the whole plan read each of those before it."""
    source = looked_at = summary.inputs[0]
    columns = source.columns
    keys = {key.view.column: key.view for key in keys_of(summary.by, columns)}
    types = {name: columns.parsing_of(name).type for name in columns.names if name not in keys}
    views = [View(name, Form.STORED) for name, declared in types.items() if not declared]
    while _changes_no_type(looked_at):
        looked_at = looked_at.inputs[0]
    if any(map(_should_run_once, walk(looked_at))) and stands_alone(summary, uses):
        carried = (View(name, form) for name in (*keys, *types) for form in CARRIED)
        typed = (k.view for k in keys_of(summary.by, columns) if not is_a_demand(k.view, columns))
        source = looked_at = Finished.of(source, driver, [*views, *carried, *typed])
    looking = driver.uncounted()
    schema = looking.store(lower(looked_at, looking, views).then(Step(without_rows))).schema
    types |= {view.column: "float" for view in views if schema[view.name].is_numeric()}
    named: dict[str, Aggregate] = {"count": aggregates.count()}
    for name in (name for name, kind in types.items() if kind in ("int", "float")):
        for statistic in aggregates.min, aggregates.mean, aggregates.max:
            named[f"{statistic.__name__}_{name}"] = statistic(name)
    return replace(summary, inputs=(source,), named=named, is_overview=True).resolved()


def _changes_no_type(node: Node) -> bool:
    """A row that is dropped has a say in the types. One that is skipped as bad has none."""
    demanded = (view.column for view in node.uses if is_a_demand(view, node.columns))
    policies = (node.columns.parsing_of(name).bad_records for name in demanded)
    return isinstance(node, _KEEP_THEIR_COLUMNS) and not any(p and p.skips for p in policies)


def _should_run_once(node: Node) -> bool:
    """The user's Python, and an earlier overview, or each of a chain would run all before it."""
    if isinstance(node, nodes.Summarize):
        return node.is_overview
    return computes_in_python(node) or (
        isinstance(node, MapReduce | Tabulate) and bool(node.inputs)
    )


def stands_alone(plan: Node, uses: Counter[Node]) -> bool:
    """Whether it can run ahead of the whole plan, which would then count nothing a second time."""
    return all(
        not (node.inputs or _skips(node))
        for node, inside in readers(plan).items()
        if uses[node] > inside
    )


def may_run_ahead(plan: Node, uses: Counter[Node]) -> bool:
    """The same, but steps may be repeated if they call no Python and skip no record."""
    shared = (node for node, inside in readers(plan).items() if uses[node] > inside)
    return not any(_should_run_once(n) or _skips(n) for node in shared for n in walk(node))


def _skips(node: Node) -> bool:
    return isinstance(node, nodes.Scan) and node.source.options.bad_records == "skip"


def without_rows(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    return (frame.clear() for frame in frames)


class Finished(SelfLowering):
    """Stands for a part of the plan that has been run and stored."""

    flow: Flow[Any] = derived(None)
    drops_rows = True

    @classmethod
    def of(cls, plan: Node, driver: Driver, views: Iterable[View] = ()) -> Node:
        flow = lower(nodes.Store((plan,)).resolved(), driver, views)
        driver.store(*flow.inputs)
        node = cls((plan,), flow=flow, holds_pairs=plan.holds_pairs)
        return node.like_its_input(inputs=())

    def lower(self, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]:
        return self.flow
