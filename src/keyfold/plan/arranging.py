"""The nodes that order, append and cut rows."""

from collections.abc import Sequence, Set
from dataclasses import replace

from keyfold.errors import NoSuchColumn
from keyfold.plan.node import Node, derived
from keyfold.plan.union_columns import own_name, united
from keyfold.types.columns import Columns
from keyfold.types.ladders import INFERRED
from keyfold.types.views import Form, View


class Sort(Node):
    """All rows in order. Equal ones stay as they came."""

    by: tuple[str, ...]
    descending: tuple[bool, ...]
    ties: tuple[View, ...] = derived(())
    """For rows that came in no order, their content."""
    limit: int | None = derived(None)
    """No later row than this is read by the next node."""

    def resolved(self) -> Node:
        source = self.inputs[0]
        by = tuple(map(source.columns.find, self.by))
        ties = tie_breakers(source)
        return self.like_its_input(by=by, ties=ties, ordered=True)

    @property
    def key(self) -> dict[View, bool]:
        """The views to sort by, and whether each descends."""
        key: dict[View, bool] = {}
        for name, descends in zip(self.by, self.descending, strict=True):
            key.setdefault(View(name, Form.RANKED), descends)
        return key | dict.fromkeys(self.ties, False)

    @property
    def uses(self) -> Set[View]:
        return self.key.keys()


class Union(Node):
    """The rows of each input in turn."""

    limit: int | None = None
    """No later row than this is read by the next node."""
    input_columns: tuple[Columns, ...] = derived(())
    drops_rows = True
    """It drops none, but this has numbers and dates parsed after it, from all inputs' text."""

    def resolved(self) -> Node:
        sides = tuple(node.columns for node in self.inputs)
        shapes = {node.shape for node in self.inputs if node.columns.names}
        ordered = all(node.ordered for node in self.inputs)
        columns = united(sides)
        is_alike = len(shapes) == 1 and all(s.names in ((), columns.names) for s in sides)
        return replace(
            self,
            limit=self.limit if ordered else None,
            input_columns=sides,
            holds_pairs=self.inputs[0].holds_pairs,
            columns=columns,
            shape=shapes.pop() if is_alike else "row",
            ordered=ordered,
        )

    def passed_on(self, number: int, views: Set[View]) -> dict[str, View]:
        """For the name of each view that an input has, its own view. In the others it has gaps."""
        own, passed = self.input_columns[number], {}
        records = [name for name in own.names if own.parsing_of(name).in_record]
        for view in sorted(views):
            if view.form == Form.RECORD and records:
                passed[view.name] = View(records[0], Form.RECORD)
            elif (name := own_name(view.column, own)) is not None:
                passed[view.name] = View(name, view.form)
                if view.form in INFERRED and own.parsing_of(name).is_untyped:
                    # Another input may make a column of text of it.
                    passed[View(view.column, Form.WRITTEN).name] = View(name, Form.WRITTEN)
            elif own.names and not records and view.column in self.columns.names:
                raise NoSuchColumn(
                    f"Input {number + 1} of the union has no column {view.column!r}.\nSelect the "
                    f"columns that all inputs have, or add an empty one: "
                    f".with_columns(**{{{view.column!r}: 'NULL'}})"
                )
        return passed

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        return [{*self.passed_on(number, views).values()} for number in range(len(self.inputs))]


class Limit(Node):
    """The first records."""

    count: int
    drops_rows = row_by_row = True

    def resolved(self) -> Node:
        """Which rows come first mustn't depend on a join's strategy, so their content decides."""
        source = self.inputs[0]
        if not (source.ordered or source.holds_pairs):
            source = Sort((source,), (), ()).resolved()
        return self.with_inputs((source,)).like_its_input(holds_pairs=source.holds_pairs)


def tie_breakers(source: Node) -> tuple[View, ...]:
    """What to sort by last. Input order serves if there is one, and else the rows' content."""
    return () if source.ordered else tuple(source.columns.views(Form.TEXT))


def in_order(source: Node) -> Node:
    """Rows that have no order, as a join's, are sorted by their content."""
    return Sort((source,), (), ()).resolved() if tie_breakers(source) else source
