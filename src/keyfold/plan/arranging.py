"""The nodes that order, append and cut rows."""

from keyfold.plan.node import Node


class Sort(Node):
    """All rows in order. Equal ones stay as they came."""

    by: tuple[str, ...]
    descending: tuple[bool, ...]


class Union(Node):
    """The rows of each input in turn."""


class Limit(Node):
    """The first rows."""

    count: int
