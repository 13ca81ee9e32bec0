"""A node that several others read runs once, and its records are stored for them."""

from keyfold.plan.node import Node, readers, rewrite
from keyfold.plan.nodes import Store


def share_nodes(plan: Node) -> Node:
    counts = readers(plan)

    def shared(node: Node, inputs: tuple[Node, ...]) -> Node:
        new = node.with_inputs(inputs)
        return Store((new,), views=new.views).resolved() if counts[node] > 1 else new

    return rewrite(plan, shared)
