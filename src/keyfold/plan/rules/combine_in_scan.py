"""A scan that only feeds counts, sums, extremes and variances may run their combiner itself."""

from dataclasses import replace

from keyfold.plan.node import Node
from keyfold.plan.nodes import Scan, Summarize
from keyfold.plan.rules.scans import each_reader_of_a_scan


def combine_in_scan(plan: Node) -> Node:
    return each_reader_of_a_scan(plan, _folding)


def _folding(node: Node, scan: Scan) -> Node:
    # A record that is skipped must be counted, and kept, by itself.
    if not isinstance(node, Summarize) or scan.source.options.bad_records == "skip":
        return node
    taken = list(zip(node.named.values(), node.values, strict=True))
    if not {each._folds for each, _ in taken} <= {"totals", "variance"}:
        return node
    if scan.numbers != {view.column for view in node.values if view}:
        return node
    variances = {view.column for each, view in taken if view and each._folds == "variance"}
    return node.with_inputs((replace(scan, folds=True, variances=frozenset(variances)),))
