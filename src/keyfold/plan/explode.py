"""The node that makes rows of a list's items."""

from collections.abc import Sequence, Set
from dataclasses import replace

from keyfold.plan.node import Node, derived
from keyfold.types.columns import InRecord
from keyfold.types.dotted import ANY_KEY
from keyfold.types.ladders import INFERRED
from keyfold.types.views import Form, View


class Explode(Node):
    """A row for each item of a column's lists. Dotted names then lead into the items."""

    column: str
    place: InRecord | None = derived(None)
    """Where the lists are in the records of JSON Lines."""
    others: frozenset[str] = derived(frozenset())
    """Columns whose names only look like those of the items' fields."""
    drops_rows = True

    def resolved(self) -> Node:
        source, old = self.inputs[0], self.inputs[0].columns
        name = old.find(self.column)
        own, start = old.parsing_of(name), f"{name}."
        place = None if own.type else own.in_record
        items = place.type.elements if place and place.type.rung is None else None
        others = frozenset(each for each in old.names if each.startswith(start))
        gone = {each for each in old.nested if f"{each}.".startswith(start)} - others
        parsing = {each: kept for each, kept in old.parsing.items() if each not in gone}
        parsing[name] = old.default._replace(
            date_format=own.date_format, bad_records=own.bad_records
        )
        if place and items and items.rung is None and items.has_objects:
            # Each item becomes a record of its own, so that it keeps the keys that it had.
            side = (*place.side, -1, *name.encode())
            parsing[name] = parsing[name]._replace(
                in_record=InRecord((name,), items, None, False, side)
            )
        fields = (start + each for each in (items.names_within() if items else [ANY_KEY]))
        columns = replace(
            old,
            names=tuple(dict.fromkeys([*old.names, name])),
            nested=(
                *(n for n in old.nested if n not in gone),
                *(n for n in fields if n not in others),
            ),
            parsing=parsing,
        )
        shape = source.shape if columns.names == old.names else "row"
        return self.like_its_input(
            column=name, place=place, others=others, columns=columns, shape=shape
        )

    def is_of_items(self, view: View) -> bool:
        return f"{view.column}.".startswith(f"{self.column}.") and view.column not in self.others

    def sources(self, views: Set[View]) -> dict[View, View]:
        """For each of these views that is of the items, the input's lists that they come from.

        JSON's objects are read far faster as structs, but those have every field.
        """
        own = sorted(filter(self.is_of_items, views)) or [View(self.column, Form.STORED)]
        forms = {view.form for view in own if view.column == self.column}
        are_records = self.columns.parsing_of(self.column).in_record
        keeps_keys = are_records and forms.difference(INFERRED, [Form.ORIGIN])

        def form(view: View) -> Form:
            is_whole = view.column == self.column
            return Form.WRITTEN if not self.place or (keeps_keys and is_whole) else Form.STORED

        return {view: View(self.column, form(view)) for view in own}

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        sources = self.sources(views)
        return [{*(view for view in views if view not in sources), *sources.values()}]
