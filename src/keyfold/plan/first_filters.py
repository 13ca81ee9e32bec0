"""The conditions that all rows of an input meet first, so that its folders can be skipped."""

from collections.abc import Mapping, Sequence

from keyfold.plan import nodes
from keyfold.plan.computations import Formula, NoneMissing
from keyfold.plan.node import Node


def first_filters(plan: Sequence[Node], only_reader: Mapping[Node, Node]) -> dict[Node, list[Node]]:
    """For each `Read`, the nodes after it, up to the last filter that no other rows reach."""
    found: dict[Node, list[Node]] = {}
    for read in (node for node in plan if isinstance(node, nodes.Read)):
        chain, node = list[Node](), only_reader.get(read)
        while node and _needs_no_other_rows(node):
            chain.append(node)
            node = only_reader.get(node)
        while chain and not isinstance(chain[-1], nodes.Filter):
            chain.pop()
        found[read] = chain
    return found


def _needs_no_other_rows(node: Node) -> bool:
    """The user's Python may count the rows that it sees."""
    if isinstance(node, nodes.Filter):
        return isinstance(node.condition, Formula | NoneMissing)
    return isinstance(node, nodes.WithColumn | nodes.Select)
