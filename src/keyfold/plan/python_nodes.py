"""The nodes that run the user's functions, and those that make tables of what they give."""

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import field, replace
from typing import Any, Literal

import polars as pl

from keyfold.errors import UsageError
from keyfold.plan.node import Node, derived
from keyfold.plan.nodes import repeated
from keyfold.types.columns import Columns, Parsing, Shape
from keyfold.types.views import View

PAIR_COLUMNS = ("key", "value")


class MapReduce(Node):
    """It gives Python's pairs, not frames. Another job takes them as they are."""

    mapper: Callable[..., Any]
    combiner: Callable[..., Any] | None = None
    reducer: Callable[..., Any] | None = None
    order_by: Callable[..., Any] | None = None
    files: tuple[str, ...] = ()
    holds_pairs: bool = field(default=True, repr=False, kw_only=True)
    record: tuple[View, ...] = derived(())
    """The views that the mapper's records are made of. There are none if it takes pairs."""
    record_shape: Shape = derived("row")
    record_columns: Columns = derived(Columns(()))
    json_input: Any = derived(None)
    """For rows of JSON Lines, the `FrameFormat` that makes them. It has guards if they compile."""
    takes_pairs: bool = derived(False)
    compiles: bool = derived(False)
    reads: frozenset[str] | None = derived(None)
    """The only fields of a row that a compiled mapper looks at, if that can be told."""
    pruned: bool = derived(False)
    fetches: bool = derived(False)

    def resolved(self) -> "MapReduce":
        source = self.inputs[0]
        return self.like_its_input(
            columns=Columns(
                PAIR_COLUMNS, default=Parsing(None, source.columns.default.date_format)
            ),
            shape="pair",
            record=() if source.holds_pairs else source.columns.record_views(source.shape),
            record_shape=source.shape,
            record_columns=source.columns,
            takes_pairs=source.holds_pairs,
        )

    @property
    def uses(self) -> Set[View]:
        return set(self.record)


class Map(MapReduce):
    """A job without a reducer or keys. Its `mapper` is the function that its method was given."""

    method: Literal["map", "flat_map", "filter"] = "map"

    def resolved(self) -> MapReduce:
        return replace(super().resolved(), shape="record")


class Tabulate(Node):
    """The records of a `Map` as a table. Resolving the plan runs it, to learn the columns."""

    record: tuple[View, ...] = derived(())
    stored: Any = derived(None)
    """The flow that has been run and stored, in the place of its input."""
    size: int = derived(0)
    """The bytes that were stored."""
    is_sampled: bool = derived(False)
    """Its columns are those of the first records only."""

    @property
    def uses(self) -> Set[View]:
        return set(self.record)

    @property
    def makes(self) -> Collection[str]:
        """Without a record, it has no rows of any column."""
        return self.columns.names or sorted({view.column for view in self.views})

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        return [self.uses] * len(self.inputs)


class MapBatches(Tabulate):
    """The tables that a function gives for frames of its input's rows, as one."""

    function: Callable[[pl.DataFrame], Any] = field(kw_only=True)


class PairsToRows(Node):
    """A job's pairs as the columns `key` and `value`, or as those that the user named."""

    key_columns: tuple[str, ...] | None = None
    value_columns: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if twice := repeated(self.makes):
            raise UsageError(f"The job's output would have two columns named {twice!r}.")
        if not self.makes:
            raise UsageError("The job's output needs at least one column.")

    def resolved(self) -> Node:
        columns = replace(self.inputs[0].columns, names=tuple(self.makes))
        return self.like_its_input(columns=columns, shape="row" if self.is_named else "pair")

    @property
    def is_named(self) -> bool:
        return (self.key_columns, self.value_columns) != (None, None)

    @property
    def makes(self) -> Collection[str]:
        sides = zip(PAIR_COLUMNS, (self.key_columns, self.value_columns), strict=True)
        return [name for noun, names in sides for name in ([noun] if names is None else names)]
