"""A filter's comparisons go to its scan, so that a Parquet reader can pass over row groups."""

from dataclasses import replace

from keyfold.plan.node import Node
from keyfold.plan.nodes import Filter, Scan
from keyfold.plan.rules.scans import each_reader_of_a_scan


def push_down_conditions(plan: Node) -> Node:
    return each_reader_of_a_scan(plan, _with_bounds)


def _with_bounds(node: Node, scan: Scan) -> Node:
    # If a value had to be parsed, a row that is passed over might have been a bad record.
    if not (isinstance(node, Filter) and all(map(scan.source.is_native, node.uses))):
        return node
    bounds = tuple(bound(view.column) for view, bound in node.condition.bounds())
    return node.with_inputs((replace(scan, bounds=bounds),))
