"""The node that computes over each key's rows in order."""

from collections.abc import Collection, Mapping, Set
from dataclasses import replace

import polars as pl

from keyfold.plan.arranging import tie_breakers
from keyfold.plan.computations import Formula
from keyfold.plan.node import Node, derived
from keyfold.plan.nodes import WithColumn, exact_names
from keyfold.types.columns import unused_name
from keyfold.types.views import Form, View


class Window(Node):
    """Adds columns that are computed over each key's rows in order.

    Once resolved, it gives frames that hold whole keys, in order and numbered. Each new column is
    then a `WithColumn` after it, so that one can use another.
    """

    per: tuple[str, ...]
    order_by: tuple[str, ...]
    named: Mapping[str, pl.Expr]
    adds: tuple[str, ...] = derived(())
    ties: tuple[View, ...] = derived(())
    """What to sort by last, if the rows come in no order."""
    key_number: str = derived("")
    """A column that no user can name. It stays as it is even if the window replaces a key."""

    def resolved(self) -> Node:
        source, old = self.inputs[0], self.inputs[0].columns
        key_number = View(unused_name("@key", [*old.names, *self.named]), Form.WRITTEN)
        node: Node = replace(self, named={}, adds=tuple(self.named)).like_its_input(
            per=exact_names(self.per, old),
            order_by=exact_names(self.order_by, old),
            ties=tie_breakers(source),
            key_number=key_number.column,
            ordered=True,
        )
        for name, value in self.named.items():
            node = WithColumn((node,), name, Formula(value, key=key_number)).resolved()
        return node

    @property
    def key(self) -> list[View]:
        return [View(name, Form.KEY) for name in self.per]

    @property
    def order(self) -> list[View]:
        return [*(View(name, Form.RANKED) for name in self.order_by), *self.ties]

    @property
    def uses(self) -> Set[View]:
        return {*self.key, *self.order}

    @property
    def makes(self) -> Collection[str]:
        return [self.key_number]
