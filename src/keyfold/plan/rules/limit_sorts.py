"""A sort that only a limit reads needs to shuffle no more than the first rows of each batch."""

from dataclasses import replace

from keyfold.plan.arranging import Limit, Sort
from keyfold.plan.node import Node, readers, rewrite


def limit_sorts(plan: Node) -> Node:
    counts = readers(plan)

    def changed(node: Node, inputs: tuple[Node, ...]) -> Node:
        if isinstance(node, Limit) and isinstance(inputs[0], Sort) and counts[node.inputs[0]] == 1:
            inputs = (replace(inputs[0], limit=node.count),)
        return node.with_inputs(inputs)

    return rewrite(plan, changed)
