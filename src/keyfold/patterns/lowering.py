"""Lowering: from a resolved plan to the stages that run it, with a pattern for each node."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import polars as pl

from keyfold.plan import nodes, rules
from keyfold.plan.arranging import Limit, Sort, Union
from keyfold.plan.cache import Cache
from keyfold.plan.explode import Explode
from keyfold.plan.join import Join
from keyfold.plan.node import Node, walk
from keyfold.plan.python_nodes import Map, MapBatches, MapReduce, PairsToRows, Tabulate
from keyfold.plan.secondary_sort import Trace, Window
from keyfold.plan.views import with_views
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.origins import stored_with_origins
from keyfold.runtime.parsing import parsing
from keyfold.runtime.stage import Flow, Frames, Step
from keyfold.types.views import Form, View, renamed

_PATTERNS: dict[type[Node], str] = {
    nodes.Scan: "read",
    nodes.ParseEarly: "parse_early",
    nodes.WithColumn: "with_column",
    nodes.Filter: "filter",
    nodes.Distinct: "distinct",
    nodes.Sample: "sample",
    nodes.Top: "top",
    nodes.Summarize: "summarize",
    MapReduce: "map_reduce",
    Map: "map_reduce",
    Tabulate: "tabulate",
    MapBatches: "tabulate",
    Cache: "cache",
    Sort: "sort",
    Union: "union",
    Limit: "limit",
    Explode: "explode",
    Trace: "trace",
    Window: "window",
    Join: "join.lowering",
}
"""The modules whose `lower` takes the node, the driver and a flow for each input. They are imported
as they are needed, since importing them all would double keyfold's start-up time."""


class SelfLowering(Node, ABC):
    """A node that is defined above the patterns, as those of mrjob and `--plot` are."""

    def resolved(self) -> Node:
        return self

    @abstractmethod
    def lower(self, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]: ...


def lower(plan: Node, driver: Driver, views: Iterable[View] = ()) -> Flow[Any]:
    """A flow of the plan's batches. If those are frames, they hold these views."""
    ordered = list(walk(rules.optimized(with_views(plan, set(views)))))
    has_a_join = any(isinstance(node, Join) for node in ordered)
    flows: dict[Node, Flow[Any]] = {}
    sizes: dict[Node, int] = {}
    for node in ordered:
        # Steps hold their node. Without its inputs, it is small to send, and a checkpoint's key
        # for a task depends on no other part of the plan than the task's own.
        alone = node.with_inputs(())
        if has_a_join:
            own = node.source.estimated_size if isinstance(node, nodes.Scan) else 0
            own += node.size if isinstance(node, Tabulate) else 0
            own += node.records.size if isinstance(node, Cache) and node.records else 0
            sizes[node] = own + sum(sizes[each] for each in node.inputs)
        if isinstance(alone, Join):
            alone = replace(alone, sizes=tuple(sizes[each] for each in node.inputs))
        flow = _lowered(alone, driver, *(flows[each] for each in node.inputs))
        if makes := set(node.makes):
            made = (view for view in node.views if view.column in makes)
            flow = flow.then(parsing(made, node.views, node.columns))
        flows[node] = flow
    return flows[ordered[-1]]


def _lowered(node: Node, driver: Driver, *inputs: Flow[Any]) -> Flow[Any]:
    match node:
        case SelfLowering():
            return node.lower(driver, *inputs)
        case nodes.Parse():
            untyped = {view.column for view in node.again}
            step = parsing(node.sources, node.views, node.columns, untyped, again=node.again)
            return inputs[0].then(step)
        case nodes.Store(holds_pairs=False):
            return stored_with_origins(inputs[0], node.columns.default.bad_records)
        case nodes.Store() | PairsToRows():
            from keyfold.udf import output

            if isinstance(node, nodes.Store):
                return output.stored(*inputs)
            return output.as_columns(node, *inputs)
    pattern = import_module(f"keyfold.patterns.{_PATTERNS[type(node)]}")
    flow: Flow[Any] = pattern.lower(node, driver, *inputs)
    return flow


def output(plan: Node, driver: Driver, form: Form) -> Frames:
    """Frames of the plan's columns, under their own names."""
    origins = {view.column: view for view in plan.columns.views(form)}
    for name in plan.columns.names if form == Form.WRITTEN else ():
        place = plan.columns.parsing_of(name).in_record
        if place and place.type.rung is None:  # the reader spells lists and objects fastest
            origins[name] = View(name, Form.TEXT)
    return lower(plan, driver, origins.values()).then(Step(partial(_named, origins=origins)))


def _named(
    frames: Iterator[pl.DataFrame], context: Context, *, origins: Mapping[str, View]
) -> Iterator[pl.DataFrame]:
    return (renamed(frame, origins) for frame in frames)
