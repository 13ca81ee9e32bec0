"""Columns that are only passed on are parsed afterwards, for the rows that were kept.

A compiled mapper gets its lines unparsed too, since it may cut them into fields by itself.
"""

from dataclasses import replace

from keyfold.plan.node import Node
from keyfold.plan.nodes import Filter, Scan, Top
from keyfold.plan.python_nodes import MapReduce
from keyfold.plan.rules.scans import each_reader_of_a_scan
from keyfold.types.views import Form


def parse_late(plan: Node) -> Node:
    return each_reader_of_a_scan(plan, _fetching)


def _fetching(node: Node, scan: Scan) -> Node:
    source = scan.source
    if isinstance(node, MapReduce) and node.compiles and source.gives_plain_lines:
        lines = replace(scan, late=frozenset(scan.columns.names))
        return replace(node, inputs=(lines,), fetches=True)
    if isinstance(node, Filter | Top) and source.fetches_cheaply:
        early = node.uses | {view for view in scan.views if view.form != Form.WRITTEN}
        numbers = source.only_as_numbers(early)
        as_text = {view.column for view in early} - numbers
        if late := frozenset(view.column for view in scan.views - early) - as_text:
            return replace(node, inputs=(replace(scan, late=late, numbers=numbers),), fetches=True)
    return node
