"""Tables: what patterns take and give. A table plans its flow from the views that are asked of it.

A CSV column has no type of its own. `--where 'zip > 1000' --by zip` needs it as a number and as
a key, and a CSV output needs it as written. Each is a view, with a column of its own in frames.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from keyfold.runtime.context import Context
from keyfold.runtime.stage import Frames, Step
from keyfold.types.columns import Columns, Shape, Typing
from keyfold.types.views import Form, View, renamed

Bounds = Sequence[tuple[View, Callable[[str], pl.Expr]]]
"""Comparisons with constants that every row of interest meets, each for a column of any name."""


@dataclass(frozen=True)
class Chart:
    """What `--plot` draws of a table."""

    labels: Sequence[View]
    values: Sequence[View]
    periods: Mapping[str, str] = field(default_factory=dict)
    """The unit of each label that is one."""
    is_ranked: bool = False


class Table(ABC):
    columns: Columns
    shape: Shape = "row"
    """What a Python function gets for a record: a dict, a str, or a (key, value) tuple."""
    ordered = True
    """Whether the order of its rows is part of the answer."""
    typing: Typing | None = None
    """How numbers and ranks are read from its written columns, if a later step may do that."""
    chart: Chart | None = None

    @abstractmethod
    def estimate_size(self) -> int:
        """Roughly its bytes in memory, without running anything."""

    @abstractmethod
    def flow(self, views: Set[View]) -> Frames:
        """A flow of frames that hold these views."""

    def picked(
        self,
        step: Step[pl.DataFrame, pl.DataFrame],
        needs: Set[View],
        views: Set[View],
        bounds: Bounds = (),
    ) -> Frames:
        """A flow of what `step` leaves of each frame. It looks only at the views it `needs`."""
        return self.flow(needs | views).then(step)

    def output(self, form: Form, made: Frames | None = None) -> Frames:
        """A flow of frames with the table's own columns, under their own names."""
        views = self.columns.views(form)
        return (made or self.flow(set(views))).then(Step(partial(_named, views=views)))


class Derived(Table):
    """A table that is made from one other, and is like it unless it says otherwise."""

    def __init__(self, source: Table) -> None:
        self.source, self.columns = source, source.columns
        self.shape, self.ordered = source.shape, source.ordered

    def estimate_size(self) -> int:
        return self.source.estimate_size()


def _named(
    frames: Iterator[pl.DataFrame], context: Context, *, views: list[View]
) -> Iterator[pl.DataFrame]:
    return (renamed(frame, {view.column: view for view in views}) for frame in frames)
