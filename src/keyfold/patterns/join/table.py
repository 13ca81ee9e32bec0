"""A join as a table: its columns, and which input each of them comes from."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import partial

import polars as pl

from keyfold.errors import NoSuchColumn
from keyfold.patterns.join.choice import Planner
from keyfold.patterns.join.keys import text_column, typed_column
from keyfold.patterns.join.rows import FILTERING, Rules
from keyfold.plan.table import Table
from keyfold.runtime.context import Context
from keyfold.runtime.driver import Driver
from keyfold.runtime.stage import Frames, Step
from keyfold.types.columns import Columns, unused_name
from keyfold.types.views import Form, View, keep, renamed


class Join(Table):
    ordered = False

    def __init__(
        self,
        driver: Driver,
        inputs: Sequence[Table],
        on: Mapping[str, str],
        how: str,
        strategy: str,
    ) -> None:
        self._driver, self._inputs, self._how, self._strategy = driver, inputs, how, strategy
        self._keys = [
            _key_of(table, n, list(on.values() if n else on)) for n, table in enumerate(inputs)
        ]
        left = inputs[0].columns
        names, nested = list(left.names), list(left.nested)
        self._origins = {name: (0, name) for name in names + nested}
        for number, table in enumerate([] if how in FILTERING else inputs[1:], 1):
            pairs = zip(self._keys[0], self._keys[number], strict=True)
            shown_already = {own for first, own in pairs if first in left.names}
            for name in table.columns.names:
                if name not in shown_already:
                    names.append(new := unused_name(name, self._origins))
                    fields = [
                        field for field in table.columns.nested if field.startswith(f"{name}.")
                    ]
                    own = {new + field.removeprefix(name): (number, field) for field in fields}
                    nested += own
                    self._origins = own | self._origins | {new: (number, name)}
        text = (new for new, (n, old) in self._origins.items() if old in inputs[n].columns.text)
        self.columns = Columns(tuple(names), tuple(nested), frozenset(text))
        self.shape = inputs[0].shape if how in FILTERING else "row"

    def estimate_size(self) -> int:
        return sum(table.estimate_size() for table in self._inputs)

    def flow(self, views: Set[View]) -> Frames:
        key_columns = {
            name(i): i for i in range(len(self._keys[0])) for name in (typed_column, text_column)
        }
        key_columns |= {
            v.name: self._keys[0].index(v.column)
            for v in sorted(views)
            if v.column in self._keys[0]
        }
        sides, sizes = [], []
        for number, table in enumerate(self._inputs):
            origins = self._needs_of(number, views)
            only_keys = bool(number) and self._how in FILTERING
            step = Step(partial(_as_side, origins=origins, only_keys=only_keys))
            sides.append(table.flow(set(origins.values())).then(step))
            share = len({view.column for view in origins.values()}) / (
                len(table.columns.names) or 1
            )
            sizes.append(int(table.estimate_size() * min(share, 1)))
        planner = Planner(self._driver, Rules(self._how, key_columns), self._strategy)
        return planner.plan(sides, sizes).then(Step(partial(_as_result, views=views)))

    def _needs_of(self, number: int, views: Set[View]) -> dict[str, View]:
        """The columns of an input's frames, and the view of its own that each one is."""
        key, origins = self._keys[number], {}
        for index, name in enumerate(key):
            origins[typed_column(index)] = View(name, Form.KEY)
            origins[text_column(index)] = View(name, Form.TEXT)
        last = len(self._inputs) - 1
        shows_key = self._how == "full" or number == (last if self._how == "right" else 0)
        for view in sorted(views):
            owner, name = self._origins.get(view.column, (0, view.column))
            if view.column in self._keys[0]:
                owner, name = number if shows_key else -1, key[self._keys[0].index(view.column)]
            if owner == number:
                origins[view.name] = View(name, view.form)
        return origins


def _key_of(table: Table, number: int, names: Sequence[str]) -> list[str]:
    try:
        return [table.columns.find(name) for name in names]
    except NoSuchColumn as error:
        raise NoSuchColumn(
            f"Input {number + 1} of the join lacks its key. {error}\n"
            "Where the names differ, write --on LEFT=RIGHT."
        ) from None


def _as_side(
    frames: Iterator[pl.DataFrame],
    context: Context,
    *,
    origins: Mapping[str, View],
    only_keys: bool,
) -> Iterator[pl.DataFrame]:
    for frame in frames:
        side = renamed(frame, origins)
        yield side.unique() if only_keys else side


def _as_result(
    frames: Iterator[pl.DataFrame], context: Context, *, views: Set[View]
) -> Iterator[pl.DataFrame]:
    return (keep(frame, views) for frame in frames)
