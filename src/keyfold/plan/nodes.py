"""The basic nodes that plans are made of. Each says what its columns are, and what it computes
on. How it is run is up to its pattern. Others, such as `Join` and `MapReduce`, have other files.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace

import polars as pl

from keyfold.errors import UsageError
from keyfold.options import ReadOptions
from keyfold.plan.aggregate import Aggregate
from keyfold.plan.arranging import in_order, tie_breakers
from keyfold.plan.computations import Computation
from keyfold.plan.grouping import Key, Period, keys_of
from keyfold.plan.node import Node, derived
from keyfold.plan.source import Source
from keyfold.types.columns import Columns, Parsing, unused_name
from keyfold.types.views import Form, View

RANK = "rank"


class Read(Node):
    """Files by name. Resolving the plan opens them, and puts a `Scan` in its place."""

    names: tuple[str, ...]
    options: ReadOptions
    stream_format: str = "csv"


class Scan(Node):
    """Opened input."""

    source: Source
    read: frozenset[str] | None = derived(None)
    """The columns to take from the files, if not all."""
    late: frozenset[str] = derived(frozenset())
    """Those that the next node fetches, for only the rows that it keeps."""
    numbers: frozenset[str] = derived(frozenset())
    """Those that the reader may parse as numbers, without making their text first."""
    folds: bool = derived(False)
    """Whether the next node can take totals of those by the other columns, in place of rows."""
    variances: frozenset[str] = derived(frozenset())
    bounds: tuple[pl.Expr, ...] = derived(())
    """The reader may pass over rows that fail one of these."""

    def resolved(self) -> Node:
        return replace(self, columns=self.source.columns, shape=self.source.shape)


class Parse(Node):
    """Makes views that can reject a row, once the rows that don't count have been dropped."""

    sources: Mapping[View, View]
    """For each view, that which it is parsed from."""
    again: frozenset[View] = frozenset()
    """Those that its input has too, in a type that a record which it skips may have widened."""
    row_by_row = True


class ParseEarly(Node):
    """Puts numbers in the place of text that a later `Parse` would make numbers of."""

    names: tuple[str, ...]
    ranked: frozenset[str]
    row_by_row = True


class Store(Node):
    """Runs its input to the end, and keeps the records for the nodes that read them."""

    row_by_row = True

    def resolved(self) -> Node:
        return self.like_its_input(holds_pairs=self.inputs[0].holds_pairs)


class WithColumn(Node):
    """Adds a column, or replaces one."""

    name: str
    value: Computation
    row_by_row = True

    def resolved(self) -> Node:
        source = self.inputs[0]
        old = source.columns
        name = next((own for own in old.match(self.name) if own in old.names), self.name)
        value = self.value.resolved(old, source.shape)
        parsing = {own: parsing for own, parsing in old.parsing.items() if own != name}
        if (date_format := self.value.date_format(old)) != old.default.date_format:
            parsing[name] = old.default._replace(date_format=date_format)
        columns = replace(
            old,
            names=tuple(dict.fromkeys([*old.names, name])),
            nested=tuple(n for n in old.nested if not f"{n}.".startswith(f"{name}.")),
            parsing=parsing,
        )
        shape = source.shape if columns.names == old.names else "row"
        return self.like_its_input(name=name, value=value, columns=columns, shape=shape)

    @property
    def uses(self) -> Set[View]:
        return self.value.views

    @property
    def makes(self) -> Collection[str]:
        return [self.name]

    def has_effect(self, views: Set[View]) -> bool:
        return any(view.column == self.name for view in views)


class Select(Node):
    """It only narrows what later nodes can name, so nothing has to run."""

    names: tuple[str, ...]
    row_by_row = True

    def resolved(self) -> Node:
        source = self.inputs[0]
        names = tuple(map(source.columns.find, self.names))
        if twice := repeated(names):
            raise UsageError(f"The column {twice!r} is selected twice.")
        within = tuple(f"{name}." for name in names)
        nested = tuple(n for n in source.columns.nested if n.startswith(within) and n not in names)
        shape = source.shape if names == source.columns.names else "row"
        parsing = {name: source.columns.parsing_of(name).selected() for name in (*names, *nested)}
        columns = replace(source.columns, names=names, nested=nested, parsing=parsing)
        return self.like_its_input(columns=columns, shape=shape)

    def has_effect(self, views: Set[View]) -> bool:
        return False


class Filter(Node):
    """Keeps the rows that meet a condition."""

    condition: Computation
    fetches: bool = derived(False)
    """Whether its scan has left columns for it to fetch."""
    drops_rows = row_by_row = True

    def resolved(self) -> Node:
        source = self.inputs[0]
        return self.like_its_input(condition=self.condition.resolved(source.columns, source.shape))

    @property
    def uses(self) -> Set[View]:
        return self.condition.views


class Distinct(Node):
    """Keeps the first of equal rows."""

    by: tuple[str, ...] = derived(())
    """The columns to compare, if one of them stands for many."""
    drops_rows = True

    @property
    def identity(self) -> list[View]:
        return [View(name, Form.IDENTITY) for name in self.by or self.columns.names]

    @property
    def uses(self) -> Set[View]:
        return set(self.identity)

    def has_effect(self, views: Set[View]) -> bool:
        return bool(self.columns.names)


class Sample(Node):
    """Keeps each row with a chance."""

    fraction: float
    seed: int
    drops_rows = row_by_row = True

    def resolved(self) -> Node:
        return self.with_inputs((in_order(self.inputs[0]),)).like_its_input(ordered=True)


class Top(Node):
    """The best rows of each group, after their rank."""

    k: int
    by: tuple[str, ...] | Computation
    per: tuple[str, ...] = ()
    smallest: bool = False
    ties: tuple[View, ...] = derived(())
    old_rank: str | None = derived(None)
    """The new name of the input's own column `rank`."""
    fetches: bool = derived(False)
    drops_rows = True

    def resolved(self) -> Node:
        source = self.inputs[0]
        old, by = source.columns, self.by
        by = by.resolved(old, source.shape) if isinstance(by, Computation) else exact_names(by, old)
        names, old_rank, parsing = old.names, None, {**old.parsing, RANK: Parsing()}
        if RANK in names:
            old_rank = unused_name(RANK, names)
            names = tuple(old_rank if name == RANK else name for name in names)
            parsing[old_rank] = old.parsing_of(RANK)
        columns = replace(old, names=(RANK, *names), parsing=parsing)
        per, ties = exact_names(self.per, old), tie_breakers(source)
        return replace(self, by=by, per=per, ties=ties, old_rank=old_rank, columns=columns)

    @property
    def key(self) -> list[View]:
        return [View(name, Form.KEY) for name in self.per]

    @property
    def ranking(self) -> list[View]:
        return [] if isinstance(self.by, Computation) else [View(n, Form.RANKED) for n in self.by]

    @property
    def uses(self) -> Set[View]:
        by = self.by.views if isinstance(self.by, Computation) else self.ranking
        return {*self.key, *by, *self.ties}

    @property
    def makes(self) -> Collection[str]:
        return [RANK]

    def passed_on(self, views: Set[View]) -> dict[str, View]:
        """For the name of each view but the rank's, the input's view that it is."""
        return {
            view.name: view._replace(column=RANK) if view.column == self.old_rank else view
            for view in sorted(views)
            if view.column != RANK
        }

    def needs(self, views: Set[View]) -> Sequence[Set[View]]:
        return [{*self.passed_on(views).values(), *self.uses}]


class Summarize(Node):
    """Statistics for each key."""

    by: tuple[str | Period, ...]
    named: Mapping[str, Aggregate]
    """With none, resolving the plan makes it an overview of the numeric columns."""
    is_overview: bool = derived(False)
    keys: tuple[Key, ...] = derived(())
    values: tuple[View | None, ...] = derived(())
    """What each of the aggregates takes."""

    def resolved(self) -> Node:
        old = self.inputs[0].columns
        keys = keys_of(self.by, old)
        values = tuple(
            None if each.column is None else View(old.find(each.column), each._form)
            for each in self.named.values()
        )
        names = (*(key.name for key in keys), *self.named)
        if twice := repeated(names):
            raise UsageError(
                f"The summary would have two columns named {twice!r}.\n"
                "Group by a copy of the key that has another name: --with NEW=KEY --by NEW.\n"
                "In Python, give the statistic another name."
            )
        made_from = zip(names, (*(key.view for key in keys), *values), strict=True)
        parsing = {
            name: Parsing(date_format=old.parsing_of(view.column).date_format)
            for name, view in made_from
            if view
        }
        parsing |= {
            key.name: parsing[key.name]._replace(type="text")
            for key in keys
            if key.name in old.text
        }
        columns = Columns(names, (), parsing, Parsing(date_format=old.default.date_format))
        needs_order = any(each._needs_order for each in self.named.values())
        inputs = (in_order(self.inputs[0]),) if needs_order else self.inputs
        return replace(self, inputs=inputs, keys=keys, values=values, columns=columns)

    @property
    def uses(self) -> Set[View]:
        return {*(key.view for key in self.keys), *filter(None, self.values)}

    @property
    def makes(self) -> Collection[str]:
        return self.columns.names


def exact_names(names: Iterable[str], columns: Columns) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(columns.find, names)))


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
