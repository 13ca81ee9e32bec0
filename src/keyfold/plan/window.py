"""The node that computes over each key's rows in order."""

from collections.abc import Mapping

import polars as pl

from keyfold.plan.node import Node


class Window(Node):
    """Adds columns that are computed over each key's rows in order."""

    per: tuple[str, ...]
    order_by: tuple[str, ...]
    named: Mapping[str, pl.Expr]
