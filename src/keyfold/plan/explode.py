"""The node that makes rows of a list's items."""

from keyfold.plan.node import Node


class Explode(Node):
    """A row for each item of a column's lists."""

    column: str
