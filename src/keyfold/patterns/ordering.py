"""An order for rows that come in none, as a join's do, where a later step's answer needs one."""

from collections.abc import Iterator, Set
from functools import partial

import polars as pl

from keyfold.plan.table import Derived, Table
from keyfold.runtime.context import Context
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step
from keyfold.types.views import Form, View, keep


def tie_breaks(table: Table) -> list[View]:
    """What to sort by last. Input order serves if there is one, and else the rows' content."""
    return [] if table.ordered else table.columns.views(Form.TEXT)


def _reducer(
    ranges: Iterator[KeyRange], context: Context, *, by: tuple[str, ...], views: Set[View]
) -> Iterator[pl.DataFrame]:
    for keys in ranges:
        yield from (keep(frame, views) for frame in keys.sorted_frames(by))


class InContentOrder(Derived):
    def __init__(self, source: Table) -> None:
        super().__init__(source)
        self.ordered = True

    def flow(self, views: Set[View]) -> Frames:
        if not (texts := tie_breaks(self.source)):
            return self.source.flow(views)
        key = tuple(view.name for view in texts)
        reducer = Step(partial(_reducer, by=key, views=views))
        answers = Description(
            "", "key: the whole row", "passes them on", "the rows in a fixed order"
        )
        return Flow(
            Stage("sort", (self.source.flow(views | set(texts)),), None, key, reducer, answers)
        )
