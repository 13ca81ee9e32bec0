"""Resolving a plan: opening its inputs, and checking each node's names against their columns."""

from collections.abc import Iterator, Set
from dataclasses import replace
from typing import Any

import polars as pl

from keyfold.errors import warning_once
from keyfold.patterns import aggregates, inputs
from keyfold.patterns.lowering import SelfLowering, lower
from keyfold.plan import nodes
from keyfold.plan.aggregate import Aggregate
from keyfold.plan.grouping import keys_of
from keyfold.plan.named_fields import naming_chains
from keyfold.plan.node import Node, derived, rewrite, walk
from keyfold.plan.rules.scans import each_scan
from keyfold.plan.source import Source
from keyfold.plan.views import is_a_demand
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import (
    Flow,
    Step,
)
from keyfold.types.views import Form, View

_KEEP_THEIR_COLUMNS = (
    nodes.Filter | nodes.Distinct | nodes.Sample | nodes.SortByContent | nodes.Trace | nodes.Select
)


@warning_once()
def resolve(plan: Node, driver: Driver, gives_objects: bool = False) -> Node:
    """It `gives_objects` if its rows are wanted as a Python function gets them."""
    before_an_overview: set[Node] = set()
    for node in reversed(list(walk(plan))):
        if node in before_an_overview or (isinstance(node, nodes.Summarize) and not node.named):
            before_an_overview.update(node.inputs)

    read: set[Source] = set()

    chains = naming_chains(plan, gives_objects)

    def resolved(old: Node, sources: tuple[Node, ...]) -> Node:
        match node := old.with_inputs(sources):
            case nodes.Read():
                return nodes.Scan((), inputs.open_files(node, driver, chains.get(old))).resolved()
            case nodes.Summarize() if not node.named:
                return replace(node, named=_overview(node, driver)).resolved()
            case nodes.MapReduce():
                from keyfold.patterns import map_reduce

                driver.side_files.add(node.files)
                job = map_reduce.resolved(node, driver)
                if old not in before_an_overview:
                    return job
                finished = _FinishedJob.of(_counting_once(job, read), driver)
                read.update(each.source for each in walk(job) if isinstance(each, nodes.Scan))
                return finished
        return node.resolved()

    return _counting_once(rewrite(plan, resolved), read)


def _counting_once(plan: Node, read: Set[Source]) -> Node:
    """A job that has run ahead of the plan has counted the bad records of what it read."""
    return each_scan(plan, lambda s: replace(s, counted=True) if s.source in read else s)


def _overview(summary: nodes.Summarize, driver: Driver) -> dict[str, Aggregate]:
    """The count, and the range and mean of every column that turns out to hold numbers."""
    source = summary.inputs[0]
    keys = {key.view.column for key in keys_of(summary.by, source.columns)}
    types = {n: source.columns.parsing_of(n).type for n in source.columns.names if n not in keys}
    views = [View(name, Form.STORED) for name, declared in types.items() if not declared]
    while _changes_no_type(source):
        source = source.inputs[0]
    looking = driver.uncounted()
    schema = looking.store(lower(source, looking, views).then(Step(_without_rows))).schema
    types |= {view.column: "float" for view in views if schema[view.name].is_numeric()}
    named: dict[str, Aggregate] = {"count": aggregates.count()}
    for name in (name for name, kind in types.items() if kind in ("int", "float")):
        for statistic in aggregates.min, aggregates.mean, aggregates.max:
            named[f"{statistic.__name__}_{name}"] = statistic(name)
    return named


def _changes_no_type(node: Node) -> bool:
    """A row that is dropped has a say in the types. One that is skipped as bad has none."""
    demanded = (view.column for view in node.uses if is_a_demand(view, node.columns))
    policies = (node.columns.parsing_of(name).bad_records for name in demanded)
    return isinstance(node, _KEEP_THEIR_COLUMNS) and not any(p and p.skips for p in policies)


def _without_rows(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    return (frame.clear() for frame in frames)


class _FinishedJob(SelfLowering):
    """An overview reads its input twice, first for the types. The user's functions run once."""

    pairs: Flow[Any] = derived(None)
    holds_pairs = True

    @classmethod
    def of(cls, job: Node, driver: Driver) -> Node:
        pairs = lower(nodes.Store((job,)).resolved(), driver)
        driver.store(*pairs.inputs)
        return cls((), pairs=pairs, columns=job.columns, shape=job.shape, ordered=job.ordered)

    def lower(self, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]:
        return self.pairs
