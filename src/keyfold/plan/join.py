"""The node of a join: its columns, and which input each of them comes from."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import field, replace

from keyfold.errors import NoSuchColumn
from keyfold.plan.node import Node, derived
from keyfold.types.columns import Columns, Parsing, unused_name
from keyfold.types.dotted import map_holding, same_key_in
from keyfold.types.views import Form, View

FILTERING = ("semi", "anti")
"""The joins that only pick rows of the left side."""


class Join(Node):
    """Two or more inputs, joined from left to right."""

    on: Mapping[str, str]
    """The first input's names for the key's columns, and the other inputs'."""
    how: str = "inner"
    strategy: str = "auto"
    keys: tuple[tuple[str, ...], ...] = derived(())
    """Each input's exact names for them."""
    from_others: Mapping[str, tuple[int, str]] = field(default_factory=dict, repr=False)
    """For each column that isn't the first input's, its input and its name there."""
    widths: tuple[int, ...] = derived(())
    sizes: tuple[int, ...] = derived(())
    """Each input's number of columns, and roughly its bytes in memory."""
    drops_rows = True

    def resolved(self) -> Node:
        sides, first = [node.columns for node in self.inputs], self.inputs[0].columns
        keys = tuple(_key_of(side, n, self.on) for n, side in enumerate(sides))
        names, nested, taken = list(first.names), list(first.nested), {*first.names, *first.nested}
        others: dict[str, tuple[int, str]] = {}
        for number, side in enumerate([] if self.how in FILTERING else sides[1:], 1):
            shown = {own for key, own in zip(keys[0], keys[number], strict=True) if key in names}
            for name in (name for name in side.names if name not in shown):
                names.append(new := unused_name(name, taken))
                fields = (field for field in side.nested if field.startswith(f"{name}."))
                own = {new + old.removeprefix(name): (number, old) for old in (name, *fields)}
                nested += list(own)[1:]
                others |= {each: origin for each, origin in own.items() if each not in taken}
                taken.update(own)
        owners = {name: (0, name) for name in (*first.names, *first.nested)} | others
        if self.how == "right":
            owners |= {
                new: (len(sides) - 1, old) for new, old in zip(keys[0], keys[-1], strict=True)
            }
        parsing = {new: sides[n].parsing_of(old).on_side(n) for new, (n, old) in owners.items()}
        for name in parsing.keys() & keys[0] if self.how == "full" else ():
            parsing[name] = parsing[name]._replace(in_record=None)  # it comes from either side
        formats = {
            side.default.date_format for side in (sides[:1] if self.how in FILTERING else sides)
        }
        date_format = formats.pop() if len(formats) == 1 else None
        columns = Columns(tuple(names), tuple(nested), parsing, Parsing(date_format=date_format))
        shape = self.inputs[0].shape if self.how in FILTERING else "row"
        return replace(
            self,
            keys=keys,
            from_others=others,
            widths=tuple(len(side.names) for side in sides),
            columns=columns,
            shape=shape,
            ordered=self.how == "cross" and all(node.ordered for node in self.inputs),
        )

    def passed_on(self, number: int, views: Set[View]) -> dict[str, View]:
        """For the name of each view that comes from an input, the input's own view that it is."""
        last, key = len(self.keys) - 1, dict(zip(self.keys[0], self.keys[number], strict=True))
        shows_key = self.how == "full" or number == (last if self.how == "right" else 0)
        passed = {}
        for view in sorted(views):
            owner, name = self._owner_of(view.column)
            if shows_key if view.column in key else owner == number:
                passed[view.name] = View(key.get(view.column, name), view.form)
        return passed

    def _owner_of(self, name: str) -> tuple[int, str]:
        if name not in self.from_others and (map := map_holding(name, self.from_others)):
            number, own = self.from_others[map]
            return number, same_key_in(own, name, map)
        return self.from_others.get(name, (0, name))

    @property
    def text_form(self) -> Form:
        """Keys are spelled only if types differ. A full join merges the sides' text as it goes."""
        return Form.TEXT if self.how == "full" else Form.WRITTEN

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        return [
            {View(name, form) for name in key for form in (Form.KEY, self.text_form)}
            | {*self.passed_on(number, views).values()}
            for number, key in enumerate(self.keys)
        ]


def _key_of(columns: Columns, number: int, on: Mapping[str, str]) -> tuple[str, ...]:
    try:
        return tuple(map(columns.find, on.values() if number else on))
    except NoSuchColumn as error:
        raise NoSuchColumn(
            f"Input {number + 1} of the join lacks its key. {error}\n"
            "Where the names differ, write --on LEFT=RIGHT."
        ) from None
