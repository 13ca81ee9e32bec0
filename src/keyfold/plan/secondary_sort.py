"""The nodes that bring each key's rows together and put them in order: a secondary sort."""

from collections.abc import Collection, Mapping, Set
from dataclasses import field, replace
from typing import Self

import polars as pl

from keyfold.plan.arranging import tie_breakers
from keyfold.plan.computations import Computation, Formula
from keyfold.plan.node import Node, derived
from keyfold.plan.nodes import WithColumn, exact_names
from keyfold.types.columns import unused_name
from keyfold.types.views import Form, View


class SecondarySort(Node):
    key: tuple[View, ...] = field(default=(), repr=False, kw_only=True)
    order: tuple[View, ...] = field(default=(), repr=False, kw_only=True)
    """Within a key. If the rows come in no order, it ends with their content."""

    def _sorting(self, key: tuple[str, ...], order_by: tuple[str, ...]) -> Self:
        order = (*(View(name, Form.RANKED) for name in order_by), *tie_breakers(self.inputs[0]))
        views = tuple(View(name, Form.KEY) for name in key)
        return self.like_its_input(key=views, order=order, order_by=order_by, ordered=True)

    @property
    def uses(self) -> Set[View]:
        return {*self.key, *self.order}


class Trace(SecondarySort):
    """All rows of each id that has a row which meets a condition."""

    id: tuple[str, ...]
    having: Computation
    order_by: tuple[str, ...] = ()
    drops_rows = True

    def resolved(self) -> Node:
        old, shape = self.inputs[0].columns, self.inputs[0].shape
        id, order_by = exact_names(self.id, old), exact_names(self.order_by, old)
        return replace(self._sorting(id, order_by), id=id, having=self.having.resolved(old, shape))

    @property
    def uses(self) -> Set[View]:
        return {*super().uses, *self.having.views}


class Window(SecondarySort):
    """Adds columns that are computed over each key's rows in order.

    Once resolved, it gives frames that hold whole keys, in order and numbered. Each new column is
    then a `WithColumn` after it, so that one can use another.
    """

    per: tuple[str, ...]
    order_by: tuple[str, ...]
    named: Mapping[str, pl.Expr]
    adds: tuple[str, ...] = derived(())
    key_number: str = derived("")
    """A column that no user can name. It stays as it is even if the window replaces a key."""

    def resolved(self) -> Node:
        old = self.inputs[0].columns
        key_number = View(unused_name("@key", [*old.names, *self.named]), Form.WRITTEN)
        per, order_by = exact_names(self.per, old), exact_names(self.order_by, old)
        node: Node = replace(
            self._sorting(per, order_by),
            per=per,
            named={},
            adds=tuple(self.named),
            key_number=key_number.column,
        )
        for name, value in self.named.items():
            node = WithColumn((node,), name, Formula(value, key=key_number)).resolved()
        return node

    @property
    def makes(self) -> Collection[str]:
        return [self.key_number]
