"""What the rules that change a scan have in common."""

from collections.abc import Callable

from keyfold.plan.node import Node, readers, rewrite
from keyfold.plan.nodes import Scan


def each_scan(plan: Node, change: Callable[[Scan], Scan]) -> Node:
    return rewrite(
        plan, lambda n, inputs: change(n) if isinstance(n, Scan) else n.with_inputs(inputs)
    )


def each_reader_of_a_scan(plan: Node, change: Callable[[Node, Scan], Node]) -> Node:
    """Change the nodes that read a scan which no other node reads."""
    counts = readers(plan)

    def changed(node: Node, inputs: tuple[Node, ...]) -> Node:
        if len(inputs) == 1 and isinstance(scan := inputs[0], Scan) and counts[node.inputs[0]] == 1:
            return change(node.with_inputs(inputs), scan)
        return node.with_inputs(inputs)

    return rewrite(plan, changed)
